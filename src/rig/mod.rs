//! The devices, and all that keeps them safe and busy. It knows no job.
//!
//! A job implements [`Task`]. The [`Rig`] gives each device a thread, on which a [`Worker`] of one task
//! runs at a time, and a [`DeviceContext`] through which that worker is timed, paced and told when to rest or leave.
//! The rig itself never waits for a device's thread, since a driver may hang.

mod context;
mod device;
mod device_shared;
mod device_thread;
mod heat;
pub mod in_use;
mod nvml;
mod once;
pub mod params;
mod pause;
mod retry_timer;
mod scheduler;
mod select;
mod sensors;
pub mod settings;
mod supervisor;
mod task;
#[cfg(test)]
mod tests;

pub use context::{DeviceContext, POLL_INTERVAL, RunState};
pub use device::{Device, DeviceNames, DeviceSelector, Threads, thread_pool};
pub use once::run_once;
pub use pause::Scope;
pub use retry_timer::RetryTimer;
pub use select::{DeviceRequest, Selection};
pub use sensors::Sensors;
pub use supervisor::{MAX_POLL_GAP, Rig, TaskDevices};
pub use task::{Ended, Fault, Task, Worker, check_task_name};
