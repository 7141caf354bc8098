//! The devices, and all that keeps them safe and busy. It knows no job.
//!
//! A job implements [`Task`]. The [`Rig`] gives each device a thread, on which a [`Worker`] of one task
//! runs at a time, and a [`Guard`] through which that worker is timed, paced and told when to rest or leave.
//! The rig itself never waits for a device's thread, since a driver may hang.

mod device;
mod guard;
mod heat;
pub mod in_use;
pub mod knobs;
mod nvml;
mod once;
mod pacer;
mod pause;
mod roster;
mod select;
mod sensors;
mod setback;
pub mod settings;
mod shift;
mod station;
mod strikes;
mod supervisor;
mod task;
#[cfg(test)]
mod tests;
pub mod tune;
pub mod tuning_store;
mod workload;
mod yields;

pub use device::{Device, DeviceNames, DeviceSelector, Threads, give_way};
pub use guard::{Guard, NAP, Order};
pub use once::run_once;
pub use pacer::Pacer;
pub use pause::Scope;
pub use select::{DeviceRequest, Selection};
pub use sensors::Sensors;
pub use setback::Setback;
pub use strikes::{FailedCheck, Strikes};
pub use supervisor::{Rig, STANDSTILL, Staffing};
pub use task::{Ended, Fault, Task, Worker, check_task_name};
pub use workload::{Variant, Workload};
pub use yields::{Yield, YieldWatch};
