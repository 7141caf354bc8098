//! Starts and stops the devices' threads, gives each device its task, and notices one that hangs.

use super::{
    Device, DeviceSelector, Selection, Task,
    device_shared::DeviceShared,
    device_thread, heat,
    scheduler::ScheduledTask,
    select::SelectedDevice,
    settings::{DeviceSettings, RigSettings},
};
use crate::{
    status::{DeviceState, DeviceStatus, RigStatus, TaskState},
    util::background,
};
use anyhow::{Result, ensure};
use std::{
    io, mem,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    thread::JoinHandle,
    time::{Duration, Instant},
};
use tracing::{error, info};

/// A longer gap between two looks at the devices means that the whole process stood still.
pub const MAX_POLL_GAP: Duration = Duration::from_secs(1);

/// A task, and the devices that may work for it.
pub struct TaskDevices {
    pub task: Arc<dyn Task>,
    pub devices: Vec<DeviceSelector>,
}

pub struct Rig {
    status: Arc<RigStatus>,
    pub(super) selection: Selection,
    settings: RigSettings,
    /// In the config's order, each with the names of its devices.
    pub(super) tasks: Vec<(Arc<ScheduledTask>, Vec<DeviceSelector>)>,
    pub(super) running: Vec<Running>,
    /// Everything is paused, and so is whatever is added.
    pub(super) is_paused: Arc<AtomicBool>,
    last_poll: Instant,
}

/// Dropping it tells the device's thread to stop.
pub(super) struct Running {
    pub shared: Arc<DeviceShared>,
    thread: JoinHandle<()>,
}

impl Running {
    fn close(&self) {
        self.shared.is_closed.store(true, Relaxed);
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.close();
    }
}

impl Rig {
    pub fn new(status: Arc<RigStatus>) -> Self {
        Self {
            status,
            selection: Selection::default(),
            settings: RigSettings::default(),
            tasks: Vec::new(),
            running: Vec::new(),
            is_paused: Arc::default(),
            last_poll: Instant::now(),
        }
    }

    /// Whether [`Self::configure`] would leave a device to work with.
    pub fn validate(&self, selection: Option<&Selection>, settings: &RigSettings) -> Result<()> {
        let mut devices = selection.unwrap_or(&self.selection).devices.iter();
        ensure!(
            devices.any(|selected| settings.of(selected).is_enabled),
            "every device that was found has enabled = false"
        );
        Ok(())
    }

    /// Devices and tasks that stay go on working. Without a selection, the one before stays.
    pub fn configure(
        &mut self,
        selection: Option<Selection>,
        settings: RigSettings,
        tasks: Vec<TaskDevices>,
    ) -> io::Result<()> {
        if let Some(selection) = selection {
            selection.report_missing(&self.selection);
            self.selection = selection;
        }
        settings.report_unused(&self.selection);
        self.settings = settings;

        let before = mem::take(&mut self.tasks);
        let is_one_of_several = tasks.len() > 1;
        for TaskDevices { task, devices } in tasks {
            task.status().is_one_of_several.store(is_one_of_several, Relaxed);
            let kept = before.iter().find(|(scheduled, _)| Arc::ptr_eq(scheduled.task.status(), task.status()));
            self.tasks
                .push((kept.map_or_else(|| ScheduledTask::new(task), |(scheduled, _)| scheduled.clone()), devices));
        }
        *self.status.tasks.lock() = self.tasks.iter().map(|(scheduled, _)| scheduled.task.status().clone()).collect();
        self.start_devices()
    }

    /// Puts the devices to work that a later look has found. One that is gone from it stays, to fail by itself.
    pub fn add_devices(&mut self, found: Selection) -> io::Result<()> {
        if self.selection.add_new(found) { self.start_devices() } else { Ok(()) }
    }

    fn start_devices(&mut self) -> io::Result<()> {
        let mut before = mem::take(&mut self.running);
        let mut shown = Vec::new();
        for selected in &self.selection.devices {
            let settings = self.settings.of(selected);
            if !settings.is_enabled {
                shown.push(in_state(selected.device.new_status(), DeviceState::Disabled));
                continue;
            }
            let kept = before.extract_if(.., |running| running.shared.device == selected.device).next();
            let running = kept.map_or_else(|| self.start(selected.device.clone(), settings.clone(), &before), Ok)?;
            self.update_device(&running.shared, selected, settings);
            shown.push(running.shared.status.clone());
            self.running.push(running);
        }
        let is_replaced = |old: &Running| self.running.iter().any(|new| new.shared.status.id == old.shared.status.id);
        before.iter().filter(|old| !is_replaced(old)).for_each(|old| info!("stopping {}", old.shared.device));
        shown.extend(self.selection.missing.iter().map(|&(selector, _)| self.status_of_missing(selector)));
        *self.status.devices.lock() = shown;
        Ok(())
    }

    fn status_of_missing(&self, selector: DeviceSelector) -> Arc<DeviceStatus> {
        let state = if self.settings.enables(selector) { DeviceState::Missing } else { DeviceState::Disabled };
        in_state(DeviceStatus::new(selector.to_string(), "not found".into(), None), state)
    }

    fn start(&self, device: Device, settings: DeviceSettings, before: &[Running]) -> io::Result<Running> {
        info!("starting {device}");
        let shared = Arc::new(DeviceShared::new(device, settings, self.is_paused.clone()));
        // New settings for the CPU make it a new device, which must not end its pause.
        let mut replaced = before.iter().filter(|old| old.shared.status.id == shared.status.id);
        shared.has_own_pause.store(replaced.any(|old| old.shared.has_own_pause.load(Relaxed)), Relaxed);
        heat::watch(&shared)?;
        let own = shared.clone();
        let thread = background::compiler_thread(&shared.device.id(), move || device_thread::run(&own))?;
        Ok(Running { shared, thread })
    }

    fn update_device(&self, shared: &DeviceShared, selected: &SelectedDevice, settings: DeviceSettings) {
        if **shared.settings.lock() != settings {
            *shared.settings.lock() = settings.into();
        }
        let own = self.tasks.iter().filter(|(_, devices)| devices.iter().any(|&selector| selected.matches(selector)));
        shared.scheduler.lock().set_tasks(own.map(|(scheduled, _)| scheduled.clone()));
        assign(shared);
    }

    /// Call it a few times a second. Returns whether any device is still sound.
    pub fn supervise(&mut self) -> bool {
        let was_suspended = mem::replace(&mut self.last_poll, Instant::now()).elapsed() > MAX_POLL_GAP;
        for Running { shared, .. } in &self.running {
            if was_suspended {
                shared.restart_clock();
            }
            if let Some(waited) = shared.overdue()
                && shared.status.set_state(DeviceState::Hung) != DeviceState::Hung
            {
                error!("{} is hung: it has not answered for {} s", shared.device, waited.as_secs());
            }
            assign(shared);
        }
        for (scheduled, _) in &self.tasks {
            *scheduled.task.status().state.lock() = self.state_of(scheduled);
        }
        self.running.iter().any(|running| running.shared.status.state().is_healthy())
    }

    fn state_of(&self, scheduled: &Arc<ScheduledTask>) -> TaskState {
        let works_for_it = |shared: &DeviceShared| {
            let condition = shared.status.condition.lock();
            condition.state.is_busy() && condition.task.as_deref() == Some(scheduled.name())
        };
        if scheduled.is_finished.load(Relaxed) {
            TaskState::Finished
        } else if scheduled.is_paused.load(Relaxed) || self.is_paused.load(Relaxed) {
            TaskState::Paused
        } else if self.shared_states().any(works_for_it) {
            TaskState::Working
        } else if self.shared_states().any(|shared| scheduled.task.has_work(&shared.device)) {
            TaskState::Queued
        } else {
            TaskState::Waiting
        }
    }

    fn shared_states(&self) -> impl Iterator<Item = &DeviceShared> {
        self.running.iter().map(|running| &*running.shared)
    }

    /// The devices that would work for the task of this name if it had work for them.
    pub fn devices_available_to(&self, task: &str) -> Vec<&Device> {
        let Some((scheduled, _)) = self.tasks.iter().find(|(scheduled, _)| scheduled.name() == task) else {
            return Vec::new();
        };
        let able = self.shared_states().filter(|shared| shared.status.state().is_healthy() && !shared.is_paused());
        able.filter(|shared| shared.scheduler.lock().is_available_to(scheduled)).map(|shared| &shared.device).collect()
    }

    pub fn is_finished(&self) -> bool {
        self.tasks.iter().all(|(scheduled, _)| scheduled.is_finished.load(Relaxed))
    }

    /// Orders every worker to stop.
    pub fn stop(&self) {
        self.running.iter().for_each(Running::close);
    }

    /// Whether every worker that has something to save or to hand over has returned.
    pub fn has_stopped(&self) -> bool {
        self.running.iter().all(|Running { shared, thread }| {
            thread.is_finished() || matches!(shared.status.state(), DeviceState::Hung | DeviceState::Starting)
        })
    }
}

fn assign(shared: &DeviceShared) {
    let moved = shared.scheduler.lock().choose(&shared.device, Instant::now());
    if let Some([from, to]) = moved {
        let (device, task) = (&shared.status.id, to.name());
        info!(event = "device_moved", device, task, "{device} moves from the task {} to {task}", from.name());
    }
}

fn in_state(status: Arc<DeviceStatus>, state: DeviceState) -> Arc<DeviceStatus> {
    status.set_state(state);
    status
}
