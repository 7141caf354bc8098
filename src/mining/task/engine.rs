//! Mines one algorithm on one device: keeps launches queued, and checks their results.

use super::{
    Miner,
    build_queue::Built,
    checker::{self, DeviceChecker, Failure},
    tuning::Tuning,
    verifier::{Find, MAX_BACKLOG},
};
use crate::{
    compute::{IN_FLIGHT, Pipeline, report_failure},
    mining::{
        algorithm,
        pow::{Algorithm, DatasetKey},
        search::{AlgorithmImpl, KnownAnswer, Preparation, Scan, Searcher, bridging_launch, max_nonces_at, selftest},
        work::{Job, Lease},
    },
    rig::{DeviceContext, params::Choices},
    status::{DeviceState, DeviceStatus},
};
use anyhow::Result;
use std::{
    sync::Arc,
    time::{Duration, Instant},
};
use tracing::{debug, info};

pub struct Engine {
    miner: Arc<Miner>,
    device: Arc<DeviceStatus>,
    imp: &'static AlgorithmImpl,
    searcher: Box<dyn Searcher>,
    choices: Choices,
    /// Only while this is the algorithm that the device mines.
    pub tuning: Option<Tuning>,
    preparation: Preparation,
    /// The dataset that the searcher is ready for. `None` while it prepares another.
    dataset: Option<DatasetKey>,
    pipeline: Pipeline<Launch>,
    checker: DeviceChecker,
}

struct Launch {
    scan: Scan,
    purpose: Purpose,
    /// When the block arrived, if this launch is the device's first for it.
    new_block: Option<Instant>,
}

enum Purpose {
    Mine(Lease),
    Check(KnownAnswer),
}

impl Engine {
    pub fn new(ctx: &DeviceContext, miner: Arc<Miner>, algorithm: Algorithm, built: Built) -> Self {
        let Built { searcher, choices } = built;
        info!("{} passed the {algorithm} self-test: {}", ctx.status().id, searcher.describe());
        let pipeline = Pipeline::new(IN_FLIGHT, searcher.launch_sizes());
        let device = ctx.status().clone();
        let checker = DeviceChecker::new(miner.account.hardware_errors(&device.id), Instant::now());
        let (imp, dataset) = (algorithm::implementation(algorithm), Some(DatasetKey::trial(algorithm)));
        Self {
            miner,
            device,
            imp,
            searcher,
            choices,
            tuning: None,
            preparation: Preparation::default(),
            dataset,
            pipeline,
            checker,
        }
    }

    fn hardware_errors(&self) -> u64 {
        self.miner.account.hardware_errors(&self.device.id)
    }

    pub fn self_test(&mut self) -> Result<()> {
        let dataset = self.dataset.unwrap_or(DatasetKey::trial(self.imp.algorithm));
        selftest::quick_in(self.searcher.as_mut(), self.imp, dataset)
    }

    /// Ignores the device's hardware errors so far, because another algorithm caused them.
    pub fn forget_errors(&mut self) {
        self.checker.forget_errors(self.hardware_errors());
    }

    /// The leases that are in flight, or were scanned after the last good check.
    pub fn take_unverified(&mut self) -> Vec<Lease> {
        let unfinished = self.pipeline.abandon().filter_map(|launch| match launch.purpose {
            Purpose::Mine(lease) => Some(lease),
            Purpose::Check(_) => None,
        });
        unfinished.chain(self.checker.take_unchecked()).collect()
    }

    /// Keeps the device's queue full until this algorithm has no more work, or `should_continue` returns false.
    /// `is_building` says that another algorithm's kernel is being compiled for the device.
    pub fn mine(
        &mut self,
        ctx: &DeviceContext,
        is_building: bool,
        mut should_continue: impl FnMut() -> bool,
    ) -> Result<()> {
        let mut last_job = None;
        loop {
            while self.pipeline.has_room(ctx) && should_continue() {
                let job = self.miner.allocator.job(Duration::ZERO);
                let Some(job) = job.filter(|job| job.template.header.algorithm() == self.imp.algorithm) else {
                    break;
                };
                let is_ready = self.prepare(ctx, job.template.header.dataset())?;
                self.pipeline.driver_may_compile = is_building || self.searcher.background_build().is_some();
                if !is_ready && self.pipeline.oldest().is_none() {
                    ctx.status().set_state(DeviceState::Starting);
                    continue;
                }
                if is_ready && self.is_tuning_due(ctx, job.template.header.dataset()) {
                    break;
                }
                let Some(launch) = is_ready.then(|| self.next_launch(ctx, &job, &mut last_job)).flatten() else {
                    break;
                };
                self.pipeline.start(ctx, launch, |launch| self.searcher.start(&launch.scan))?;
            }
            // A build goes on in the background even if there was no call to `prepare`.
            self.pipeline.driver_may_compile = is_building || self.searcher.background_build().is_some();
            let finished = self.pipeline.finish(ctx, |launch| {
                ctx.status().set_state(DeviceState::Mining);
                // The launch before has just ended, so this one is what the device works on now.
                if let Some(arrived) = launch.new_block {
                    self.miner.account.ledger.totals.lock().block_switch.add(arrived.elapsed());
                }
                let Purpose::Mine(lease) = &launch.purpose else { return Ok((Some(self.searcher.finish()?), 0)) };
                let finds = self.searcher.finish_unless(&|| lease.work.job.is_void())?;
                let scanned = if finds.is_some() { lease.count } else { 0 };
                Ok((finds, scanned))
            })?;
            match finished {
                None => return Ok(()),
                Some((_, None)) => {}
                Some((launch, Some(finds))) => {
                    self.process_finds(ctx, launch, finds).or_else(|failure| self.recover(ctx, failure))?;
                }
            }
        }
    }

    /// The searcher must be ready for the dataset.
    fn is_tuning_due(&mut self, ctx: &DeviceContext, dataset: DatasetKey) -> bool {
        // With missing rows, the rate says nothing about the variants or about the card's health.
        if self.searcher.built_dataset().is_some_and(|built| !built.is_whole) {
            self.tuning = None;
            return false;
        }
        self.tuning.take_if(|tuning| !tuning.has_size_of(dataset));
        self.tuning.get_or_insert_with(|| Tuning::new(self.imp, dataset, &*self.searcher)).poll(
            ctx,
            dataset,
            &self.choices,
        )
    }

    /// Runs any trials that are due. No launch may be in flight.
    pub fn tuned(mut self, ctx: &DeviceContext) -> Result<Self> {
        let Some(mut tuning) = self.tuning.take_if(|tuning| tuning.is_due) else { return Ok(self) };
        let built = tuning.run(ctx, self.imp, self.searcher)?;
        Ok(Self { tuning: Some(tuning), ..Self::new(ctx, self.miner, self.imp.algorithm, built) })
    }

    /// Takes one step, and returns whether the searcher is ready.
    fn prepare(&mut self, ctx: &DeviceContext, dataset: DatasetKey) -> Result<bool> {
        self.dataset = None;
        let is_ready = self.preparation.step(ctx, self.searcher.as_mut(), dataset)?;
        self.dataset = is_ready.then_some(dataset);
        Ok(is_ready)
    }

    /// The searcher must be ready for this job's dataset.
    fn next_launch(&mut self, ctx: &DeviceContext, job: &Job, last_job: &mut Option<Arc<Job>>) -> Option<Launch> {
        let dataset = job.template.header.dataset();
        let bridge = bridging_launch(ctx, &*self.searcher);
        if bridge.is_none()
            && let Some(count) = self.checker.take_due_check(self.hardware_errors(), Instant::now())
        {
            let known_scan = self.imp.known_answers(dataset).random(count.min(*self.searcher.launch_sizes().end()));
            return Some(Launch { scan: known_scan.scan, purpose: Purpose::Check(known_scan), new_block: None });
        }
        let target_of = |job: &Job| checker::scan_target(self.imp, job.target, self.pipeline.rate());
        let checkable = (target_of(job).expected_hashes() * self.imp.checks_in(MAX_BACKLOG / 2)) as u32;
        let by_time = self.pipeline.size_lasting(ctx, bridge.unwrap_or_default());
        let lease = self.miner.allocator.lease(dataset, by_time.min(max_nonces_at(target_of(job))).min(checkable))?;
        let job = &lease.work.job;
        let scan = Scan {
            header: lease.work.header,
            target: target_of(job),
            first_nonce: lease.first_nonce,
            count: lease.count,
        };
        let is_new_block = last_job
            .replace(job.clone())
            .is_some_and(|last| last.generation.is_superseded() && Arc::ptr_eq(&last.pool, &job.pool));
        Some(Launch { scan, new_block: is_new_block.then_some(job.generation.began), purpose: Purpose::Mine(lease) })
    }

    fn process_finds(&mut self, ctx: &DeviceContext, launch: Launch, finds: Vec<u32>) -> Result<(), Failure> {
        let target = launch.scan.target;
        match launch.purpose {
            Purpose::Check(known_scan) => {
                self.checker.checked(known_scan.check(&finds), self.hardware_errors())?;
                debug!("{} passed a known-answer check of {} nonces", self.device.id, launch.scan.count);
                self.device.count_check(true);
                Ok(())
            }
            Purpose::Mine(mut lease) => {
                ctx.count(self.imp.algorithm.measure(), lease.count.into());
                let new_finds = Vec::from_iter(finds.iter().copied().filter(|nonce| !lease.reported.contains(nonce)));
                for &nonce in &new_finds {
                    let (work, device) = (lease.work.clone(), self.device.clone());
                    self.miner.verifier.check(Find { work, nonce, target, device });
                }
                lease.reported.extend(new_finds);
                self.checker.scanned(lease, target, finds.len())
            }
        }
    }

    fn recover(&self, ctx: &DeviceContext, Failure { cause, unverified, limit }: Failure) -> Result<()> {
        let redone = self.miner.allocator.redo(unverified);
        report_failure(ctx, &cause, &format!("scanning {redone} ranges again"));
        Ok(limit?)
    }
}
