//! What devices and tasks are doing, and how fast, whatever the job. Workers and the rig write to a [`DeviceStatus`] or
//! a [`TaskStatus`], each with a [`Meter`] for its rates. Monitors read them all through [`RigStatus`], whose
//! `history` covers hours.

mod assignments;
mod device;
mod eta;
pub mod history;
mod meter;
mod task;
mod units;

pub use assignments::{AssignmentProgress, Assignments, Stage};
pub use device::{Condition, DeviceState, DeviceStatus, HeatSensor, Reading};
pub use eta::Eta;
pub use meter::{Meter, Rates, Throughput};
pub use task::{Progress, TaskState, TaskStatus};
pub use units::{CREDIT_UNIT, Celsius, HASHRATE_UNIT, Measure, Rate};

use history::History;
use parking_lot::Mutex;
use std::{
    sync::Arc,
    time::{Duration, Instant},
};

pub struct RigStatus {
    pub started: Instant,
    pub devices: Mutex<Vec<Arc<DeviceStatus>>>,
    pub tasks: Mutex<Vec<Arc<TaskStatus>>>,
    pub history: Mutex<History>,
    /// While a card is hung: when the daemon will restart for it, or why it cannot.
    pub restart_plan: Mutex<Option<String>>,
}

impl RigStatus {
    pub fn new() -> Arc<Self> {
        Arc::new(Self {
            started: Instant::now(),
            devices: Mutex::default(),
            tasks: Mutex::default(),
            history: Mutex::default(),
            restart_plan: Mutex::default(),
        })
    }

    /// Call it a few times a second, with the time since the last call.
    pub fn add_to_history(&self, span: Duration) {
        let (watts, tasks) = (self.watts().unwrap_or_default(), self.tasks.lock().clone());
        let mut history = self.history.lock();
        for task in tasks {
            if let Some((measure, units)) = task.meter.lock().take_new_work() {
                history.add(&task.name, measure, units);
            }
        }
        history.advance(span, watts);
    }

    /// The power of all cards that report theirs.
    pub fn watts(&self) -> Option<f64> {
        self.devices.lock().iter().filter_map(|device| device.condition.lock().reading.watts).reduce(|a, b| a + b)
    }
}
