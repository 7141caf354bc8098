//! Pausing and resuming: the whole rig, one device or one task.

use super::{DeviceSelector, Rig, check_task_name};
use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};
use std::{
    fmt,
    sync::atomic::{AtomicBool, Ordering::Relaxed},
};
use tracing::info;

#[derive(Serialize, Deserialize)]
pub enum Scope {
    Everything,
    Device(DeviceSelector),
    Task(String),
}

impl fmt::Display for Scope {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Everything => f.write_str("everything"),
            Self::Device(selector) => write!(f, "the device {selector}"),
            Self::Task(name) => write!(f, "the task {name}"),
        }
    }
}

impl Rig {
    /// A paused task gives up its devices to the next one.
    pub fn set_paused(&self, scope: &Scope, is_paused: bool) -> Result<()> {
        // The pause flag of every device or task, each with whether the scope selects it.
        let flags: Vec<(&AtomicBool, bool)> = match scope {
            Scope::Everything => {
                let own = self.devices().map(|shared| &shared.has_own_pause);
                let own = own.chain(self.tasks.iter().map(|(task, _)| &task.is_paused));
                own.map(|flag| (flag, !is_paused)).chain([(&*self.is_paused, true)]).collect()
            }
            Scope::Device(selector) => {
                let is_named = |device| self.selection.names(*selector, device);
                let ids = Vec::from_iter(self.devices().map(|shared| shared.status.id.as_str()));
                ensure!(
                    self.devices().any(|shared| is_named(&shared.device)),
                    "the device {selector} is missing, has enabled = false or is in no task; use one of: {}",
                    ids.join(", ")
                );
                self.devices().map(|shared| (&shared.has_own_pause, is_named(&shared.device))).collect()
            }
            Scope::Task(name) => {
                check_task_name(name, &Vec::from_iter(self.tasks.iter().map(|(task, _)| task.name())))?;
                self.tasks.iter().map(|(task, _)| (&task.is_paused, task.name() == name)).collect()
            }
        };
        // Resuming one device or task ends the global pause, so the others need their own flags set.
        let leaves_others_paused = !is_paused && self.is_paused.load(Relaxed);
        for (flag, is_named) in flags {
            flag.store(if is_named { is_paused } else { flag.load(Relaxed) || leaves_others_paused }, Relaxed);
        }
        self.is_paused.fetch_and(is_paused, Relaxed);
        info!("{} {scope}, as asked", if is_paused { "pausing" } else { "resuming" });
        Ok(())
    }

    /// The pauses that are in force.
    pub fn pauses(&self) -> Vec<Scope> {
        let devices = self.devices().filter(|shared| shared.has_own_pause.load(Relaxed));
        let devices = devices
            .map(|shared| Scope::Device(shared.device.pci().map_or(shared.device.selector(), DeviceSelector::Pci)));
        let tasks = self.tasks.iter().filter(|(task, _)| task.is_paused.load(Relaxed));
        let tasks = tasks.map(|(task, _)| Scope::Task(task.name().into()));
        devices.chain(tasks).chain(self.is_paused.load(Relaxed).then_some(Scope::Everything)).collect()
    }
}
