//! One device's state and counters.

use super::{Celsius, Meter};
use crate::util::text;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use std::{fmt, sync::Arc};

const MAX_PROBLEM_CHARS: usize = 400;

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
    pub memory_celsius: Option<Celsius>,
    pub junction_celsius: Option<Celsius>,
    pub watts: Option<f64>,
    pub fan_percent: Option<u32>,
    pub fan_rpm: Option<u32>,
    pub core_mhz: Option<u32>,
    pub memory_mhz: Option<u32>,
    pub busy_percent: Option<u32>,
}

/// The places at which a card measures its temperature.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum HeatSensor {
    Core,
    Memory,
    /// The hottest spot of the chip.
    Junction,
}

impl HeatSensor {
    pub const ALL: [Self; 3] = [Self::Core, Self::Memory, Self::Junction];

    /// A temperature with its place. The core's is simply that of the card.
    pub fn show(self, celsius: Celsius) -> String {
        match self {
            Self::Core => celsius.to_string(),
            Self::Memory => format!("{celsius} (memory)"),
            Self::Junction => format!("{celsius} (junction)"),
        }
    }
}

impl Reading {
    pub fn temperature(&self, sensor: HeatSensor) -> Option<Celsius> {
        match sensor {
            HeatSensor::Core => self.celsius,
            HeatSensor::Memory => self.memory_celsius,
            HeatSensor::Junction => self.junction_celsius,
        }
    }

    /// Every temperature that the card gives, in words.
    pub fn temperatures(&self) -> Option<String> {
        let shown = HeatSensor::ALL.into_iter().filter_map(|sensor| Some(sensor.show(self.temperature(sensor)?)));
        shown.reduce(|all, next| format!("{all}, {next}"))
    }

    pub fn fan(&self) -> Option<String> {
        self.fan_percent.map(|percent| format!("{percent}%")).or(self.fan_rpm.map(|rpm| format!("{rpm} rpm")))
    }
}

impl fmt::Display for Reading {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let parts = [self.temperatures(), self.watts.map(|watts| format!("{watts:.0} W"))];
        f.write_str(&Vec::from_iter(parts.into_iter().flatten()).join(", "))
    }
}

/// What changes about a device, apart from its rates.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Condition {
    pub state: DeviceState,
    /// Why it is quarantined, hung or missing.
    pub problem: Option<String>,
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
        self.set_state_because(state, None)
    }

    pub fn set_state_because(&self, state: DeviceState, problem: Option<&str>) -> DeviceState {
        let mut condition = self.condition.lock();
        condition.problem = problem.map(|problem| text::printable(problem, MAX_PROBLEM_CHARS));
        std::mem::replace(&mut condition.state, state)
    }

    pub fn count_check(&self, passed: bool) {
        let mut condition = self.condition.lock();
        condition.checks_passed += u64::from(passed);
        condition.checks_failed += u64::from(!passed);
    }
}
