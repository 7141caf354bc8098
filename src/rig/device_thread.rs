//! A device's thread, which runs the current task's worker and quarantines the device after a fault.

use super::{
    DeviceContext, DriverHang, Ended, Fault, RetryTimer,
    context::{POLL_INTERVAL, SuspendedWorkers},
    device_shared::DeviceShared,
    in_use::InUseLock,
};
use crate::status::{DeviceState, DeviceStatus};
use anyhow::anyhow;
use std::{
    panic::{self, AssertUnwindSafe},
    sync::{Arc, atomic::Ordering::Relaxed},
    thread,
};
use tracing::error;

/// Returns once `is_stopping` is set.
pub fn run(shared: &DeviceShared) {
    let in_use = InUseLock::new(&shared.device);
    let suspended = SuspendedWorkers::default();
    let mut quarantine = RetryTimer::default();
    while !shared.is_stopping.load(Relaxed) {
        let current = shared.scheduler.lock().current();
        match current {
            _ if quarantine.is_waiting() => {
                in_use.set(!shared.is_paused());
                thread::sleep(POLL_INTERVAL);
            }
            Some(task) => {
                run_worker(&DeviceContext::new(shared, &task, &suspended, &in_use), &mut quarantine);
            }
            None => {
                in_use.set(false);
                shared.status.set_state(DeviceState::Waiting);
                thread::sleep(POLL_INTERVAL);
            }
        }
    }
}

fn run_worker(ctx: &DeviceContext, quarantine: &mut RetryTimer) {
    let &DeviceContext { shared, task, suspended, .. } = ctx;
    let kept = suspended.borrow_mut().extract_if(.., |(owner, _)| Arc::ptr_eq(owner, task)).next();
    let mut worker = kept.map_or_else(|| task.inner.clone().worker(&shared.device), |(_, worker)| worker);
    shared.status.condition.lock().task = Some(task.name().into());

    let ended = panic::catch_unwind(AssertUnwindSafe(|| worker.run(ctx)));
    shared.leave_driver();
    ctx.release(ctx.next_opencl_context.take());
    match ended.unwrap_or_else(|_| Err(Fault::Device(anyhow!("its thread panicked")))) {
        Ok(Ended::Stopped) => return suspended.borrow_mut().push((task.clone(), worker)),
        Ok(Ended::Finished) => task.is_finished.store(true, Relaxed),
        Err(fault) => {
            let is_unsuited = matches!(fault, Fault::Unsuited(_));
            let (Fault::Device(cause) | Fault::Unsuited(cause)) = fault;
            let wait = is_unsuited.then(|| shared.scheduler.lock().defer(task)).flatten();
            let DeviceStatus { id, name, pci, .. } = &*shared.status;
            let (reason, has_hung) = (format!("{cause:#}"), cause.is::<DriverHang>());
            shared.was_given_up_as_hung.store(has_hung, Relaxed);
            if let Some(wait) = wait {
                let (event, task, seconds) = (has_hung.then_some("device_hung"), task.name(), wait.as_secs());
                error!(
                    event,
                    device = id,
                    name,
                    pci,
                    reason,
                    "{} cannot work for {task}: {reason}; trying again in {seconds} s",
                    shared.device
                );
            } else {
                let seconds = quarantine.fail().as_secs();
                error!(
                    event = "device_quarantined",
                    device = id,
                    name,
                    pci,
                    reason,
                    "{} is quarantined for {seconds} s: {reason}",
                    shared.device
                );
                shared.status.set_state_because(DeviceState::Quarantined, Some(&reason));
            }
            // The other tasks then rebuild and self-test, in case the fault affects them too.
            ctx.make_room();
        }
    }
    ctx.release(worker);
}
