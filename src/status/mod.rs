//! What devices and tasks are doing, and how fast, whatever the job. Workers and the rig write to a [`DeviceStatus`] or
//! a [`TaskStatus`], each with a [`Meter`] for its rates. Monitors read them all through [`RigStatus`].

mod assignments;
mod device;
mod eta;
mod meter;
mod task;
mod units;

pub use assignments::{AssignmentProgress, Assignments, Stage};
pub use device::{Condition, DeviceState, DeviceStatus, HeatSensor, Reading};
pub use eta::Eta;
pub use meter::{Meter, Rates, Throughput};
pub use task::{Progress, TaskState, TaskStatus};
pub use units::{CREDIT_UNIT, Celsius, HASHRATE_UNIT, Measure, Rate};

use parking_lot::Mutex;
use std::{sync::Arc, time::Instant};

pub struct RigStatus {
    pub started: Instant,
    pub devices: Mutex<Vec<Arc<DeviceStatus>>>,
    pub tasks: Mutex<Vec<Arc<TaskStatus>>>,
}

impl RigStatus {
    pub fn new() -> Arc<Self> {
        Arc::new(Self { started: Instant::now(), devices: Mutex::default(), tasks: Mutex::default() })
    }
}
