//! One task's trial factoring on one device.

use super::{
    Assignment, TrialFactoring,
    assignment::MEASURE,
    device::{ROUND, Searcher},
    level::Level,
    modular,
    problem::FactorProblem,
    search::Lease,
    task::FactorShared,
};
use crate::{
    compute::{self, Autotuner, Expiry, FailedCheck, FailureCounter, report_failure},
    rig::{DeviceContext, Ended, Fault, POLL_INTERVAL, RunState, Worker, params::Choices},
    status::DeviceState,
};
use anyhow::Result;
use std::{
    sync::{Arc, atomic::Ordering::Relaxed},
    thread,
    time::{Duration, Instant},
};
use tracing::info;

/// A device is still shown as working during a gap this short between rounds or assignments.
const BRIEF_GAP: Duration = Duration::from_secs(1);

pub struct FactorWorker {
    shared: Arc<FactorShared>,
    built: Option<Built>,
    failures: FailureCounter,
}

struct Built {
    searcher: Searcher,
    /// What was asked for, which a fallback may have replaced.
    choices: Choices,
    /// The config's choices and the problem's size, from which `choices` was resolved.
    resolved_for: (Choices, Option<String>),
}

impl Worker for FactorWorker {
    fn run(&mut self, ctx: &DeviceContext) -> Result<Ended, Fault> {
        ctx.status().meter.lock().expect(MEASURE);
        let (mut last_round, mut tuner) = (None::<Instant>, Autotuner::default());
        loop {
            let search = match ctx.run_state() {
                RunState::Stop => return Ok(Ended::Stopped),
                RunState::Idle => None,
                RunState::Run => self.shared.search.lock().clone(),
            };
            if let Some(lease) = search.as_ref().and_then(|search| search.lease(ctx.status())) {
                self.work(ctx, lease, &mut tuner)?;
                last_round = Some(Instant::now());
                continue;
            }
            if ctx.reason_to_idle().is_some() || last_round.is_none_or(|ended| ended.elapsed() > BRIEF_GAP) {
                ctx.status().set_state(ctx.idle_state());
            }
            thread::sleep(POLL_INTERVAL / 4);
        }
    }
}

impl FactorWorker {
    pub fn new(shared: Arc<FactorShared>) -> Self {
        Self { shared, built: None, failures: FailureCounter::new(Expiry::AfterAnHour) }
    }

    /// Runs one round. If it fails, the lease gives everything back, and the device starts anew with a self-test.
    fn work(&mut self, ctx: &DeviceContext, lease: Lease, tuner: &mut Autotuner) -> Result<(), Fault> {
        let Built { searcher, choices, .. } =
            ensure_tested(&mut self.built, ctx, lease.level.bitlo).map_err(|cause| {
                let has_gone_bad = cause.is::<FailedCheck>() && self.failures.has_any();
                if has_gone_bad { Fault::Device(cause) } else { Fault::Unsuited(cause) }
            })?;
        ctx.status().set_state(DeviceState::Working);
        let (plan, began) = (searcher.plan(lease.level.clone()), Instant::now());
        let Level { exponent, bitlo, .. } = plan.level;
        let (mut problem, mut is_due) = (FactorProblem(Assignment { exponent, bitlo, bithi: bitlo + 1 }), false);
        if !FactorProblem::is_worth_tuning(&plan.level) {
            *tuner = Autotuner::default();
        }
        let outcome = searcher.round(ctx, &plan, &mut |limit| {
            is_due = FactorProblem::is_worth_tuning(&plan.level) && tuner.is_due(ctx, &problem, choices);
            (!is_due && began.elapsed() < ROUND && ctx.run_state() == RunState::Run).then(|| lease.take(limit))?
        });
        match outcome {
            Ok(outcome) => {
                ctx.status().count_check(true);
                lease.commit(outcome.divisors).into_iter().for_each(|factor| self.log_factor(ctx, factor, exponent));
                self.shared.task.wake_coordinator();
                if is_due {
                    ctx.release(self.built.take());
                    tuner.run(ctx, &mut problem);
                }
                Ok(())
            }
            Err(cause) if cause.is::<FailedCheck>() => {
                lease.search.errors.fetch_add(1, Relaxed);
                drop(lease);
                report_failure(ctx, &cause, "its work since the last good one is done again");
                ctx.release(self.built.take());
                self.failures.failed().map_err(|limit| Fault::Device(cause.context(limit)))
            }
            Err(cause) => Err(Fault::Device(cause)),
        }
    }

    fn log_factor(&self, ctx: &DeviceContext, factor: u128, exponent: u32) {
        let parts = Vec::from_iter(modular::split(factor, exponent).iter().map(u128::to_string));
        let nature = if parts.len() > 1 { format!("which is {}", parts.join(" * ")) } else { "a prime".into() };
        let (status, device, factor) = (&self.shared.task.status, &ctx.status().id, factor.to_string());
        let (task, prefix) = (&status.name, status.log_prefix());
        info!(
            event = "factor",
            task, device, exponent, factor, "{prefix}M{exponent} has the factor {factor}, {nature}"
        );
    }
}

/// A searcher for the device's present settings, whose kernel for this level has passed its self-test.
fn ensure_tested<'a>(cache: &'a mut Option<Built>, ctx: &DeviceContext, bitlo: u32) -> Result<&'a mut Built> {
    let resolved_for = (compute::configured(&TrialFactoring, &ctx.settings()), FactorProblem::size_at(bitlo));
    let choices = match cache.as_ref().filter(|built| built.resolved_for == resolved_for) {
        Some(built) => built.choices.clone(),
        None => compute::resolve(&TrialFactoring, resolved_for.1.clone(), ctx.device(), &ctx.settings()),
    };
    ctx.release(cache.take_if(|built| built.choices != choices));
    let searcher = match cache.take().map(|built| built.searcher) {
        Some(searcher) if searcher.has_passed(bitlo) => searcher,
        // An existing searcher is tried first, since it has the kernels for the other levels.
        mut reusable => {
            ctx.status().set_state(DeviceState::Starting);
            compute::build_checked(&TrialFactoring, ctx.device(), &choices, |choices| {
                let mut searcher = reusable.take().map_or_else(|| Searcher::new(ctx, choices), Ok)?;
                let arithmetic = searcher.config().arithmetic(bitlo);
                if let Err(cause) = searcher.self_test(ctx, arithmetic) {
                    ctx.release(searcher);
                    return Err(cause.context(format!("the factor self-test {arithmetic} failed")));
                }
                info!("{} passed the factor self-test {arithmetic}: {}", ctx.status().id, searcher.config());
                Ok(searcher)
            })?
        }
    };
    Ok(cache.insert(Built { searcher, choices, resolved_for }))
}
