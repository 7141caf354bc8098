//! Pausing and resuming: the whole rig, one device or one task.

use super::{DeviceSelector, Rig};
use crate::plumbing::text;
use anyhow::{Result, ensure};
use std::{
    fmt,
    sync::atomic::{AtomicBool, Ordering::Relaxed},
};
use tracing::info;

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
    pub fn set_paused(&mut self, scope: &Scope, is_paused: bool) -> Result<()> {
        let devices = Vec::from_iter(self.running.iter().map(|running| &running.station));
        let device_flags = Vec::from_iter(devices.iter().map(|station| &station.is_paused));
        let task_flags = Vec::from_iter(self.duties.iter().map(|(duty, _)| &duty.is_paused));
        let set = |flags: &[&AtomicBool], value| flags.iter().for_each(|flag| flag.store(value, Relaxed));
        match scope {
            Scope::Everything => {
                set(&device_flags, is_paused);
                set(&task_flags, false);
            }
            Scope::Device(selector) => {
                let named = devices.iter().filter(|station| self.selection.names(*selector, &station.device));
                let named = Vec::from_iter(named.map(|station| &station.is_paused));
                let ids = Vec::from_iter(devices.iter().map(|station| station.status.id.as_str()));
                ensure!(!named.is_empty(), "the device {selector} is not at work here; use one of: {}", ids.join(", "));
                set(&named, is_paused);
            }
            Scope::Task(name) => {
                let names = Vec::from_iter(self.duties.iter().map(|(duty, _)| duty.name()));
                let index = names.iter().position(|known| known == name);
                let shown = text::printable(name, 40);
                ensure!(index.is_some(), "no task is called \"{shown}\"; {}", text::suggestion(name, &names));
                // With everything paused, to resume one task is to leave the others paused.
                if self.is_paused && !is_paused {
                    set(&task_flags, true);
                    set(&device_flags, false);
                }
                index.into_iter().for_each(|index| task_flags[index].store(is_paused, Relaxed));
            }
        }
        self.is_paused = is_paused && (self.is_paused || matches!(scope, Scope::Everything));
        info!("{} {scope}, as asked", if is_paused { "pausing" } else { "resuming" });
        Ok(())
    }

    pub fn has_any_pause(&self) -> bool {
        self.running.iter().any(|running| running.station.is_paused.load(Relaxed))
            || self.duties.iter().any(|(duty, _)| duty.is_paused.load(Relaxed))
    }
}
