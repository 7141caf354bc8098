//! One task's trial factoring on one device.

use super::Assignment;
use super::MEASURE;
use super::device::ROUND;
use super::device::Tester;
use super::device::tuning_for;
use super::modular;
use super::search::Lease;
use super::shared::Desk;
use crate::compute::FailedCheck;
use crate::compute::FailureCounter;
use crate::opencl;
use crate::rig::DeviceContext;
use crate::rig::Ended;
use crate::rig::Fault;
use crate::rig::POLL_INTERVAL;
use crate::rig::RunState;
use crate::rig::Worker;
use crate::rig::settings::DeviceSettings;
use crate::status::DeviceState;
use anyhow::Context;
use anyhow::Result;
use std::sync::Arc;
use std::thread;
use std::time::Duration;
use std::time::Instant;
use tracing::error;
use tracing::info;

/// Rounds and assignments follow each other more closely than this, and the device is still shown as working.
const BRIEF_GAP: Duration = Duration::from_secs(1);

pub struct FactorWorker {
    desk: Arc<Desk>,
    /// With the settings that it was made for.
    tester: Option<(Tester, Arc<DeviceSettings>)>,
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
                RunState::Run => self.desk.search(),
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
    pub fn new(desk: Arc<Desk>) -> Self {
        Self { desk, tester: None, failures: FailureCounter::default() }
    }

    /// One round. If it fails, its lease gives everything back, and the device starts anew with a self-test.
    fn work(&mut self, ctx: &DeviceContext, lease: Lease, assignment: Assignment) -> Result<(), Fault> {
        let tester = ready(&mut self.tester, ctx, lease.level.bitlo).map_err(|cause| {
            let has_gone_bad = cause.is::<FailedCheck>() && self.failures.has_any();
            if has_gone_bad { Fault::Device(cause) } else { Fault::Unsuited(cause) }
        })?;
        ctx.status().set_state(DeviceState::Working);
        let (plan, began) = (tester.plan(lease.level.clone()), Instant::now());
        let outcome = tester.round(ctx, &plan, &mut |appetite| {
            (began.elapsed() < ROUND && ctx.run_state() == RunState::Run).then(|| lease.take(appetite))?
        });
        match outcome {
            Ok(outcome) => {
                ctx.status().count_check(true);
                lease.commit(outcome.divisors).into_iter().for_each(|factor| self.announce(ctx, factor, assignment));
                self.desk.office.wake_clerk();
                Ok(())
            }
            Err(cause) if cause.is::<FailedCheck>() => {
                drop(lease);
                self.count_failure(ctx, cause)
            }
            Err(cause) => Err(Fault::Device(cause)),
        }
    }

    fn count_failure(&mut self, ctx: &DeviceContext, cause: anyhow::Error) -> Result<(), Fault> {
        ctx.status().count_check(false);
        error!("{} failed a check: {cause}; its work since the last good one is done again", ctx.device());
        ctx.release(self.tester.take());
        self.failures.add(cause)
    }

    fn announce(&self, ctx: &DeviceContext, factor: u128, Assignment { exponent, .. }: Assignment) {
        let parts = Vec::from_iter(modular::split(factor, exponent).iter().map(u128::to_string));
        let nature = if parts.len() > 1 { format!("which is {}", parts.join(" * ")) } else { "a prime".into() };
        let (task, device, log_prefix) =
            (&self.desk.office.status.name, &ctx.status().id, self.desk.office.status.log_prefix());
        let factor = factor.to_string();
        info!(
            event = "factor",
            task, device, exponent, factor, "{log_prefix}M{exponent} has the factor {factor}, {nature}"
        );
    }
}

/// A tester for the device's present settings, whose kernel for this level has passed its self-test.
fn ready<'a>(
    kept: &'a mut Option<(Tester, Arc<DeviceSettings>)>,
    ctx: &DeviceContext,
    bitlo: u32,
) -> Result<&'a mut Tester> {
    let settings = ctx.settings();
    let is_outdated =
        |made_for: &DeviceSettings| made_for.choices != settings.choices || made_for.launch != settings.launch;
    ctx.release(kept.take_if(|(_, made_for)| is_outdated(made_for)));
    let (tester, _) = match kept {
        Some(kept) => kept,
        None => {
            ctx.status().set_state(DeviceState::Starting);
            let (info, config) = tuning_for(ctx, &settings.choices)?;
            let tester = match Tester::new(ctx, info, config) {
                Err(cause) if opencl::is_out_of_memory(&cause) && ctx.make_room() => Tester::new(ctx, info, config),
                made => made,
            };
            kept.insert((tester?, settings))
        }
    };
    let arithmetic = tester.config().arithmetic(bitlo);
    if !tester.has_passed(arithmetic) {
        ctx.status().set_state(DeviceState::Starting);
        tester.self_test(ctx, arithmetic).with_context(|| format!("the factor self-test {arithmetic} failed"))?;
        info!("{} passed the factor self-test {arithmetic}: {}", ctx.status().id, tester.config());
    }
    Ok(tester)
}
