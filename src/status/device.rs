//! One device's state and counters.

use super::{Celsius, Meter};
use crate::util::text;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use std::{fmt, sync::Arc};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum DeviceState {
    /// Building kernels and passing the self-test.
    #[default]
    Starting,
    /// No task has work for the device.
    Waiting,
    Mining,
    /// Busy with work other than mining.
    Working,
    /// Timing variants of its kernels.
    Tuning,
    Paused,
    Cooling,
    /// Failed at the task that has work, but may still run other tasks.
    Unsuited,
    Quarantined,
    Hung,
    /// Named in the config, but offered by no driver.
    Missing,
    /// Switched off in the config.
    Disabled,
}

impl DeviceState {
    pub fn is_busy(self) -> bool {
        matches!(self, Self::Mining | Self::Working | Self::Tuning)
    }

    pub fn is_healthy(self) -> bool {
        !matches!(self, Self::Quarantined | Self::Hung | Self::Missing | Self::Disabled)
    }

    /// Whether the device is able to do the available work, even if it is paused or cooling.
    pub fn is_up(self) -> bool {
        self.is_healthy() && self != Self::Unsuited
    }
}

impl fmt::Display for DeviceState {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(&text::name_of(self))
    }
}

/// A card's sensor values. Each is `None` if the card does not report it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Reading {
    pub celsius: Option<Celsius>,
    pub watts: Option<f64>,
    pub fan_percent: Option<u32>,
    pub fan_rpm: Option<u32>,
    pub core_mhz: Option<u32>,
    pub memory_mhz: Option<u32>,
    pub busy_percent: Option<u32>,
}

impl Reading {
    pub fn fan(&self) -> Option<String> {
        self.fan_percent.map(|percent| format!("{percent}%")).or(self.fan_rpm.map(|rpm| format!("{rpm} rpm")))
    }
}

impl fmt::Display for Reading {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let parts = [self.celsius.map(|celsius| celsius.to_string()), self.watts.map(|watts| format!("{watts:.0} W"))];
        f.write_str(&Vec::from_iter(parts.into_iter().flatten()).join(" "))
    }
}

/// What changes about a device, apart from its rates.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Condition {
    pub state: DeviceState,
    /// The task that the device is assigned to, whether busy or idle.
    pub task: Option<String>,
    pub checks_passed: u64,
    pub checks_failed: u64,
    #[serde(flatten)]
    pub reading: Reading,
}

pub struct DeviceStatus {
    pub id: String,
    pub name: String,
    pub pci: Option<String>,
    pub condition: Mutex<Condition>,
    pub meter: Mutex<Meter>,
}

impl DeviceStatus {
    pub fn new(id: String, name: String, pci: Option<String>) -> Arc<Self> {
        Arc::new(Self { id, name, pci, condition: Mutex::default(), meter: Mutex::default() })
    }

    pub fn state(&self) -> DeviceState {
        self.condition.lock().state
    }

    /// Returns the previous state.
    pub fn set_state(&self, state: DeviceState) -> DeviceState {
        std::mem::replace(&mut self.condition.lock().state, state)
    }

    pub fn count_check(&self, passed: bool) {
        let mut condition = self.condition.lock();
        condition.checks_passed += u64::from(passed);
        condition.checks_failed += u64::from(!passed);
    }
}
