//! Keeps a device busy with checked launches.

use super::{
    backend::{Backend, Canary, Geometry, Hit, Launch, Report},
    checks::{check_report, new_find_rate},
    config::{KernelConfig, MEASURE},
    cpu::CpuBackend,
    kernels::Kernels,
    lanes::Lanes,
    self_test::SelfTest,
};
use crate::{
    compute::{FailedCheck, FindRateCheck, Pipeline},
    rig::{Device, DeviceContext, RunState, params::Choices},
    status::DeviceState,
    vanity::{
        address::Digest,
        keys::with_stack_wiped,
        prefix::{Form, TargetSet},
        split::Owner,
    },
};
use anyhow::{Context, Result, ensure};
use bitcoin::secp256k1::SecretKey;
use std::{collections::BTreeMap, sync::Arc, time::Duration};

/// A batch cannot be cut short. If one batch on every lane would take longer than this, fewer lanes run.
const MAX_BATCH_TIME: Duration = Duration::from_millis(400);
/// Keeps a key index within 32 bits.
const MAX_BATCHES: u32 = 1 << 16;
/// Launches for easy prefixes are cut down to this many finds, because the CPU derives each again.
const FINDS_PER_LAUNCH: f64 = 1024.0;
const MAX_FINDS_DERIVED: usize = 4096;

/// Chooses what to search for, and receives the finds.
pub trait MatchSink {
    /// What the next launch looks for. `None` ends the search.
    fn next_target_set(&mut self) -> Option<Arc<TargetSet>>;
    fn offer(&mut self, form: Form, find: Find) -> Result<()>;
    /// Called once after each launch's offers. `keys` is zero if the launch failed a check.
    fn finish_launch(&mut self, form: Form, keys: u64);
}

/// A key in the table, whose digest the CPU has derived.
pub struct Find<'a> {
    pub digest: Digest,
    hit: Hit,
    lanes: &'a mut Lanes,
}

impl Find<'_> {
    /// Takes the private key. The lane's other finds are dropped, and the lane is reseeded.
    pub fn into_key(self) -> Result<SecretKey> {
        self.lanes.release(self.hit)
    }
}

pub struct Searcher {
    /// One set for each slot. This field comes first, so that it is wiped even if releasing the device hangs.
    lanes: Vec<Lanes>,
    backend: Box<dyn Backend>,
    geometry: Geometry,
    /// Its unit of work is one batch of one lane.
    pipeline: Pipeline<QueuedLaunch>,
    find_rates: BTreeMap<Form, FindRateCheck>,
    /// The most lanes that each slot has run.
    most_lanes_used: Vec<u32>,
    is_warm: bool,
}

struct QueuedLaunch {
    slot: usize,
    launch: Launch,
    canary: Hit,
}

impl Searcher {
    /// Builds a kernel for each form, and has it pass the self-test.
    pub fn new(ctx: &DeviceContext, choices: &Choices, forms: &[Form], owner: Option<Owner>) -> Result<Self> {
        ctx.status().set_state(DeviceState::Starting);
        let backend = ctx.build(|| {
            let mut backend: Box<dyn Backend> = match *ctx.device() {
                Device::Cpu { threads, niceness } => Box::new(CpuBackend::new(threads, niceness)?),
                Device::OpenCl(ref info) => {
                    Box::new(Kernels::new(ctx.opencl_context(info)?, KernelConfig::new(info, choices)?)?)
                }
            };
            let test = SelfTest::new(backend.geometry())?;
            for &form in forms {
                backend.build(form)?;
                test.run(&mut *backend, form).with_context(|| format!("the vanity self-test for {form} failed"))?;
            }
            anyhow::Ok(backend)
        })?;
        let geometry = backend.geometry();
        Ok(Self {
            backend,
            geometry,
            lanes: (0..geometry.slots).map(|_| Lanes::new(geometry, owner)).collect(),
            pipeline: Pipeline::new(geometry.slots, geometry.group..=u32::MAX),
            find_rates: BTreeMap::new(),
            most_lanes_used: vec![0; geometry.slots],
            is_warm: false,
        })
    }

    pub fn describe(&self) -> String {
        self.backend.describe()
    }

    /// Runs until the sink has no target set, or the device must idle or stop. After an error, drop the searcher.
    pub fn run(&mut self, ctx: &DeviceContext, sink: &mut dyn MatchSink) -> Result<()> {
        loop {
            while self.pipeline.has_room(ctx)
                && ctx.run_state() == RunState::Run
                && let Some(set) = sink.next_target_set()
            {
                self.start(ctx, set)?;
            }
            let wait = |QueuedLaunch { slot, launch, .. }: &QueuedLaunch| {
                Ok((self.backend.finish(*slot, launch)?, launch.lanes * launch.batches))
            };
            let Some((finished, report)) = self.pipeline.finish(ctx, wait)? else { return Ok(()) };
            let checked = with_stack_wiped(|| self.check_finds(&finished, &report, sink));
            sink.finish_launch(finished.launch.set.form, checked.as_ref().map_or(0, |&keys| keys));
            ctx.count(MEASURE, checked?);
            self.lanes[finished.slot].advance(finished.launch.lanes, finished.launch.batches);
        }
    }

    /// The lanes and the batches of the next launch.
    fn size(&self, ctx: &DeviceContext, set: &TargetSet) -> (u32, u32) {
        let by_finds = (FINDS_PER_LAUNCH / set.report_chance[1] / f64::from(self.geometry.keys_per_batch())) as u32;
        let lanes = self.pipeline.size_lasting(ctx, MAX_BATCH_TIME).min(self.geometry.max_lanes).min(by_finds);
        let lanes = (lanes - lanes % self.geometry.group).max(self.geometry.group);
        (lanes, (self.pipeline.next_size(ctx).min(by_finds) / lanes).clamp(1, MAX_BATCHES))
    }

    fn start(&mut self, ctx: &DeviceContext, set: Arc<TargetSet>) -> Result<()> {
        let (slot, (lanes, batches)) = (self.pipeline.next_slot(), self.size(ctx, &set));
        // The rate means little while lanes are still being added.
        self.is_warm |= lanes <= self.most_lanes_used[slot];
        self.most_lanes_used[slot] = self.most_lanes_used[slot].max(lanes);
        ctx.status().set_state(if self.is_warm { DeviceState::Working } else { DeviceState::Starting });

        let reseeded = self.lanes[slot].reseed(lanes)?;
        let canary =
            Hit { lane: fastrand::u32(..lanes), key_index: fastrand::u32(..batches * self.geometry.keys_per_batch()) };
        let digest = set.form.kind.digest(&with_stack_wiped(|| self.lanes[slot].public_key(canary))?);
        let launch = Launch { canary: Canary::of(set.form, &digest), set, lanes, batches };
        self.pipeline.start(ctx, QueuedLaunch { slot, launch, canary }, |queued| {
            for run in reseeded.chunk_by(|(lane, _), (next, _)| lane + 1 == *next) {
                self.backend.set_centres(slot, run[0].0, &Vec::from_iter(run.iter().map(|&(_, centre)| centre)))?;
            }
            self.backend.start(slot, &queued.launch)
        })
    }

    /// Checks a launch and offers its finds. Returns how many keys it tried.
    fn check_finds(&mut self, queued_launch: &QueuedLaunch, report: &Report, sink: &mut dyn MatchSink) -> Result<u64> {
        let (QueuedLaunch { launch, canary, .. }, lanes) = (queued_launch, &mut self.lanes[queued_launch.slot]);
        let TargetSet { form, ref table, report_chance: [min_chance, _], .. } = *launch.set;
        let keys_per_lane = launch.batches * self.geometry.keys_per_batch();
        check_report(launch, keys_per_lane, *canary, report)?;
        let (mut derived, mut in_table) = (0, report.find_count);
        for &hit in &report.hits {
            if lanes.is_unseeded(hit.lane) || derived == MAX_FINDS_DERIVED {
                continue;
            }
            derived += 1;
            let digest = form.kind.digest(&lanes.public_key(hit)?);
            if table.holds(form.kind, &digest) {
                sink.offer(form, Find { digest, hit, lanes })?;
            } else {
                ensure!(launch.wants(&digest), FailedCheck("it reported a key that does not match".into()));
                in_table -= 1;
            }
        }
        let keys = u64::from(launch.lanes) * u64::from(keys_per_lane);
        self.find_rates.entry(form).or_insert_with(new_find_rate).add(keys as f64 * min_chance, in_table.into())?;
        Ok(keys)
    }
}
