//! One algorithm made ready on a device: keeps it fed, and judges what comes back.

use super::{
    Miner, checker,
    checker::{Auditor, FailedCheck},
    verifier::{Find, MAX_BACKLOG},
};
use crate::{
    compute::Pacer,
    mining::{
        algorithm,
        pow::{Algorithm, Era},
        search::{
            IN_FLIGHT, KnownAnswer, Preparation, Recipe, Scan, Searcher, bridging_launch, max_nonces_at, selftest,
        },
        work::{Job, Lease},
    },
    rig::Guard,
    status::DeviceState,
};
use anyhow::{Result, bail};
use std::{
    collections::VecDeque,
    sync::Arc,
    time::{Duration, Instant},
};
use tracing::{debug, error};

/// A device's place in a task: where its work comes from, and where its finds go.
pub struct Post<'a> {
    pub guard: &'a Guard<'a>,
    pub miner: &'a Miner,
}

impl Post<'_> {
    fn hardware_errors(&self) -> u64 {
        self.miner.account.hardware_errors(&self.guard.status().id)
    }
}

pub struct Engine {
    recipe: &'static Recipe,
    searcher: Box<dyn Searcher>,
    preparation: Preparation,
    /// The one that the searcher is ready for. `None` while it is made ready for another.
    era: Option<Era>,
    pacer: Pacer,
    auditor: Auditor,
    /// The oldest first.
    launches: VecDeque<Launch>,
}

struct Launch {
    scan: Scan,
    purpose: Purpose,
    queued: Instant,
    /// When the block arrived, if this launch is the device's first for it.
    new_block: Option<Instant>,
}

enum Purpose {
    Mine(Lease),
    Check(KnownAnswer),
}

impl Engine {
    pub fn new(post: &Post, algorithm: Algorithm, searcher: Box<dyn Searcher>) -> Self {
        let pacer = Pacer::new(searcher.launch_sizes(), post.guard.settings().launch);
        let auditor = Auditor::new(post.hardware_errors(), Instant::now());
        let (recipe, era) = (algorithm::recipe(algorithm), Some(Era::trial(algorithm)));
        Self { recipe, searcher, preparation: Preparation::default(), era, pacer, auditor, launches: VecDeque::new() }
    }

    pub fn self_test(&mut self) -> Result<()> {
        selftest::quick_in(self.searcher.as_mut(), self.recipe, self.era.unwrap_or(Era::trial(self.recipe.algorithm)))
    }

    /// The device's refuted finds so far were another algorithm's.
    pub fn forget_errors(&mut self, post: &Post) {
        self.auditor.forget_errors(post.hardware_errors());
    }

    /// The ranges that it was given and that no good check has followed.
    pub fn take_doubted(&mut self) -> Vec<Lease> {
        let unfinished = self.launches.drain(..).filter_map(|launch| match launch.purpose {
            Purpose::Mine(lease) => Some(lease),
            Purpose::Check(_) => None,
        });
        unfinished.chain(self.auditor.take_unchecked()).collect()
    }

    /// Keeps the device's queue full until there is no more work of this algorithm, or `goes_on` says no.
    /// A call into the driver may take `time_limit`, or longer while the searcher compiles.
    pub fn mine(&mut self, post: &Post, time_limit: Duration, mut goes_on: impl FnMut() -> bool) -> Result<()> {
        let guard = post.guard;
        let time_limit = |searcher: &dyn Searcher| {
            if searcher.is_compiling() { guard.settings().build_timeout() } else { time_limit }
        };
        let mut last_job = None;
        loop {
            let is_throttled = guard.is_throttled();
            let depth = if is_throttled { 1 } else { IN_FLIGHT };
            while self.launches.len() < depth && goes_on() {
                let job = post.miner.board.job(Duration::ZERO);
                let Some(job) = job.filter(|job| job.template.header.algorithm() == self.recipe.algorithm) else {
                    break;
                };
                if !self.prepare(guard, job.template.header.era())? {
                    if self.launches.is_empty() {
                        guard.status().set_state(DeviceState::Starting);
                        continue;
                    }
                    break;
                }
                let Some(launch) = self.next_launch(post, &job, &mut last_job) else { break };
                let scan = launch.scan;
                self.launches.push_back(launch);
                guard.timed(time_limit(&*self.searcher), || self.searcher.start(&scan))?;
            }
            let Some(launch) = self.launches.front() else { return Ok(()) };
            guard.status().set_state(DeviceState::Working);
            // The launch before has just ended, so this one is what the device works on now.
            if let Some(arrived) = launch.new_block {
                post.miner.account.ledger.totals.lock().block_switch.add(arrived.elapsed());
            }
            let is_void = || matches!(&launch.purpose, Purpose::Mine(lease) if lease.work.job.is_void());
            let finds = guard.timed(time_limit(&*self.searcher), || self.searcher.finish_unless(&is_void))?;
            let busy = launch.queued.elapsed();
            if let (Some(launch), Some(finds)) = (self.launches.pop_front(), finds)
                && let Err(failure) = self.conclude(post, launch, finds)
            {
                Self::recover(post, failure)?;
            }
            if is_throttled && self.launches.is_empty() {
                guard.pace(busy);
            }
        }
    }

    /// Takes one step, and returns whether the searcher is ready.
    fn prepare(&mut self, guard: &Guard, era: Era) -> Result<bool> {
        self.era = None;
        let is_ready = self.preparation.step(guard, self.searcher.as_mut(), era)?;
        self.era = is_ready.then_some(era);
        Ok(is_ready)
    }

    /// The searcher is ready for this job's era.
    fn next_launch(&mut self, post: &Post, job: &Job, last_job: &mut Option<Arc<Job>>) -> Option<Launch> {
        let (era, queued) = (job.template.header.era(), Instant::now());
        let bridge = bridging_launch(post.guard, &*self.searcher);
        if bridge.is_none()
            && let Some(count) = self.auditor.take_due_check(post.hardware_errors(), queued)
        {
            let question = self.recipe.known_answers(era).random(count.min(*self.searcher.launch_sizes().end()));
            return Some(Launch { scan: question.scan, purpose: Purpose::Check(question), queued, new_block: None });
        }
        let watched = |job: &Job| checker::watched_target(self.recipe, job.target, self.pacer.rate());
        let checkable = (watched(job).expected_hashes() * self.recipe.checks_in(MAX_BACKLOG / 2)) as u32;
        let timely = self.pacer.count_lasting(bridge.unwrap_or_default());
        let lease = post.miner.board.lease(era, timely.min(max_nonces_at(watched(job))).min(checkable))?;
        let job = &lease.work.job;
        let scan = Scan {
            header: lease.work.header,
            target: watched(job),
            first_nonce: lease.first_nonce,
            count: lease.count,
        };
        let is_new_block = last_job
            .replace(job.clone())
            .is_some_and(|last| last.generation.is_superseded() && Arc::ptr_eq(&last.pool, &job.pool));
        Some(Launch {
            scan,
            queued,
            new_block: is_new_block.then_some(job.generation.began),
            purpose: Purpose::Mine(lease),
        })
    }

    fn conclude(&mut self, post: &Post, launch: Launch, finds: Vec<u32>) -> Result<(), FailedCheck> {
        let (device, target) = (post.guard.status(), launch.scan.target);
        match launch.purpose {
            Purpose::Check(question) => {
                self.auditor.checked(question.check(&finds), post.hardware_errors())?;
                debug!("{} passed a known-answer check of {} nonces", device.id, launch.scan.count);
                device.count_check(true);
                Ok(())
            }
            Purpose::Mine(mut lease) => {
                self.pacer.finished(lease.count, launch.queued, Instant::now());
                post.guard.count(self.recipe.algorithm.measure(), lease.count.into());
                post.miner.account.ledger.totals.lock().hashes += u64::from(lease.count);
                let new_finds: Vec<u32> =
                    finds.iter().copied().filter(|nonce| !lease.reported.contains(nonce)).collect();
                for &nonce in &new_finds {
                    post.miner.verifier.check(Find { work: lease.work.clone(), nonce, target, device: device.clone() });
                }
                lease.reported.extend(new_finds);
                self.auditor.scanned(lease, target, finds.len())
            }
        }
    }

    fn recover(post: &Post, FailedCheck { cause, doubted, ends_in_quarantine }: FailedCheck) -> Result<()> {
        post.guard.status().count_check(false);
        let redone = post.miner.board.redo(doubted);
        error!("{} failed a check: {cause:#}; scanning {redone} ranges again", post.guard.device());
        if ends_in_quarantine {
            bail!("it failed three checks in a row");
        }
        Ok(())
    }
}
