//! What devices and tasks are doing, and how fast, whatever the job.

mod device;
mod eta;
mod meter;
mod task;
mod units;

pub use device::Condition;
pub use device::DeviceState;
pub use device::DeviceStatus;
pub use device::Reading;
pub use eta::Eta;
pub use meter::Meter;
pub use meter::Rates;
pub use meter::Throughput;
pub use task::Assignments;
pub use task::Progress;
pub use task::TaskState;
pub use task::TaskStatus;
pub use units::CREDIT_UNIT;
pub use units::Celsius;
pub use units::HASHRATE_UNIT;
pub use units::Measure;
pub use units::Rate;

use parking_lot::Mutex;
use std::sync::Arc;
use std::time::Instant;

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
