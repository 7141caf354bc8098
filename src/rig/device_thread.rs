//! A device's thread: runs the worker whose turn it is, and quarantines a device that is at fault.

use super::{
    Ended, Fault, Guard, Setback,
    context::{POLL_INTERVAL, Parked},
    device_shared::Station,
    in_use::Mark,
};
use crate::status::DeviceState;
use anyhow::anyhow;
use std::{
    panic,
    panic::AssertUnwindSafe,
    sync::{Arc, atomic::Ordering::Relaxed},
    thread,
};
use tracing::error;

/// Returns when the station is closed.
pub fn run(station: &Station) {
    let mark = Mark::new(&station.device);
    let parked = Parked::default();
    let mut quarantine = Setback::default();
    while !station.is_closed.load(Relaxed) {
        let current = station.roster.lock().current();
        match current {
            _ if quarantine.is_waiting() => {
                mark.set(!station.is_paused());
                thread::sleep(POLL_INTERVAL);
            }
            Some(duty) => take_turn(&Guard { station, duty: &duty, parked: &parked, mark: &mark }, &mut quarantine),
            None => {
                mark.set(false);
                station.status.set_state(DeviceState::Waiting);
                thread::sleep(POLL_INTERVAL);
            }
        }
    }
}

fn take_turn(guard: &Guard, quarantine: &mut Setback) {
    let &Guard { station, duty, parked, .. } = guard;
    let kept = parked.borrow_mut().extract_if(.., |(own, _)| Arc::ptr_eq(own, duty)).next();
    let mut worker = kept.map_or_else(|| duty.task.clone().worker(&station.device), |(_, worker)| worker);
    station.status.condition.lock().task = Some(duty.name().into());

    let ended = panic::catch_unwind(AssertUnwindSafe(|| worker.run(guard)));
    station.leave_driver();
    match ended.unwrap_or_else(|_| Err(Fault::Device(anyhow!("its thread panicked")))) {
        Ok(Ended::Stopped) => return parked.borrow_mut().push((duty.clone(), worker)),
        Ok(Ended::Finished) => duty.is_finished.store(true, Relaxed),
        Err(fault) => {
            let is_unsuited = matches!(fault, Fault::Unsuited(_));
            let (Fault::Device(cause) | Fault::Unsuited(cause)) = fault;
            let wait = is_unsuited.then(|| station.roster.lock().set_aside(duty)).flatten();
            if let Some(wait) = wait {
                error!(
                    "{} cannot work for {}: {cause:#}; trying again in {} s",
                    station.device,
                    duty.name(),
                    wait.as_secs()
                );
            } else {
                error!("{} is quarantined for {} s: {cause:#}", station.device, quarantine.fail().as_secs());
                station.status.set_state(DeviceState::Quarantined);
            }
            // The other tasks then start afresh, with a self-test, in case the device is wrong at everything.
            guard.make_room();
        }
    }
    guard.release(worker);
}
