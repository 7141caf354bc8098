//! Checked squaring on one device: how often to check, and what to do when a check fails.

use super::gerbicz;
use super::gerbicz::MIN_BLOCKS;
use super::gerbicz::Mismatch;
use super::gerbicz::State;
use super::gerbicz::Stretch;
use super::gerbicz::Witness;
use crate::compute::FailedCheck;
use crate::mersenne::arith::fft::Multiplier;
use crate::mersenne::arith::fft::Plan;
use crate::mersenne::arith::fft::lengths;
use crate::rig::DeviceContext;
use crate::status::DeviceState;
use anyhow::Result;
use anyhow::bail;
use std::time::Duration;
use std::time::Instant;
use tracing::error;
use tracing::warn;

pub const MAX_FAILURES_IN_A_ROW: u32 = 3;
/// The time between two checks grows to this. Each error halves it, down to the second.
const SPANS: [Duration; 2] = [Duration::from_secs(300), Duration::from_secs(15)];
/// The first checks come quickly, so that a wrong device shows at once and a short run still saves something.
const FIRST_STEPS: f64 = 16.0;
const GROWTH: f64 = 4.0;
/// A stop takes up to three blocks.
const BLOCK_SECONDS: f64 = 0.25;
/// The product after each block costs about as much as this many steps.
const STEPS_PER_PRODUCT: f64 = 4.0;

struct Failure {
    stretch: Stretch,
    fingerprint: u32,
    in_a_row: u32,
}

pub struct Tester {
    pub plan: Plan,
    /// It is made anew after an error, which may have hit its tables.
    multiplier: Option<Multiplier>,
    /// The checks that have failed.
    pub errors: u32,
    /// Of the last stretch, with its check.
    pub seconds_per_step: f64,
    max_steps: f64,
    failure: Option<Failure>,
}

impl Tester {
    pub fn new(plan: Plan, errors: u32) -> Self {
        Self { plan, multiplier: None, errors, seconds_per_step: 0.0, max_steps: FIRST_STEPS, failure: None }
    }

    /// One that has passed its self-test.
    pub fn multiplier(&mut self, ctx: &DeviceContext) -> Result<&mut Multiplier> {
        let multiplier = match self.multiplier.take() {
            Some(kept) => kept,
            None => {
                ctx.status().set_state(DeviceState::Starting);
                Multiplier::new(ctx, &self.plan)?
            }
        };
        ctx.status().set_state(DeviceState::Working);
        Ok(self.multiplier.insert(multiplier))
    }

    pub fn release(&mut self, ctx: &DeviceContext) {
        ctx.release(self.multiplier.take());
    }

    /// Returns whether there is a longer transform.
    pub fn lengthen(&mut self, ctx: &DeviceContext) -> bool {
        self.release(ctx);
        lengths::for_exponent(self.plan.exponent, self.plan.length + 1)
            .map(|longer| self.plan.length = longer)
            .is_some()
    }

    pub fn count_error(&mut self, ctx: &DeviceContext) {
        ctx.status().count_check(false);
        self.errors = self.errors.saturating_add(1);
    }

    pub fn skip_short_stretches(&mut self) {
        self.max_steps = f64::MAX;
    }

    /// Squares up to `end`, however many checks fail on the way.
    pub fn reach(
        &mut self,
        ctx: &DeviceContext,
        mut state: State,
        end: u32,
        witness: &mut dyn Witness,
    ) -> Result<State> {
        while state.step < end {
            self.advance(ctx, &mut state, end, Duration::MAX, witness)?;
        }
        Ok(state)
    }

    /// Tries one stretch, of no more than about `span`. Returns whether it passed, and `state` has moved on.
    pub fn advance(
        &mut self,
        ctx: &DeviceContext,
        state: &mut State,
        end: u32,
        span: Duration,
        witness: &mut dyn Witness,
    ) -> Result<bool> {
        // The very same stretch again shows whether an error was by chance.
        let stretch =
            self.failure.as_ref().map_or_else(|| self.next_stretch(end - state.step, span), |failure| failure.stretch);
        let (multiplier, began) = (self.multiplier(ctx)?, Instant::now());
        let gerbicz::Outcome { stretch, verdict } = gerbicz::run(multiplier, ctx, state, stretch, end, witness)?;
        let steps = f64::from(stretch.block * stretch.blocks);
        self.seconds_per_step = began.elapsed().as_secs_f64() / steps;
        match verdict {
            Ok(reached) => {
                self.max_steps = if self.failure.take().is_some() {
                    FIRST_STEPS.max(steps / GROWTH.powi(2))
                } else {
                    steps * GROWTH
                };
                ctx.status().count_check(true);
                *state = reached;
                Ok(true)
            }
            Err(mismatch) => self.fail(ctx, state.step, stretch, mismatch).map(|()| false),
        }
    }

    /// The check costs a block, and each block costs a product, so the cheapest block is near the root of the steps.
    fn next_stretch(&self, steps_left: u32, span: Duration) -> Stretch {
        let span = span.min((SPANS[0] / (1 << self.errors.min(8))).max(SPANS[1])).as_secs_f64();
        let steps = self.max_steps.min(span / self.seconds_per_step).min(steps_left.into());
        let block = (steps * STEPS_PER_PRODUCT).sqrt().min(BLOCK_SECONDS / self.seconds_per_step).max(2.0) as u32;
        Stretch { block, blocks: (steps as u32).div_ceil(block).max(MIN_BLOCKS) }
    }

    fn fail(
        &mut self,
        ctx: &DeviceContext,
        from: u32,
        stretch: Stretch,
        Mismatch { problem, fingerprint }: Mismatch,
    ) -> Result<()> {
        let (exponent, device, to) = (self.plan.exponent, ctx.device(), from + stretch.block * stretch.blocks);
        let earlier = self.failure.take();
        let in_a_row = earlier.as_ref().map_or(1, |failure| failure.in_a_row + 1);
        self.count_error(ctx);
        error!(
            event = "prp_error",
            device = device.id(),
            exponent,
            errors = self.errors,
            "{device} failed the Gerbicz check of M{exponent} at step {to}: {problem}; going back to step {from}"
        );
        self.release(ctx);
        if in_a_row >= MAX_FAILURES_IN_A_ROW {
            bail!(FailedCheck(format!("it has failed {in_a_row} checks of M{exponent} in a row")));
        }
        let has_repeated =
            earlier.is_some_and(|failure| (failure.stretch, failure.fingerprint) == (stretch, fingerprint));
        let short = lengths::name(self.plan.length);
        if has_repeated && self.lengthen(ctx) {
            let long = lengths::name(self.plan.length);
            warn!("the very same error came twice, so {short} words are too few for M{exponent}; going on with {long}");
        }
        self.failure = Some(Failure { stretch, fingerprint, in_a_row });
        Ok(())
    }
}
