//! Keeps a device busy with checked launches.

use super::{
    Arithmetic, Plan, Tuning,
    checks::{Witness, check},
    kernels::{Kernels, MAX_ROWS, SLOTS},
    known_factors::Planted,
};
use crate::{
    compute::Pacer,
    mersenne::factor::{
        assignment::MEASURE,
        level::{Appetite, Level, Stretch},
    },
    opencl::{DeviceInfo, Event},
    rig::Guard,
};
use anyhow::{Context, Result};
use std::{
    collections::{HashMap, VecDeque},
    time::{Duration, Instant},
};

/// The work between two planted classes, all of which is done again if a check fails.
pub const ROUND: Duration = Duration::from_secs(5);

pub struct Tester {
    kernels: Kernels,
    /// For each arithmetic that has passed its self-test.
    planted: HashMap<Arithmetic, Vec<Planted>>,
    pacer: Pacer,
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
    pub fn new(guard: &Guard, info: &DeviceInfo, tuning: Tuning) -> Result<Self> {
        let settings = guard.settings();
        let pacer = Pacer::new(tuning.segment_rows()..=MAX_ROWS, settings.launch);
        let kernels = guard.timed(settings.build_timeout(), || Kernels::new(info, tuning))?;
        Ok(Self { kernels, planted: HashMap::new(), pacer, credit: 0.0 })
    }

    pub fn tuning(&self) -> &Tuning {
        &self.kernels.tuning
    }

    pub fn plan(&self, level: Level) -> Plan {
        Plan::new(level, self.tuning(), &self.kernels.primes)
    }

    pub fn has_passed(&self, arithmetic: Arithmetic) -> bool {
        self.planted.contains_key(&arithmetic)
    }

    /// Builds the kernel, and has it find every known factor in its range.
    pub fn self_test(&mut self, guard: &Guard, arithmetic: Arithmetic) -> Result<()> {
        let time_limit = guard.settings().build_timeout();
        guard.timed(time_limit, || self.kernels.build(arithmetic))?;
        let all = Planted::all_for(arithmetic, self.tuning(), &self.kernels.primes)?;
        // Some drivers compile only at the first launch.
        all.iter().try_for_each(|planted| guard.timed(time_limit, || self.find(planted)))?;
        self.planted.insert(arithmetic, all);
        Ok(())
    }

    /// Searches the stretches that `next` gives until it gives none, and then a planted class.
    pub fn round(
        &mut self,
        guard: &Guard,
        plan: &Plan,
        next: &mut dyn FnMut(Appetite) -> Option<Stretch>,
    ) -> Result<Outcome> {
        let time_limit = guard.settings().hang_after;
        let (mut flights, mut outcome, mut is_open) = (VecDeque::<Flight>::new(), Outcome::default(), true);
        loop {
            while is_open && flights.len() < if guard.is_throttled() { 1 } else { SLOTS } {
                let stretch = next(Appetite { rows: self.pacer.next_count(), classes: plan.max_classes() });
                is_open = stretch.is_some();
                let slot = flights.back().map_or(0, |last| (last.slot + 1) % SLOTS);
                flights.extend(guard.timed(time_limit, || stretch.map(|own| self.start(slot, plan, own)).transpose())?);
            }
            let Some(flight) = flights.pop_front() else { break };
            let (divisors, tested) = guard.timed(time_limit, || self.finish(plan, &flight))?;
            self.count(guard, plan, &flight);
            outcome.divisors.extend(divisors);
            outcome.positions += u128::from(flight.stretch.size());
            outcome.tested += u64::from(tested);
            outcome.launches += 1;
            guard.pace(flight.queued.elapsed());
        }
        let planted = self.planted.get(&plan.arithmetic).and_then(fastrand::choice).context("no self-test was run")?;
        guard.timed(time_limit, || self.find(planted))?;
        Ok(outcome)
    }

    fn count(&mut self, guard: &Guard, plan: &Plan, flight: &Flight) {
        self.pacer.finished(flight.stretch.size(), flight.queued, Instant::now());
        self.credit += plan.level.credit_for(flight.stretch.size().into());
        guard.count(MEASURE, self.credit as u64);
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
