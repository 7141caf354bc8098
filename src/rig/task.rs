//! What a job must offer to run on the rig.

use super::{Device, DeviceContext};
use crate::{status::TaskStatus, util::text};
use anyhow::ensure;
use std::{sync::Arc, time::Duration};

pub trait Task: Send + Sync {
    fn status(&self) -> &Arc<TaskStatus>;
    /// Whether the task has work for this device. This is called ten times a second, and must not block.
    fn has_work(&self, device: &Device) -> bool;
    fn worker(self: Arc<Self>, device: &Device) -> Box<dyn Worker>;
}

/// Refuses a name that none of the tasks has, with the likely fix.
pub fn check_task_name(typed: &str, names: &[&str]) -> anyhow::Result<()> {
    let shown = text::printable(typed, 40);
    ensure!(names.contains(&typed), "no task is called \"{shown}\"; {}", text::suggestion(typed, names));
    Ok(())
}

/// A task's state on one device. While the device works for another task, the worker is suspended so that it can resume
/// at once. It is dropped if the other task needs its memory.
pub trait Worker {
    /// Works, or waits for work, until the context's run state is `Stop`. Saves its state before it returns.
    fn run(&mut self, ctx: &DeviceContext) -> Result<Ended, Fault>;
}

pub enum Ended {
    Stopped,
    /// The whole task is done, and its other devices are told to stop.
    Finished,
}

/// The cause of a fault, if a call into the driver was given up on a thread other than the device's own.
#[derive(Debug, thiserror::Error)]
#[error("the driver has not answered for {} s", .0.as_secs())]
pub struct DriverHang(pub Duration);

pub enum Fault {
    /// The device is not to be trusted with anything, and is quarantined.
    Device(anyhow::Error),
    /// The device cannot do this task. It goes on with its other tasks, if it has any.
    Unsuited(anyhow::Error),
}
