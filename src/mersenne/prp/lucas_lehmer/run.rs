//! A Lucas-Lehmer test on one device, from its last checkpoint to its outcome.

use super::{
    iterations,
    jacobi_check::{JacobiCheck, Verdict},
};
use crate::{
    compute::{Expiry, FailureCounter},
    mersenne::{
        arith::ibdwt::lengths,
        prp::{
            checkpoint::Outcome,
            context::WorkerContext,
            gerbicz::{Observer, State},
            run::PrpRun,
        },
    },
    rig::POLL_INTERVAL,
};
use anyhow::Result;
use std::{
    thread,
    time::{Duration, Instant},
};
use tracing::{error, warn};

/// The pause after a check is this many times as long as the check, so its two threads take 4% of a core. More checks
/// would catch no more errors, and only save work after one.
const PAUSE_RATIO: u32 = 50;

struct Checker {
    /// The last state that passed.
    checked: State,
    running: Option<JacobiCheck>,
    next_start: Instant,
    /// The iteration that last failed. Only a check beyond it shows that the error has not come again.
    failed_at: u32,
    failures: FailureCounter,
}

/// Runs until the outcome is on disk.
pub fn finish(run: &mut PrpRun) -> Result<()> {
    let (exponent, last) = (run.active.assignment.exponent, run.active.assignment.last_iteration());
    let checked =
        run.worker.retry(|| run.active.load_checked())?.unwrap_or_else(|| State::first_of_lucas_lehmer(exponent));
    run.show_checked(checked.iteration, checked.residue.hex(64));
    let failures = FailureCounter::new(Expiry::AtNextPass);
    let mut checker = Checker { checked, running: None, next_start: Instant::now(), failed_at: 0, failures };
    while checker.checked.iteration < last {
        run.iterate_to(last, |run, observer| checker.advance(run, observer))?;
        let check = checker.running.take().map_or_else(|| JacobiCheck::start(run.active.state.clone()), Ok)?;
        checker.judge(run, wait_for(run.worker, check)?)?;
        run.save();
    }
    run.active.state = checker.checked;
    run.announce_if_prime();
    let outcome = Outcome { length: run.squarer.length(), proof: None, is_cofactor_prp: None };
    run.worker.retry(|| run.active.update_record(|record| record.outcome = Some(outcome.clone())))
}

pub fn passes_check(worker: WorkerContext, state: &State) -> Result<bool> {
    Ok(!iterations::is_from_zeros(&state.residue) && wait_for(worker, JacobiCheck::start(state.clone())?)?.has_passed)
}

fn wait_for(worker: WorkerContext, check: JacobiCheck) -> Result<Verdict> {
    while !check.is_finished() {
        worker.check_stop()?;
        thread::sleep(POLL_INTERVAL);
    }
    check.verdict()
}

impl Checker {
    /// Runs one interval. Returns whether a check has passed meanwhile.
    fn advance(&mut self, run: &mut PrpRun, observer: &mut dyn Observer) -> Result<bool> {
        let (ctx, start, shift) = (run.worker.ctx, &run.active.state, run.active.record.shift.unwrap_or(0));
        let interval =
            run.squarer.next_interval(run.active.assignment.last_iteration() - start.iteration, Duration::MAX);
        let (arith, began) = (run.squarer.arith(ctx)?, ctx.now());
        let reached = iterations::run(arith, ctx, start, shift, interval, observer)?;
        run.squarer.note_interval(reached.iteration - start.iteration, ctx.now() - began);
        if let Some(problem) = iterations::impossibility(start, &reached) {
            return self.go_back(run, reached.iteration, problem).map(|()| false);
        }
        run.active.state = reached;
        let finished = self.running.take_if(|check| check.is_finished());
        let has_passed = finished.map_or(Ok(false), |check| self.judge(run, check.verdict()?))?;
        let is_due = Instant::now() >= self.next_start && run.active.state.iteration > self.checked.iteration;
        if is_due && self.running.is_none() {
            self.running = Some(JacobiCheck::start(run.active.state.clone())?);
        }
        Ok(has_passed)
    }

    fn judge(&mut self, run: &mut PrpRun, Verdict { state, has_passed, took }: Verdict) -> Result<bool> {
        self.next_start = Instant::now() + took * PAUSE_RATIO;
        if !has_passed {
            return self.go_back(run, state.iteration, "a symbol has the wrong sign").map(|()| false);
        }
        run.worker.ctx.status().count_check(true);
        if state.iteration >= self.failed_at {
            self.failures.passed();
        }
        // If this fails, an earlier copy stands, and so does the problem when the next checkpoint meets it.
        let _ = run.active.save_checked(&state);
        run.show_checked(state.iteration, state.residue.hex(64));
        self.checked = state;
        Ok(true)
    }

    fn go_back(&mut self, run: &mut PrpRun, iteration: u32, problem: &str) -> Result<()> {
        let (ctx, exponent, to) = (run.worker.ctx, run.active.assignment.exponent, self.checked.iteration);
        let (device, is_second) = (ctx.device(), self.failures.has_any());
        run.squarer.count_error(ctx);
        error!(
            event = "prp_error",
            device = device.id(),
            exponent,
            errors = run.squarer.errors,
            "{device} failed the Jacobi check of M{exponent} at iteration {iteration}: {problem}; going back to iteration {to}"
        );
        (self.running, self.failed_at) = (None, iteration);
        run.squarer.release(ctx);
        run.resume_from(self.checked.clone());
        self.failures.failed()?;
        let short = lengths::name(run.squarer.length());
        if is_second && run.squarer.use_longer_transform(ctx) {
            let long = lengths::name(run.squarer.length());
            warn!("the error came again, so {short} words may be too few for M{exponent}; going on with {long}");
        }
        Ok(())
    }
}
