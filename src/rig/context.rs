//! A worker's only link with the rig.

use super::{Device, Worker, device_shared::Station, in_use::Mark, scheduler::Duty, settings::DeviceSettings};
use crate::status::{DeviceState, DeviceStatus, Measure};
use std::{
    cell::RefCell,
    sync::{Arc, atomic::Ordering::Relaxed},
    thread,
    time::{Duration, Instant},
};

/// The time between two looks at its orders, for a thread that has nothing else to do.
pub const POLL_INTERVAL: Duration = Duration::from_millis(20);

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Order {
    Go,
    /// The device is paused or hot. Start no launch, and keep asking.
    Rest,
    /// The daemon is stopping, or another task's turn has come. Save what must last, and return.
    Stop,
}

/// The workers of the device's other tasks.
pub type Parked = RefCell<Vec<(Arc<Duty>, Box<dyn Worker>)>>;

pub struct Guard<'a> {
    pub(super) station: &'a Station,
    pub(super) duty: &'a Arc<Duty>,
    pub(super) parked: &'a Parked,
    pub(super) mark: &'a Mark,
}

impl Guard<'_> {
    pub fn device(&self) -> &Device {
        &self.station.device
    }

    pub fn status(&self) -> &Arc<DeviceStatus> {
        &self.station.status
    }

    /// It is the same allocation for as long as no reload changes it.
    pub fn settings(&self) -> Arc<DeviceSettings> {
        self.station.settings.lock().clone()
    }

    /// Ask before each launch.
    pub fn order(&self) -> Order {
        self.mark.set(!self.is_paused());
        let roster = self.station.roster.lock();
        let is_its_turn = roster.current().is_some_and(|current| Arc::ptr_eq(&current, self.duty));
        let dismissed = Vec::from_iter(self.parked.borrow_mut().extract_if(.., |(duty, _)| !roster.is_open(duty)));
        drop(roster);
        self.release(dismissed);
        match self.reason_to_rest() {
            _ if !is_its_turn || self.station.is_closed.load(Relaxed) => Order::Stop,
            Some(_) => Order::Rest,
            None => Order::Go,
        }
    }

    fn is_paused(&self) -> bool {
        self.station.is_paused() || self.duty.is_paused.load(Relaxed)
    }

    pub fn reason_to_rest(&self) -> Option<DeviceState> {
        let paused = self.is_paused().then_some(DeviceState::Paused);
        paused.or(self.station.is_too_hot.load(Relaxed).then_some(DeviceState::Cooling))
    }

    /// What to show while the worker has nothing to do.
    pub fn idle_state(&self) -> DeviceState {
        let has_failed_a_task = self.station.roster.lock().has_set_any_aside();
        self.reason_to_rest().unwrap_or(if has_failed_a_task { DeviceState::Unsuited } else { DeviceState::Waiting })
    }

    /// Waits for as long as the order is to rest, and returns how long that was.
    pub fn rest(&self) -> Duration {
        let began = Instant::now();
        while self.order() == Order::Rest {
            thread::sleep(POLL_INTERVAL);
        }
        began.elapsed()
    }

    /// Runs a call into the driver, which counts as hung once it has taken `time_limit`.
    pub fn timed<T>(&self, time_limit: Duration, call: impl FnOnce() -> T) -> T {
        self.station.timed(time_limit, call)
    }

    /// Counts work towards the rates of the device and of the task.
    pub fn count(&self, measure: Measure, units: u64) {
        for meter in [&self.station.status.meter, &self.duty.task.status().meter] {
            meter.lock().add(measure, units, Instant::now());
        }
    }

    /// Whether the device must idle between launches. Queue only one at a time then, and call [`Self::pace`].
    pub fn is_throttled(&self) -> bool {
        self.settings().max_load_percent < 100
    }

    /// Leaves an idle device idle, for as long as `max_load_percent` asks after it was `busy`.
    pub fn pace(&self, busy: Duration) {
        let load = self.settings().max_load_percent;
        let until = Instant::now() + busy * (100 - load) / load;
        while let Some(left) = until.checked_duration_since(Instant::now())
            && self.order() == Order::Go
        {
            thread::sleep(left.min(POLL_INTERVAL));
        }
    }

    /// Frees what the device's other tasks hold. Returns whether an allocation is now worth another try.
    pub fn make_room(&self) -> bool {
        let parked = self.parked.take();
        let had_company = !parked.is_empty();
        self.release(parked);
        had_company
    }

    /// Freeing goes through the driver, too.
    pub fn release(&self, held: impl Sized) {
        self.timed(self.settings().build_timeout(), || drop(held));
    }
}
