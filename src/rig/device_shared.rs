//! The state that a device's thread shares with the supervisor and the heat monitor.

use super::{Device, scheduler::Scheduler, settings::DeviceSettings, slowdown::Slowdown};
use crate::status::{DeviceState, DeviceStatus};
use parking_lot::Mutex;
use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::{Duration, Instant},
};
use tracing::warn;

pub struct DeviceShared {
    pub device: Device,
    pub status: Arc<DeviceStatus>,
    /// When the sensors last answered.
    pub(super) last_reading: Mutex<Instant>,
    /// The `Arc` is replaced only when the settings change, so that workers can compare pointers.
    pub settings: Mutex<Arc<DeviceSettings>>,
    pub scheduler: Mutex<Scheduler>,
    pub is_stopping: AtomicBool,
    pub has_own_pause: AtomicBool,
    is_rig_paused: Arc<AtomicBool>,
    pub is_too_hot: AtomicBool,
    /// Whether the cause of its latest fault was a call that never returned.
    pub(super) was_given_up_as_hung: AtomicBool,
    pub(super) slowdown: Arc<Mutex<Slowdown>>,
    /// Each thread that compiles for the tuner holds a clone.
    pub compilers: Arc<()>,
    /// Since when the thread has been inside the driver, and how long that may take.
    in_driver: Mutex<Option<(Instant, Duration)>>,
}

impl DeviceShared {
    pub fn new(device: Device, settings: DeviceSettings, is_rig_paused: Arc<AtomicBool>) -> Self {
        Self {
            status: device.new_status(),
            device,
            last_reading: Instant::now().into(),
            settings: Mutex::new(settings.into()),
            scheduler: Mutex::default(),
            is_stopping: false.into(),
            has_own_pause: false.into(),
            is_rig_paused,
            is_too_hot: false.into(),
            was_given_up_as_hung: false.into(),
            slowdown: Arc::default(),
            compilers: Arc::default(),
            in_driver: Mutex::default(),
        }
    }

    pub fn is_hung(&self) -> bool {
        match self.status.state() {
            DeviceState::Quarantined | DeviceState::Unsuited => self.was_given_up_as_hung.load(Relaxed),
            state => state == DeviceState::Hung,
        }
    }

    pub fn is_paused(&self) -> bool {
        self.has_own_pause.load(Relaxed) || self.is_rig_paused.load(Relaxed)
    }

    /// Runs a call into the driver, which counts as hung once it has taken `time_limit`.
    pub fn timed<T>(&self, time_limit: Duration, call: impl FnOnce() -> T) -> T {
        *self.in_driver.lock() = Some((Instant::now(), time_limit));
        let result = call();
        self.leave_driver();
        if self.status.state() == DeviceState::Hung {
            warn!("{} answers again", self.device);
            self.status.set_state(DeviceState::Waiting);
        }
        result
    }

    pub fn leave_driver(&self) {
        *self.in_driver.lock() = None;
    }

    pub fn restart_clock(&self) {
        *self.last_reading.lock() = Instant::now();
        if let Some((since, _)) = &mut *self.in_driver.lock() {
            *since = Instant::now();
        }
    }

    pub fn overdue(&self) -> Option<Duration> {
        let (since, time_limit) = (*self.in_driver.lock())?;
        Some(since.elapsed()).filter(|&waited| waited > time_limit)
    }
}
