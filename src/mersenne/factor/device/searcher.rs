//! Keeps a device busy with checked launches.

use super::{
    Arithmetic, KernelConfig, Plan,
    checks::{Canary, check},
    kernels::{Kernels, MAX_ROWS, SLOTS},
    known_factors::KnownFactorTest,
};
use crate::{
    compute::LaunchSizer,
    mersenne::factor::{
        assignment::MEASURE,
        level::{Batch, BatchLimit, Level},
    },
    opencl::{DeviceInfo, Event},
    rig::DeviceContext,
};
use anyhow::{Context, Result};
use std::{
    collections::{HashMap, VecDeque},
    time::{Duration, Instant},
};

/// The work between two planted classes, all of which is done again if a check fails.
pub const ROUND: Duration = Duration::from_secs(5);

pub struct Searcher {
    kernels: Kernels,
    /// For each arithmetic that has passed its self-test.
    known_factors: HashMap<Arithmetic, Vec<KnownFactorTest>>,
    sizer: LaunchSizer,
    /// The part of a GHz-second that has not been counted yet.
    credit: f64,
}

/// What a round of launches that passed every check has done.
#[derive(Default)]
pub struct Outcome {
    /// The last row may add one that lies just past the level.
    pub divisors: Vec<u128>,
    pub positions: u128,
    pub tested: u64,
    pub launches: u64,
}

struct Launch {
    slot: usize,
    batch: Batch,
    canary: Option<Canary>,
    event: Event,
    queued: Instant,
}

impl Searcher {
    pub fn new(ctx: &DeviceContext, info: &DeviceInfo, config: KernelConfig) -> Result<Self> {
        let settings = ctx.settings();
        let sizer = LaunchSizer::new(config.segment_rows()..=MAX_ROWS, settings.launch);
        let kernels = ctx.timed(settings.build_timeout(), || Kernels::new(info, config))?;
        Ok(Self { kernels, known_factors: HashMap::new(), sizer, credit: 0.0 })
    }

    pub fn config(&self) -> &KernelConfig {
        &self.kernels.config
    }

    pub fn plan(&self, level: Level) -> Plan {
        Plan::new(level, self.config(), &self.kernels.primes)
    }

    pub fn has_passed(&self, arithmetic: Arithmetic) -> bool {
        self.known_factors.contains_key(&arithmetic)
    }

    /// Builds the kernel, and has it find every known factor in its range.
    pub fn self_test(&mut self, ctx: &DeviceContext, arithmetic: Arithmetic) -> Result<()> {
        let time_limit = ctx.settings().build_timeout();
        ctx.timed(time_limit, || self.kernels.build(arithmetic))?;
        let all = KnownFactorTest::all_for(arithmetic, self.config(), &self.kernels.primes)?;
        // Some drivers compile only at the first launch.
        all.iter().try_for_each(|known_factors| ctx.timed(time_limit, || self.find(known_factors)))?;
        self.known_factors.insert(arithmetic, all);
        Ok(())
    }

    /// Searches the stretches that `next` gives until it gives none, and then a planted class.
    pub fn round(
        &mut self,
        ctx: &DeviceContext,
        plan: &Plan,
        next: &mut dyn FnMut(BatchLimit) -> Option<Batch>,
    ) -> Result<Outcome> {
        let time_limit = ctx.settings().hang_timeout;
        let (mut launches, mut outcome, mut is_open) = (VecDeque::<Launch>::new(), Outcome::default(), true);
        loop {
            while is_open && launches.len() < if ctx.is_throttled() { 1 } else { SLOTS } {
                let batch = next(BatchLimit { rows: self.sizer.next_count(), classes: plan.max_classes() });
                is_open = batch.is_some();
                let slot = launches.back().map_or(0, |last| (last.slot + 1) % SLOTS);
                launches.extend(ctx.timed(time_limit, || batch.map(|own| self.start(slot, plan, own)).transpose())?);
            }
            let Some(launch) = launches.pop_front() else { break };
            let (divisors, tested) = ctx.timed(time_limit, || self.finish(plan, &launch))?;
            self.count(ctx, plan, &launch);
            outcome.divisors.extend(divisors);
            outcome.positions += u128::from(launch.batch.size());
            outcome.tested += u64::from(tested);
            outcome.launches += 1;
            ctx.throttle(launch.queued.elapsed());
        }
        let known_factors =
            self.known_factors.get(&plan.arithmetic).and_then(fastrand::choice).context("no self-test was run")?;
        ctx.timed(time_limit, || self.find(known_factors))?;
        Ok(outcome)
    }

    fn count(&mut self, ctx: &DeviceContext, plan: &Plan, launch: &Launch) {
        self.sizer.finished(launch.batch.size(), launch.queued, Instant::now());
        self.credit += plan.level.credit_for(launch.batch.size().into());
        ctx.count(MEASURE, self.credit as u64);
        self.credit = self.credit.fract();
    }

    fn find(&self, known_factors: &KnownFactorTest) -> Result<()> {
        let (divisors, tested) =
            self.finish(&known_factors.plan, &self.start(0, &known_factors.plan, known_factors.batch)?)?;
        known_factors.check(&divisors, tested)
    }

    fn start(&self, slot: usize, plan: &Plan, batch: Batch) -> Result<Launch> {
        let canary = Canary::choose(plan, &batch);
        let queued = Instant::now();
        let event = self.kernels.launch(slot, plan, &batch, canary.as_ref().map_or(1, |canary| canary.residue))?;
        Ok(Launch { slot, batch, canary, event, queued })
    }

    /// Returns the divisors, and how many candidates were tested.
    fn finish(&self, plan: &Plan, launch: &Launch) -> Result<(Vec<u128>, u32)> {
        let report = self.kernels.collect(launch.slot, &launch.event)?;
        Ok((check(plan, &launch.batch, launch.canary.as_ref(), &report)?, report.tested))
    }
}
