//! One task's trial factoring on one device.

use super::{
    Assignment, MEASURE,
    device::{ROUND, Tester, tuning_for},
    modular,
    search::Lease,
    shared::Desk,
};
use crate::{
    compute::{FailedCheck, Strikes},
    opencl,
    rig::{Ended, Fault, Guard, Order, POLL_INTERVAL, Worker, settings::DeviceSettings},
    status::DeviceState,
};
use anyhow::{Context, Result};
use std::{
    sync::Arc,
    thread,
    time::{Duration, Instant},
};
use tracing::{error, info};

/// Rounds and assignments follow each other more closely than this, and the device is still shown as working.
const BRIEF_GAP: Duration = Duration::from_secs(1);

pub struct FactorWorker {
    desk: Arc<Desk>,
    /// With the settings that it was made for.
    tester: Option<(Tester, Arc<DeviceSettings>)>,
    strikes: Strikes,
}

impl Worker for FactorWorker {
    fn run(&mut self, guard: &Guard) -> Result<Ended, Fault> {
        guard.status().meter.lock().expect(MEASURE);
        let mut last_round: Option<Instant> = None;
        loop {
            let search = match guard.order() {
                Order::Stop => return Ok(Ended::Stopped),
                Order::Rest => None,
                Order::Go => self.desk.search(),
            };
            let lease = search.as_ref().and_then(|search| Some((search.lease(guard.status())?, search.assignment)));
            if let Some((lease, assignment)) = lease {
                self.work(guard, lease, assignment)?;
                last_round = Some(Instant::now());
                continue;
            }
            if guard.reason_to_rest().is_some() || last_round.is_none_or(|ended| ended.elapsed() > BRIEF_GAP) {
                guard.status().set_state(guard.idle_state());
            }
            thread::sleep(POLL_INTERVAL / 4);
        }
    }
}

impl FactorWorker {
    pub fn new(desk: Arc<Desk>) -> Self {
        Self { desk, tester: None, strikes: Strikes::default() }
    }

    /// One round. If it fails, its lease gives everything back, and the device starts anew with a self-test.
    fn work(&mut self, guard: &Guard, lease: Lease, assignment: Assignment) -> Result<(), Fault> {
        let tester = ready(&mut self.tester, guard, lease.level.bitlo).map_err(|cause| {
            let has_gone_bad = cause.is::<FailedCheck>() && self.strikes.has_any();
            if has_gone_bad { Fault::Device(cause) } else { Fault::Unsuited(cause) }
        })?;
        guard.status().set_state(DeviceState::Working);
        let (plan, began) = (tester.plan(lease.level.clone()), Instant::now());
        let outcome = tester.round(guard, &plan, &mut |appetite| {
            (began.elapsed() < ROUND && guard.order() == Order::Go).then(|| lease.take(appetite))?
        });
        match outcome {
            Ok(outcome) => {
                guard.status().count_check(true);
                lease.commit(outcome.divisors).into_iter().for_each(|factor| self.announce(guard, factor, assignment));
                self.desk.office.wake_clerk();
                Ok(())
            }
            Err(cause) if cause.is::<FailedCheck>() => {
                drop(lease);
                self.count_failure(guard, cause)
            }
            Err(cause) => Err(Fault::Device(cause)),
        }
    }

    fn count_failure(&mut self, guard: &Guard, cause: anyhow::Error) -> Result<(), Fault> {
        guard.status().count_check(false);
        error!("{} failed a check: {cause}; its work since the last good one is done again", guard.device());
        guard.release(self.tester.take());
        self.strikes.add(cause)
    }

    fn announce(&self, guard: &Guard, factor: u128, Assignment { exponent, .. }: Assignment) {
        let parts = Vec::from_iter(modular::split(factor, exponent).iter().map(u128::to_string));
        let nature = if parts.len() > 1 { format!("which is {}", parts.join(" * ")) } else { "a prime".into() };
        let (task, device, log_prefix) =
            (&self.desk.office.status.name, &guard.status().id, self.desk.office.status.log_prefix());
        let factor = factor.to_string();
        info!(
            event = "factor",
            task, device, exponent, factor, "{log_prefix}M{exponent} has the factor {factor}, {nature}"
        );
    }
}

/// A tester for the device's present settings, whose kernel for this level has passed its self-test.
fn ready<'a>(kept: &'a mut Option<(Tester, Arc<DeviceSettings>)>, guard: &Guard, bitlo: u32) -> Result<&'a mut Tester> {
    let settings = guard.settings();
    let is_outdated =
        |made_for: &DeviceSettings| made_for.choices != settings.choices || made_for.launch != settings.launch;
    guard.release(kept.take_if(|(_, made_for)| is_outdated(made_for)));
    let (tester, _) = match kept {
        Some(kept) => kept,
        None => {
            guard.status().set_state(DeviceState::Starting);
            let (info, tuning) = tuning_for(guard, &settings.choices)?;
            let tester = match Tester::new(guard, info, tuning) {
                Err(cause) if opencl::is_out_of_memory(&cause) && guard.make_room() => Tester::new(guard, info, tuning),
                made => made,
            };
            kept.insert((tester?, settings))
        }
    };
    let arithmetic = tester.tuning().arithmetic(bitlo);
    if !tester.has_passed(arithmetic) {
        guard.status().set_state(DeviceState::Starting);
        tester.self_test(guard, arithmetic).with_context(|| format!("the factor self-test {arithmetic} failed"))?;
        info!("{} passed the factor self-test {arithmetic}: {}", guard.status().id, tester.tuning());
    }
    Ok(tester)
}
