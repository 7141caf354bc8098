//! Keeps a device busy with checked launches.

use super::{
    Arithmetic, KernelConfig, NEEDS_OPENCL, Plan,
    checks::{Canary, check},
    kernels::{Kernels, MAX_K_COUNT},
    known_factors::KnownFactorTest,
};
use crate::{
    compute::{IN_FLIGHT, Pipeline},
    mersenne::factor::{
        assignment::MEASURE,
        level::{Batch, BatchLimit, Level},
    },
    rig::{DeviceContext, params::Choices},
};
use anyhow::{Context, Result};
use std::{collections::HashMap, time::Duration};

/// The work between two known-factor tests, all of which is done again if a check fails.
pub const ROUND: Duration = Duration::from_secs(5);

pub struct Searcher {
    kernels: Kernels,
    /// The tests for each arithmetic that has passed its self-test.
    known_factor_tests: HashMap<Arithmetic, Vec<KnownFactorTest>>,
    pipeline: Pipeline<Launch>,
    /// The part of a GHz-second that has not been counted yet.
    credit: f64,
}

/// What a round of launches that passed every check has done.
#[derive(Default)]
pub struct Outcome {
    /// May include a divisor that lies just past the level.
    pub divisors: Vec<u128>,
    pub positions: u128,
    pub tested: u64,
    pub launches: u64,
}

struct Launch {
    slot: usize,
    batch: Batch,
    canary: Option<Canary>,
}

impl Searcher {
    pub fn new(ctx: &DeviceContext, choices: &Choices) -> Result<Self> {
        let info = ctx.device().opencl().context(NEEDS_OPENCL)?;
        let config = KernelConfig::new(info, choices)?;
        let pipeline = Pipeline::new(IN_FLIGHT, config.segment_bits()..=MAX_K_COUNT);
        let kernels = ctx.build(|| Kernels::new(ctx.opencl_context(info)?, config))?;
        Ok(Self { kernels, known_factor_tests: HashMap::new(), pipeline, credit: 0.0 })
    }

    pub fn config(&self) -> &KernelConfig {
        &self.kernels.config
    }

    pub fn plan(&self, level: Level) -> Plan {
        Plan::new(level, self.config(), &self.kernels.primes)
    }

    pub fn has_passed(&self, bitlo: u32) -> bool {
        self.known_factor_tests.contains_key(&self.config().arithmetic(bitlo))
    }

    /// Builds the kernel, and has it find every known factor in its range.
    pub fn self_test(&mut self, ctx: &DeviceContext, arithmetic: Arithmetic) -> Result<()> {
        let time_limit = ctx.settings().build_timeout();
        ctx.timed(time_limit, || self.kernels.build(arithmetic))?;
        let all = KnownFactorTest::all_for(arithmetic, self.config(), &self.kernels.primes)?;
        // Some drivers compile only at the first launch.
        all.iter().try_for_each(|test| ctx.timed(time_limit, || find(&mut self.kernels, test)))?;
        self.known_factor_tests.insert(arithmetic, all);
        Ok(())
    }

    /// Searches the batches that `next` gives until it gives none, and then runs a known-factor test.
    pub fn round(
        &mut self,
        ctx: &DeviceContext,
        plan: &Plan,
        next: &mut dyn FnMut(BatchLimit) -> Option<Batch>,
    ) -> Result<Outcome> {
        let mut outcome = Outcome::default();
        loop {
            while self.pipeline.has_room(ctx)
                && let Some(batch) =
                    next(BatchLimit { size: self.pipeline.next_size(ctx), classes: plan.max_classes() })
            {
                let launch = Launch::new(self.pipeline.next_slot(), plan, batch);
                self.pipeline.start(ctx, launch, |launch| launch.start(&mut self.kernels, plan))?;
            }
            let wait = |launch: &Launch| Ok((launch.finish(&mut self.kernels, plan)?, launch.batch.size()));
            let Some((launch, (divisors, tested))) = self.pipeline.finish(ctx, wait)? else { break };
            self.credit += plan.level.credit_for(launch.batch.size().into());
            ctx.count(MEASURE, self.credit as u64);
            self.credit = self.credit.fract();
            outcome.divisors.extend(divisors);
            outcome.positions += u128::from(launch.batch.size());
            outcome.tested += u64::from(tested);
            outcome.launches += 1;
        }
        let test =
            self.known_factor_tests.get(&plan.arithmetic).and_then(fastrand::choice).context("no self-test was run")?;
        self.pipeline.timed(ctx, || find(&mut self.kernels, test))?;
        Ok(outcome)
    }
}

fn find(kernels: &mut Kernels, test: &KnownFactorTest) -> Result<()> {
    let launch = Launch::new(0, &test.plan, test.batch);
    launch.start(kernels, &test.plan)?;
    let (divisors, tested) = launch.finish(kernels, &test.plan)?;
    test.check(&divisors, tested)
}

impl Launch {
    fn new(slot: usize, plan: &Plan, batch: Batch) -> Self {
        Self { slot, batch, canary: Canary::choose(plan, &batch) }
    }

    fn start(&self, kernels: &mut Kernels, plan: &Plan) -> Result<()> {
        kernels.launch(self.slot, plan, &self.batch, self.canary.as_ref().map_or(1, |canary| canary.residue))
    }

    /// Returns the divisors, and how many candidates were tested.
    fn finish(&self, kernels: &mut Kernels, plan: &Plan) -> Result<(Vec<u128>, u32)> {
        let report = kernels.collect(self.slot)?;
        Ok((check(plan, &self.batch, self.canary.as_ref(), &report)?, report.tested))
    }
}
