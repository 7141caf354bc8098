//! Runs tasks on devices, without knowing what the tasks compute.
//!
//! `select` finds the devices, and `settings` holds their config. The [`Rig`] in `supervisor` starts a `device_thread`
//! for each, and shares its state with that thread through `device_shared`. A device's `scheduler` picks one [`Task`],
//! whose [`Worker`] runs on the thread and learns from its [`DeviceContext`] when to idle or stop. `heat` idles a hot
//! card, and `slowdown` names a slow one. The rig never waits for a device's thread, since a driver may hang.

mod context;
mod device;
mod device_shared;
mod device_thread;
mod heat;
pub mod heat_limits;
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
mod slowdown;
mod supervisor;
mod task;
#[cfg(test)]
mod tests;
mod wait_clock;

pub use context::{DeviceContext, POLL_INTERVAL, RunState};
pub use device::{Device, DeviceNames, DeviceSelector, Threads, thread_pool};
pub use once::run_once;
pub use pause::Scope;
pub use retry_timer::RetryTimer;
pub use select::{DeviceRequest, Selection};
pub use sensors::Sensors;
pub use slowdown::{ExpectedRate, describe_slowdown};
pub use supervisor::{MAX_POLL_GAP, Rig, TaskDevices};
pub use task::{DriverHang, Ended, Fault, Task, Worker, check_task_name};
pub use wait_clock::WaitClock;
