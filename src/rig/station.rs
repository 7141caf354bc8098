//! What a device's thread shares with those who steer and watch it.

use crate::{
    config::GpuSettings,
    mining::{pow::Algorithm, search::Device},
    status::{DeviceState, DeviceStats},
};
use parking_lot::Mutex;
use std::{
    collections::BTreeSet,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::{Duration, Instant},
};

#[derive(Clone, Default, PartialEq)]
pub struct Orders {
    pub gpu: GpuSettings,
    /// Those of all pools, in their order. Each is made ready, so that a failover finds it built.
    pub algorithms: Vec<Algorithm>,
}

pub struct Control {
    pub device: Device,
    pub stats: Arc<DeviceStats>,
    pub orders: Mutex<Orders>,
    pub has_new_orders: AtomicBool,
    pub stop: AtomicBool,
    pub pause: AtomicBool,
    pub too_hot: AtomicBool,
    /// The algorithms that the device cannot mine for now.
    pub unsuited: Mutex<BTreeSet<Algorithm>>,
    /// Since when the thread has been inside the driver, and how long that may take.
    in_driver: Mutex<Option<(Instant, Duration)>>,
}

impl Control {
    pub fn new(device: Device, stats: Arc<DeviceStats>, orders: Orders) -> Self {
        let ([has_new_orders, stop, pause, too_hot], orders) = (Default::default(), Mutex::new(orders));
        Self {
            device,
            stats,
            orders,
            has_new_orders,
            stop,
            pause,
            too_hot,
            unsuited: Mutex::default(),
            in_driver: Mutex::default(),
        }
    }

    pub fn give(&self, orders: Orders) {
        let mut given = self.orders.lock();
        if *given != orders {
            self.has_new_orders.store(true, Relaxed);
        }
        *given = orders;
    }

    pub fn reason_to_rest(&self) -> Option<DeviceState> {
        let paused = self.pause.load(Relaxed).then_some(DeviceState::Paused);
        paused.or(self.too_hot.load(Relaxed).then_some(DeviceState::Cooling))
    }

    /// Whether a kernel made ready under the one settings will do under the other.
    pub fn builds_alike(&self, one: &GpuSettings, other: &GpuSettings) -> bool {
        one.launch == other.launch && (self.device.opencl().is_none() || one.tuning == other.tuning)
    }

    pub fn drives(&self, device: &Device) -> bool {
        (self.device.id(), self.device.name()) == (device.id(), device.name())
    }

    /// Runs a call into the driver, which counts as hung once it has taken `patience`.
    pub fn timed<T>(&self, patience: Duration, call: impl FnOnce() -> T) -> T {
        *self.in_driver.lock() = Some((Instant::now(), patience));
        let result = call();
        self.leave_driver();
        result
    }

    pub fn leave_driver(&self) {
        *self.in_driver.lock() = None;
    }

    pub fn restart_clock(&self) {
        if let Some((since, _)) = &mut *self.in_driver.lock() {
            *since = Instant::now();
        }
    }

    pub fn overdue(&self) -> Option<Duration> {
        let (since, patience) = (*self.in_driver.lock())?;
        Some(since.elapsed()).filter(|&waited| waited > patience)
    }
}
