//! Starts and stops the devices' threads, gives each device its task, and notices one that hangs.

use super::{
    Device, DeviceSelector, Selection, Task,
    device_shared::DeviceShared,
    device_thread, heat,
    scheduler::ScheduledTask,
    select::SelectedDevice,
    settings::{DeviceSettings, RigSettings},
    slowdown,
};
use crate::{
    status::{DeviceState, DeviceStatus, RigStatus, TaskState},
    util::background,
};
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

/// A longer gap between two polls means that the whole process was suspended, and not that a device hung.
pub const MAX_POLL_GAP: Duration = Duration::from_secs(1);

/// A task, and the devices that may work for it.
pub struct TaskDevices {
    pub task: Arc<dyn Task>,
    pub devices: Vec<DeviceSelector>,
}

pub struct Rig {
    pub status: Arc<RigStatus>,
    pub selection: Selection,
    settings: RigSettings,
    /// In the config's order, each with the names of its devices.
    pub(super) tasks: Vec<(Arc<ScheduledTask>, Vec<DeviceSelector>)>,
    threads: Vec<DeviceThread>,
    /// The global pause, which also covers devices and tasks that are added later.
    pub(super) is_paused: Arc<AtomicBool>,
    last_poll: Instant,
}

/// Dropping it tells the device's thread to stop.
struct DeviceThread {
    shared: Arc<DeviceShared>,
    handle: JoinHandle<()>,
}

impl Drop for DeviceThread {
    fn drop(&mut self) {
        self.shared.is_stopping.store(true, Relaxed);
    }
}

impl Rig {
    pub fn new() -> Self {
        Self {
            status: RigStatus::new(),
            selection: Selection::default(),
            settings: RigSettings::default(),
            tasks: Vec::new(),
            threads: Vec::new(),
            is_paused: Arc::default(),
            last_poll: Instant::now(),
        }
    }

    /// Devices and tasks that are unchanged go on working. `None` keeps the current selection.
    pub fn configure(
        &mut self,
        selection: Option<Selection>,
        settings: RigSettings,
        tasks: Vec<TaskDevices>,
    ) -> io::Result<()> {
        if let Some(selection) = selection {
            selection.report(&self.selection);
            self.selection = selection;
        }
        settings.report_unused(&self.selection);
        self.settings = settings;

        let before = mem::take(&mut self.tasks);
        let is_one_of_several = tasks.len() > 1;
        for TaskDevices { task, devices } in tasks {
            task.status().is_one_of_several.store(is_one_of_several, Relaxed);
            let kept = before.iter().find(|(old, _)| Arc::ptr_eq(old.status(), task.status()));
            self.tasks.push((kept.map_or_else(|| ScheduledTask::new(task), |(old, _)| old.clone()), devices));
        }
        *self.status.tasks.lock() = self.tasks.iter().map(|(task, _)| task.status().clone()).collect();
        self.start_devices()
    }

    /// Starts the devices that a later scan has found. A device that has vanished is kept, and fails by itself.
    pub fn add_devices(&mut self, found: Selection) -> io::Result<()> {
        if self.selection.add_new(found) { self.start_devices() } else { Ok(()) }
    }

    fn start_devices(&mut self) -> io::Result<()> {
        let mut before = mem::take(&mut self.threads);
        let mut statuses = Vec::new();
        for selected in &self.selection.devices {
            let settings = self.settings.of(selected);
            if !settings.is_enabled {
                statuses.push(in_state(selected.device.new_status(), DeviceState::Disabled, None));
                continue;
            }
            let kept = before.extract_if(.., |thread| thread.shared.device == selected.device).next();
            let thread = kept.map_or_else(|| self.start(selected.device.clone(), settings.clone(), &before), Ok)?;
            self.update_device(&thread.shared, selected, settings);
            statuses.push(thread.shared.status.clone());
            self.threads.push(thread);
        }
        let is_replaced =
            |old: &DeviceThread| self.threads.iter().any(|new| new.shared.status.id == old.shared.status.id);
        before.iter().filter(|old| !is_replaced(old)).for_each(|old| info!("stopping {}", old.shared.device));
        statuses.extend(self.selection.missing.iter().map(|(selector, why)| self.status_of_missing(*selector, why)));
        *self.status.devices.lock() = statuses;
        Ok(())
    }

    fn status_of_missing(&self, selector: DeviceSelector, why: &str) -> Arc<DeviceStatus> {
        let status = DeviceStatus::new(selector.to_string(), "not found".into(), None);
        match self.settings.enables(selector) {
            true => in_state(status, DeviceState::Missing, Some(why)),
            false => in_state(status, DeviceState::Disabled, None),
        }
    }

    fn start(&self, device: Device, settings: DeviceSettings, before: &[DeviceThread]) -> io::Result<DeviceThread> {
        info!("starting {device}");
        let shared = Arc::new(DeviceShared::new(device, settings, self.is_paused.clone()));
        // New settings make the CPU a new device, which must inherit the old one's pause.
        let mut replaced = before.iter().filter(|old| old.shared.status.id == shared.status.id);
        shared.has_own_pause.store(replaced.any(|old| old.shared.has_own_pause.load(Relaxed)), Relaxed);
        heat::watch(&shared)?;
        let for_thread = shared.clone();
        let handle = background::compiler_thread(&shared.device.id(), move || device_thread::run(&for_thread))?;
        Ok(DeviceThread { shared, handle })
    }

    fn update_device(&self, shared: &DeviceShared, selected: &SelectedDevice, settings: DeviceSettings) {
        if **shared.settings.lock() != settings {
            *shared.settings.lock() = settings.into();
        }
        let tasks = self.tasks.iter().filter(|(_, devices)| devices.iter().any(|&selector| selected.matches(selector)));
        shared.scheduler.lock().set_tasks(tasks.map(|(task, _)| task.clone()));
        reschedule(shared);
    }

    /// Detects hangs, reschedules and updates the tasks' states. Call it a few times a second. Returns whether any
    /// device is still healthy.
    pub fn supervise(&mut self) -> bool {
        let now = Instant::now();
        let gap = now - mem::replace(&mut self.last_poll, now);
        let was_suspended = gap > MAX_POLL_GAP;
        for shared in self.devices() {
            if was_suspended {
                shared.restart_clock();
            }
            heat::forget_stale_reading(shared);
            if let Some(waited) = shared.overdue() {
                report_hang(shared, waited);
            }
            slowdown::watch(shared, was_suspended);
            reschedule(shared);
        }
        self.status.add_to_history(gap);
        for (task, _) in &self.tasks {
            *task.status().state.lock() = self.state_of(task);
        }
        self.devices().any(|shared| shared.status.state().is_healthy())
    }

    fn state_of(&self, task: &Arc<ScheduledTask>) -> TaskState {
        let is_working_for_task = |shared: &DeviceShared| {
            let condition = shared.status.condition.lock();
            condition.state.is_busy() && condition.task.as_deref() == Some(task.name())
        };
        if task.is_finished.load(Relaxed) {
            TaskState::Finished
        } else if task.is_paused.load(Relaxed) || self.is_paused.load(Relaxed) {
            TaskState::Paused
        } else if self.devices().any(is_working_for_task) {
            TaskState::Working
        } else if self.devices().any(|shared| task.inner.has_work(&shared.device)) {
            TaskState::Queued
        } else {
            TaskState::Waiting
        }
    }

    pub(super) fn devices(&self) -> impl Iterator<Item = &DeviceShared> {
        self.threads.iter().map(|thread| &*thread.shared)
    }

    /// The devices that would work for the task of this name if it had work for them.
    pub fn devices_available_to(&self, name: &str) -> Vec<&Device> {
        let Some((task, _)) = self.tasks.iter().find(|(task, _)| task.name() == name) else {
            return Vec::new();
        };
        let usable = self.devices().filter(|shared| shared.status.state().is_healthy() && !shared.is_paused());
        usable.filter(|shared| shared.scheduler.lock().is_available_to(task)).map(|shared| &shared.device).collect()
    }

    pub fn hung_devices(&self) -> Vec<Arc<DeviceStatus>> {
        self.devices().filter(|shared| shared.is_hung()).map(|shared| shared.status.clone()).collect()
    }

    pub fn is_finished(&self) -> bool {
        self.tasks.iter().all(|(task, _)| task.is_finished.load(Relaxed))
    }

    /// Tells every worker to stop.
    pub fn stop(&self) {
        self.devices().for_each(|shared| shared.is_stopping.store(true, Relaxed));
    }

    /// Whether every worker that has something to save or to hand over has returned.
    pub fn has_stopped(&self) -> bool {
        self.threads.iter().all(|DeviceThread { shared, handle }| {
            handle.is_finished() || matches!(shared.status.state(), DeviceState::Hung | DeviceState::Starting)
        })
    }
}

fn report_hang(shared: &DeviceShared, waited: Duration) {
    let DeviceStatus { id, name, pci, .. } = &*shared.status;
    let reason = format!("it has not answered for {} s", waited.as_secs());
    if shared.status.set_state_because(DeviceState::Hung, Some(&reason)) != DeviceState::Hung {
        error!(event = "device_hung", device = id, name, pci, reason, "{} is hung: {reason}", shared.device);
    }
}

fn reschedule(shared: &DeviceShared) {
    let moved = shared.scheduler.lock().choose(&shared.device, Instant::now());
    if let Some([from, to]) = moved {
        let (device, task) = (&shared.status.id, to.name());
        info!(event = "device_moved", device, task, "{device} moves from the task {} to {task}", from.name());
    }
}

fn in_state(status: Arc<DeviceStatus>, state: DeviceState, problem: Option<&str>) -> Arc<DeviceStatus> {
    status.set_state_because(state, problem);
    status
}
