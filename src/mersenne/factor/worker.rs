//! One task's trial factoring on one device.

use super::{
    Assignment, MEASURE,
    device::{ROUND, Searcher, tuning_for},
    modular,
    search::Lease,
    shared::FactorShared,
};
use crate::{
    compute::{Expiry, FailedCheck, FailureCounter, report_failure},
    opencl,
    rig::{DeviceContext, Ended, Fault, POLL_INTERVAL, RunState, Worker, settings::DeviceSettings},
    status::DeviceState,
};
use anyhow::{Context, Result};
use std::{
    sync::Arc,
    thread,
    time::{Duration, Instant},
};
use tracing::info;

/// Rounds and assignments follow each other more closely than this, and the device is still shown as working.
const BRIEF_GAP: Duration = Duration::from_secs(1);

pub struct FactorWorker {
    shared: Arc<FactorShared>,
    /// With the settings that it was made for.
    searcher: Option<(Searcher, Arc<DeviceSettings>)>,
    failures: FailureCounter,
}

impl Worker for FactorWorker {
    fn run(&mut self, ctx: &DeviceContext) -> Result<Ended, Fault> {
        ctx.status().meter.lock().expect(MEASURE);
        let mut last_round: Option<Instant> = None;
        loop {
            let search = match ctx.run_state() {
                RunState::Stop => return Ok(Ended::Stopped),
                RunState::Idle => None,
                RunState::Run => self.shared.search(),
            };
            let lease = search.as_ref().and_then(|search| Some((search.lease(ctx.status())?, search.assignment)));
            if let Some((lease, assignment)) = lease {
                self.work(ctx, lease, assignment)?;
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
        Self { shared, searcher: None, failures: FailureCounter::new(Expiry::AfterAnHour) }
    }

    /// One round. If it fails, its lease gives everything back, and the device starts anew with a self-test.
    fn work(&mut self, ctx: &DeviceContext, lease: Lease, assignment: Assignment) -> Result<(), Fault> {
        let searcher = ready(&mut self.searcher, ctx, lease.level.bitlo).map_err(|cause| {
            let has_gone_bad = cause.is::<FailedCheck>() && self.failures.has_any();
            if has_gone_bad { Fault::Device(cause) } else { Fault::Unsuited(cause) }
        })?;
        ctx.status().set_state(DeviceState::Working);
        let (plan, began) = (searcher.plan(lease.level.clone()), Instant::now());
        let outcome = searcher.round(ctx, &plan, &mut |limit| {
            (began.elapsed() < ROUND && ctx.run_state() == RunState::Run).then(|| lease.take(limit))?
        });
        match outcome {
            Ok(outcome) => {
                ctx.status().count_check(true);
                lease.commit(outcome.divisors).into_iter().for_each(|factor| self.announce(ctx, factor, assignment));
                self.shared.task.wake_coordinator();
                Ok(())
            }
            Err(cause) if cause.is::<FailedCheck>() => {
                drop(lease);
                report_failure(ctx, &cause, "its work since the last good one is done again");
                ctx.release(self.searcher.take());
                self.failures.failed().map_err(|limit| Fault::Device(cause.context(limit)))
            }
            Err(cause) => Err(Fault::Device(cause)),
        }
    }

    fn announce(&self, ctx: &DeviceContext, factor: u128, Assignment { exponent, .. }: Assignment) {
        let parts = Vec::from_iter(modular::split(factor, exponent).iter().map(u128::to_string));
        let nature = if parts.len() > 1 { format!("which is {}", parts.join(" * ")) } else { "a prime".into() };
        let (task, device, log_prefix) =
            (&self.shared.task.status.name, &ctx.status().id, self.shared.task.status.log_prefix());
        let factor = factor.to_string();
        info!(
            event = "factor",
            task, device, exponent, factor, "{log_prefix}M{exponent} has the factor {factor}, {nature}"
        );
    }
}

/// A tester for the device's present settings, whose kernel for this level has passed its self-test.
fn ready<'a>(
    kept: &'a mut Option<(Searcher, Arc<DeviceSettings>)>,
    ctx: &DeviceContext,
    bitlo: u32,
) -> Result<&'a mut Searcher> {
    let settings = ctx.settings();
    let is_outdated = |made_for: &DeviceSettings| made_for.choices != settings.choices;
    ctx.release(kept.take_if(|(_, made_for)| is_outdated(made_for)));
    let (searcher, _) = match kept {
        Some(kept) => kept,
        None => {
            ctx.status().set_state(DeviceState::Starting);
            let (info, config) = tuning_for(ctx, &settings.choices)?;
            let searcher = match Searcher::new(ctx, info, config) {
                Err(cause) if opencl::is_out_of_memory(&cause) && ctx.make_room() => Searcher::new(ctx, info, config),
                made => made,
            };
            kept.insert((searcher?, settings))
        }
    };
    let arithmetic = searcher.config().arithmetic(bitlo);
    if !searcher.has_passed(arithmetic) {
        ctx.status().set_state(DeviceState::Starting);
        searcher.self_test(ctx, arithmetic).with_context(|| format!("the factor self-test {arithmetic} failed"))?;
        info!("{} passed the factor self-test {arithmetic}: {}", ctx.status().id, searcher.config());
    }
    Ok(searcher)
}
