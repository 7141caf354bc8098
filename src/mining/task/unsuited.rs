//! The algorithms that a device has failed at. Each is set aside and tried again later, which says
//! nothing yet about the device: it may do other work well.

use crate::{
    mining::pow::Algorithm,
    rig::{Device, RetryTimer},
};
use parking_lot::Mutex;
use std::{
    collections::{HashMap, HashSet},
    time::Duration,
};

/// By device and algorithm.
#[derive(Default)]
pub struct Unsuited(Mutex<HashMap<(String, Algorithm), History>>);

#[derive(Default)]
struct History {
    retry: RetryTimer,
    has_passed_since: bool,
}

impl Unsuited {
    /// Returns the time until the next try.
    pub fn set_aside(&self, device: &Device, algorithm: Algorithm) -> Duration {
        let mut histories = self.0.lock();
        let history = histories.entry((device.id(), algorithm)).or_default();
        history.has_passed_since = false;
        history.retry.fail()
    }

    pub fn passed(&self, device: &Device, algorithm: Algorithm) {
        self.0.lock().entry((device.id(), algorithm)).and_modify(|history| history.has_passed_since = true);
    }

    pub fn is_waiting(&self, device: &Device, algorithm: Algorithm) -> bool {
        self.0.lock().get(&(device.id(), algorithm)).is_some_and(|history| history.retry.is_waiting())
    }

    /// Those that have failed, and not passed since.
    pub fn of(&self, device: &Device) -> HashSet<Algorithm> {
        let id = device.id();
        let histories = self.0.lock();
        let failed = histories.iter().filter(|((own, _), history)| *own == id && !history.has_passed_since);
        failed.map(|(&(_, algorithm), _)| algorithm).collect()
    }

    pub fn keep_only(&self, device: &Device, algorithms: &[Algorithm]) {
        let id = device.id();
        self.0.lock().retain(|(own, algorithm), _| *own != id || algorithms.contains(algorithm));
    }
}
