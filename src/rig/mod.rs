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

pub use context::DeviceContext;
pub use context::POLL_INTERVAL;
pub use context::RunState;
pub use device::Device;
pub use device::DeviceNames;
pub use device::DeviceSelector;
pub use device::Threads;
pub use device::set_niceness;
pub use once::run_once;
pub use pause::Scope;
pub use retry_timer::RetryTimer;
pub use select::DeviceRequest;
pub use select::Selection;
pub use sensors::Sensors;
pub use supervisor::MAX_POLL_GAP;
pub use supervisor::Rig;
pub use supervisor::TaskDevices;
pub use task::Ended;
pub use task::Fault;
pub use task::Task;
pub use task::Worker;
pub use task::check_task_name;
