//! Tunes a GPU by itself when it first meets a problem, while its work goes on.
//!
//! A worker polls its [`Autotuner`], which meanwhile has a `batch` of variants compiled in the background. Once they
//! are ready, the worker frees its kernels, lets the tuner time the batch, and builds its kernels again. `progress`
//! says which variants are left and when the card's time is used up, and equal cards share it. `attempt` keeps a
//! variant that crashes the driver from being tried for ever.

mod attempt;
mod batch;
mod progress;
mod session;

pub use attempt::forget_own_attempts;

use super::Problem;
use crate::rig::{DeviceContext, POLL_INTERVAL, RunState, params::Choices};
use session::Session;
use std::{thread, time::Duration};

/// A job that is over sooner is not worth tuning for.
const DELAY: Duration = Duration::from_secs(5);

/// Drop it when the work ends or stops, so that an equal card can go on with its trials.
#[derive(Default)]
pub struct Autotuner(Option<Session>);

impl Autotuner {
    /// Call it often while kernels with the choices `in_use` work on the problem. It does not wait for the device.
    /// Returns whether the worker should now free its kernels and call [`Self::run`].
    pub fn is_due(&mut self, ctx: &DeviceContext, problem: &dyn Problem, in_use: &Choices) -> bool {
        if self.0.as_ref().is_none_or(|session| !session.is_for(ctx, problem)) {
            // The old session must give up its claim first.
            self.0 = None;
            self.0 = Session::new(ctx, problem, DELAY);
        }
        self.0.as_mut().is_some_and(|session| session.poll(ctx, problem, in_use))
    }

    /// Times the variants that are ready. The worker then builds what [`resolve`](super::resolve) gives, in the
    /// context's next OpenCL context, where that is compiled already.
    pub fn run(&mut self, ctx: &DeviceContext, problem: &mut dyn Problem) {
        self.0.iter_mut().for_each(|session| session.run(ctx, problem));
    }

    /// Tunes to the end, for a command that has no work to do meanwhile.
    pub fn complete(ctx: &DeviceContext, problem: &mut dyn Problem) {
        let Some(mut session) = Session::new(ctx, problem, Duration::ZERO) else { return };
        while session.needs_trials() && ctx.run_state() != RunState::Stop && !ctx.is_shared() {
            match session.poll(ctx, problem, &Choices::default()) {
                true => session.run(ctx, problem),
                false => thread::sleep(POLL_INTERVAL),
            }
        }
    }
}
