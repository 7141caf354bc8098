//! Checked squaring on one device: how often to check, and what to do when a check fails.

use super::{
    gerbicz::{self, CheckInterval, MIN_BLOCKS, Mismatch, Observer, State},
    problem::PrpProblem,
};
use crate::{
    compute::{self, Expiry, FailureCounter, Problem},
    mersenne::arith::{
        self, ModArith, Transform,
        ibdwt::{
            ARITHMETIC, Arithmetic, Plan, TransformOptions,
            lengths::{self, Lengths},
            opencl_info,
        },
    },
    rig::{DeviceContext, params::Choices},
    status::DeviceState,
};
use anyhow::Result;
use std::time::Duration;
use tracing::{error, warn};

/// The time between two checks grows to the first value. Each error halves it, down to the second.
const CHECK_PERIODS: [Duration; 2] = [Duration::from_secs(300), Duration::from_secs(15)];
/// The first checks come quickly, so that a wrong device shows at once and a short run still saves something.
const FIRST_ITERATIONS: f64 = 16.0;
const GROWTH: f64 = 4.0;
/// A stop takes up to three blocks.
const BLOCK_SECONDS: f64 = 0.25;
/// The product after each block costs about as much as this many iterations.
const ITERATIONS_PER_PRODUCT: f64 = 4.0;

pub struct CheckedSquarer {
    pub plan: Plan,
    /// Rebuilt after an error, which may have damaged its tables.
    arith: Option<Box<dyn ModArith>>,
    /// That of the last transform that was built, which a fallback may have chosen.
    arithmetic: Arithmetic,
    /// The checks that have failed.
    pub errors: u32,
    /// Measured over the last interval, including its check.
    pub seconds_per_iteration: f64,
    max_iterations: f64,
    /// The interval whose check has just failed, and the fingerprint of that error.
    failure: Option<(CheckInterval, u32)>,
    failures: FailureCounter,
}

/// The plan for real work on this device, with the config's and the tuner's choices.
pub fn plan_for(ctx: &DeviceContext, exponent: u32, min_lengths: Lengths, registers: usize) -> Result<Plan> {
    let info = opencl_info(ctx)?;
    let plan = Plan::at_least(exponent, min_lengths, registers, TransformOptions::new(info, &Choices::default()))?;
    let choices = compute::resolve(&Transform, PrpProblem(plan).size(), ctx.device(), &ctx.settings());
    let with = |choices: &Choices| Plan { options: TransformOptions::new(info, choices), may_fall_back: true, ..plan };
    // The two need different amounts of memory. Unless the config names one, one that fits goes before the faster.
    let configured = compute::configured(&Transform, &ctx.settings());
    let each = Arithmetic::ALL.map(|other| with(&configured.or(&choices.clone().with(&ARITHMETIC, other.word()))));
    Ok([with(&choices)].into_iter().chain(each).find(|plan| plan.config(info).is_ok()).unwrap_or(with(&choices)))
}

impl CheckedSquarer {
    pub fn new(plan: Plan, errors: u32) -> Self {
        Self {
            plan,
            arith: None,
            arithmetic: plan.options.arithmetic,
            errors,
            seconds_per_iteration: 0.0,
            max_iterations: FIRST_ITERATIONS,
            failure: None,
            failures: FailureCounter::new(Expiry::AtNextPass),
        }
    }

    /// Runs `work` on a new squarer, and then frees the device's memory.
    pub fn scoped<T>(ctx: &DeviceContext, plan: Plan, work: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let mut squarer = Self::new(plan, 0);
        let result = work(&mut squarer);
        squarer.release(ctx);
        result
    }

    /// The arithmetic, which is built and self-tested on first use.
    pub fn arith(&mut self, ctx: &DeviceContext) -> Result<&mut dyn ModArith> {
        let arith = match self.arith.take() {
            Some(kept) => kept,
            None => {
                ctx.status().set_state(DeviceState::Starting);
                let (arithmetic, built) = arith::build(ctx, &self.plan)?;
                self.arithmetic = arithmetic;
                built
            }
        };
        ctx.status().set_state(DeviceState::Working);
        Ok(self.arith.insert(arith).as_mut())
    }

    pub fn release(&mut self, ctx: &DeviceContext) {
        ctx.release(self.arith.take());
    }

    /// The length of the transform in use, in words.
    pub fn length(&self) -> usize {
        self.plan.lengths[self.arithmetic]
    }

    /// Returns whether there is a longer transform.
    pub fn use_longer_transform(&mut self, ctx: &DeviceContext) -> bool {
        self.release(ctx);
        lengths::for_exponent(self.arithmetic, self.plan.exponent, self.length() + 1)
            .map(|longer| self.plan.lengths[self.arithmetic] = longer)
            .is_some()
    }

    pub fn count_error(&mut self, ctx: &DeviceContext) {
        ctx.status().count_check(false);
        self.errors = self.errors.saturating_add(1);
    }

    pub fn skip_short_intervals(&mut self) {
        self.max_iterations = f64::MAX;
    }

    /// Squares up to `end`, however many checks fail on the way.
    pub fn reach(
        &mut self,
        ctx: &DeviceContext,
        mut state: State,
        end: u32,
        observer: &mut dyn Observer,
    ) -> Result<State> {
        while state.iteration < end {
            self.advance(ctx, &mut state, end, Duration::MAX, observer)?;
        }
        Ok(state)
    }

    /// Tries one interval, of no more than about `span`. Returns whether it passed, in which case `state` has moved on.
    pub fn advance(
        &mut self,
        ctx: &DeviceContext,
        state: &mut State,
        end: u32,
        span: Duration,
        observer: &mut dyn Observer,
    ) -> Result<bool> {
        // Repeating the very same interval shows whether an error was by chance.
        let interval =
            self.failure.map_or_else(|| self.next_interval(end - state.iteration, span), |(failed, _)| failed);
        let (arith, began) = (self.arith(ctx)?, ctx.now());
        let gerbicz::Outcome { interval, verdict } = gerbicz::run(arith, ctx, state, interval, end, observer)?;
        let iterations = interval.block * interval.blocks;
        self.note_interval(iterations, ctx.now() - began);
        match verdict {
            Ok(reached) => {
                if self.failure.take().is_some() {
                    self.max_iterations = FIRST_ITERATIONS.max(f64::from(iterations) / GROWTH.powi(2));
                }
                ctx.status().count_check(true);
                self.failures.passed();
                *state = reached;
                Ok(true)
            }
            Err(mismatch) => self.fail(ctx, state.iteration, interval, mismatch).map(|()| false),
        }
    }

    /// The next interval may be longer than this one.
    pub fn note_interval(&mut self, iterations: u32, took: Duration) {
        self.seconds_per_iteration = took.as_secs_f64() / f64::from(iterations);
        self.max_iterations = f64::from(iterations) * GROWTH;
    }

    /// The check costs a block, and each block costs a product, so the cheapest block is near the square root of the
    /// iterations.
    pub fn next_interval(&self, iterations_left: u32, span: Duration) -> CheckInterval {
        let span = span.min((CHECK_PERIODS[0] / (1 << self.errors.min(8))).max(CHECK_PERIODS[1])).as_secs_f64();
        let iterations = self.max_iterations.min(span / self.seconds_per_iteration).min(iterations_left.into());
        let block =
            (iterations * ITERATIONS_PER_PRODUCT).sqrt().min(BLOCK_SECONDS / self.seconds_per_iteration).max(2.0)
                as u32;
        CheckInterval { block, blocks: (iterations as u32).div_ceil(block).max(MIN_BLOCKS) }
    }

    fn fail(&mut self, ctx: &DeviceContext, from: u32, interval: CheckInterval, mismatch: Mismatch) -> Result<()> {
        let Mismatch { problem, fingerprint } = mismatch;
        let (exponent, device, to) = (self.plan.exponent, ctx.device(), from + interval.block * interval.blocks);
        self.count_error(ctx);
        error!(
            event = "prp_error",
            device = device.id(),
            exponent,
            errors = self.errors,
            "{device} failed the Gerbicz check of M{exponent} at iteration {to}: {problem}; going back to iteration {from}"
        );
        self.release(ctx);
        self.failures.failed()?;
        let has_repeated = self.failure.replace((interval, fingerprint)) == Some((interval, fingerprint));
        let short = lengths::name(self.length());
        if has_repeated && self.use_longer_transform(ctx) {
            let long = lengths::name(self.length());
            warn!("the very same error came twice, so {short} words are too few for M{exponent}; going on with {long}");
        }
        Ok(())
    }
}
