//! Keeps a device busy with checked launches.

use super::Arithmetic;
use super::KernelConfig;
use super::Plan;
use super::checks::Witness;
use super::checks::check;
use super::kernels::Kernels;
use super::kernels::MAX_ROWS;
use super::kernels::SLOTS;
use super::known_factors::Planted;
use crate::compute::LaunchSizer;
use crate::mersenne::factor::assignment::MEASURE;
use crate::mersenne::factor::level::Appetite;
use crate::mersenne::factor::level::Level;
use crate::mersenne::factor::level::Stretch;
use crate::opencl::DeviceInfo;
use crate::opencl::Event;
use crate::rig::DeviceContext;
use anyhow::Context;
use anyhow::Result;
use std::collections::HashMap;
use std::collections::VecDeque;
use std::time::Duration;
use std::time::Instant;

/// The work between two planted classes, all of which is done again if a check fails.
pub const ROUND: Duration = Duration::from_secs(5);

pub struct Tester {
    kernels: Kernels,
    /// For each arithmetic that has passed its self-test.
    planted: HashMap<Arithmetic, Vec<Planted>>,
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

struct Flight {
    slot: usize,
    stretch: Stretch,
    witness: Option<Witness>,
    event: Event,
    queued: Instant,
}

impl Tester {
    pub fn new(ctx: &DeviceContext, info: &DeviceInfo, config: KernelConfig) -> Result<Self> {
        let settings = ctx.settings();
        let sizer = LaunchSizer::new(config.segment_rows()..=MAX_ROWS, settings.launch);
        let kernels = ctx.timed(settings.build_timeout(), || Kernels::new(info, config))?;
        Ok(Self { kernels, planted: HashMap::new(), sizer, credit: 0.0 })
    }

    pub fn config(&self) -> &KernelConfig {
        &self.kernels.config
    }

    pub fn plan(&self, level: Level) -> Plan {
        Plan::new(level, self.config(), &self.kernels.primes)
    }

    pub fn has_passed(&self, arithmetic: Arithmetic) -> bool {
        self.planted.contains_key(&arithmetic)
    }

    /// Builds the kernel, and has it find every known factor in its range.
    pub fn self_test(&mut self, ctx: &DeviceContext, arithmetic: Arithmetic) -> Result<()> {
        let time_limit = ctx.settings().build_timeout();
        ctx.timed(time_limit, || self.kernels.build(arithmetic))?;
        let all = Planted::all_for(arithmetic, self.config(), &self.kernels.primes)?;
        // Some drivers compile only at the first launch.
        all.iter().try_for_each(|planted| ctx.timed(time_limit, || self.find(planted)))?;
        self.planted.insert(arithmetic, all);
        Ok(())
    }

    /// Searches the stretches that `next` gives until it gives none, and then a planted class.
    pub fn round(
        &mut self,
        ctx: &DeviceContext,
        plan: &Plan,
        next: &mut dyn FnMut(Appetite) -> Option<Stretch>,
    ) -> Result<Outcome> {
        let time_limit = ctx.settings().hang_timeout;
        let (mut flights, mut outcome, mut is_open) = (VecDeque::<Flight>::new(), Outcome::default(), true);
        loop {
            while is_open && flights.len() < if ctx.is_throttled() { 1 } else { SLOTS } {
                let stretch = next(Appetite { rows: self.sizer.next_count(), classes: plan.max_classes() });
                is_open = stretch.is_some();
                let slot = flights.back().map_or(0, |last| (last.slot + 1) % SLOTS);
                flights.extend(ctx.timed(time_limit, || stretch.map(|own| self.start(slot, plan, own)).transpose())?);
            }
            let Some(flight) = flights.pop_front() else { break };
            let (divisors, tested) = ctx.timed(time_limit, || self.finish(plan, &flight))?;
            self.count(ctx, plan, &flight);
            outcome.divisors.extend(divisors);
            outcome.positions += u128::from(flight.stretch.size());
            outcome.tested += u64::from(tested);
            outcome.launches += 1;
            ctx.throttle(flight.queued.elapsed());
        }
        let planted = self.planted.get(&plan.arithmetic).and_then(fastrand::choice).context("no self-test was run")?;
        ctx.timed(time_limit, || self.find(planted))?;
        Ok(outcome)
    }

    fn count(&mut self, ctx: &DeviceContext, plan: &Plan, flight: &Flight) {
        self.sizer.finished(flight.stretch.size(), flight.queued, Instant::now());
        self.credit += plan.level.credit_for(flight.stretch.size().into());
        ctx.count(MEASURE, self.credit as u64);
        self.credit = self.credit.fract();
    }

    fn find(&self, planted: &Planted) -> Result<()> {
        let (divisors, tested) = self.finish(&planted.plan, &self.start(0, &planted.plan, planted.stretch)?)?;
        planted.check(&divisors, tested)
    }

    fn start(&self, slot: usize, plan: &Plan, stretch: Stretch) -> Result<Flight> {
        let witness = Witness::choose(plan, &stretch);
        let queued = Instant::now();
        let event = self.kernels.launch(slot, plan, &stretch, witness.as_ref().map_or(1, |witness| witness.residue))?;
        Ok(Flight { slot, stretch, witness, event, queued })
    }

    /// Returns the divisors, and how many candidates were tested.
    fn finish(&self, plan: &Plan, flight: &Flight) -> Result<(Vec<u128>, u32)> {
        let report = self.kernels.collect(flight.slot, &flight.event)?;
        Ok((check(plan, &flight.stretch, flight.witness.as_ref(), &report)?, report.tested))
    }
}
