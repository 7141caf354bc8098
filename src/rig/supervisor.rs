//! Starts and stops the devices' threads, gives each device its task, and notices one that hangs.

use super::{
    Device, DeviceSelector, Selection, Task,
    device_shared::Station,
    device_thread, heat,
    scheduler::Duty,
    select::Chosen,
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
pub const STANDSTILL: Duration = Duration::from_secs(1);

/// A task, and the devices that may work for it.
pub struct Staffing {
    pub task: Arc<dyn Task>,
    pub devices: Vec<DeviceSelector>,
}

pub struct Rig {
    status: Arc<RigStatus>,
    pub(super) selection: Selection,
    settings: RigSettings,
    /// In the config's order, each with the names of its devices.
    pub(super) duties: Vec<(Arc<Duty>, Vec<DeviceSelector>)>,
    pub(super) running: Vec<Running>,
    /// Everything is paused, and so is whatever is added.
    pub(super) is_paused: Arc<AtomicBool>,
    last_look: Instant,
}

/// Dropping it tells the device's thread to stop.
pub(super) struct Running {
    pub station: Arc<Station>,
    thread: JoinHandle<()>,
}

impl Running {
    fn close(&self) {
        self.station.is_closed.store(true, Relaxed);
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
            duties: Vec::new(),
            running: Vec::new(),
            is_paused: Arc::default(),
            last_look: Instant::now(),
        }
    }

    /// Whether [`Self::configure`] would leave a device to work with.
    pub fn vet(&self, selection: Option<&Selection>, settings: &RigSettings) -> Result<()> {
        let mut devices = selection.unwrap_or(&self.selection).devices.iter();
        ensure!(
            devices.any(|chosen| settings.of(chosen).is_enabled),
            "every device that was found has enabled = false"
        );
        Ok(())
    }

    /// Devices and tasks that stay go on working. Without a selection, the one before stays.
    pub fn configure(
        &mut self,
        selection: Option<Selection>,
        settings: RigSettings,
        tasks: Vec<Staffing>,
    ) -> io::Result<()> {
        if let Some(selection) = selection {
            selection.report_missing(&self.selection);
            self.selection = selection;
        }
        settings.report_unused(&self.selection);
        self.settings = settings;

        let before = mem::take(&mut self.duties);
        let has_company = tasks.len() > 1;
        for Staffing { task, devices } in tasks {
            task.status().has_company.store(has_company, Relaxed);
            let kept = before.iter().find(|(duty, _)| Arc::ptr_eq(duty.task.status(), task.status()));
            self.duties.push((kept.map_or_else(|| Duty::new(task), |(duty, _)| duty.clone()), devices));
        }
        *self.status.tasks.lock() = self.duties.iter().map(|(duty, _)| duty.task.status().clone()).collect();
        self.staff()
    }

    /// Puts the devices to work that a later look has found. One that is gone from it stays, to fail by itself.
    pub fn add_devices(&mut self, found: Selection) -> io::Result<()> {
        if self.selection.absorb(found) { self.staff() } else { Ok(()) }
    }

    fn staff(&mut self) -> io::Result<()> {
        let mut before = mem::take(&mut self.running);
        let mut shown = Vec::new();
        for chosen in &self.selection.devices {
            let settings = self.settings.of(chosen);
            if !settings.is_enabled {
                shown.push(in_state(chosen.device.new_status(), DeviceState::Disabled));
                continue;
            }
            let kept = before.extract_if(.., |running| running.station.device == chosen.device).next();
            let running = kept.map_or_else(|| self.start(chosen.device.clone(), settings.clone(), &before), Ok)?;
            self.instruct(&running.station, chosen, settings);
            shown.push(running.station.status.clone());
            self.running.push(running);
        }
        let is_replaced = |old: &Running| self.running.iter().any(|new| new.station.status.id == old.station.status.id);
        before.iter().filter(|old| !is_replaced(old)).for_each(|old| info!("stopping {}", old.station.device));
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
        let station = Arc::new(Station::new(device, settings, self.is_paused.clone()));
        // New settings for the CPU make it a new device, which must not end its pause.
        let mut replaced = before.iter().filter(|old| old.station.status.id == station.status.id);
        station.has_own_pause.store(replaced.any(|old| old.station.has_own_pause.load(Relaxed)), Relaxed);
        heat::watch(&station)?;
        let own = station.clone();
        let thread = background::compiler_thread(&station.device.id(), move || device_thread::run(&own))?;
        Ok(Running { station, thread })
    }

    fn instruct(&self, station: &Station, chosen: &Chosen, settings: DeviceSettings) {
        if **station.settings.lock() != settings {
            *station.settings.lock() = settings.into();
        }
        let own = self.duties.iter().filter(|(_, devices)| devices.iter().any(|&selector| chosen.answers_to(selector)));
        station.roster.lock().set_duties(own.map(|(duty, _)| duty.clone()));
        assign(station);
    }

    /// Call it a few times a second. Returns whether any device is still sound.
    pub fn supervise(&mut self) -> bool {
        let stood_still = mem::replace(&mut self.last_look, Instant::now()).elapsed() > STANDSTILL;
        for Running { station, .. } in &self.running {
            if stood_still {
                station.restart_clock();
            }
            if let Some(waited) = station.overdue()
                && station.status.set_state(DeviceState::Hung) != DeviceState::Hung
            {
                error!("{} is hung: it has not answered for {} s", station.device, waited.as_secs());
            }
            assign(station);
        }
        for (duty, _) in &self.duties {
            *duty.task.status().state.lock() = self.state_of(duty);
        }
        self.running.iter().any(|running| running.station.status.state().is_sound())
    }

    fn state_of(&self, duty: &Arc<Duty>) -> TaskState {
        let works_for_it = |station: &Station| {
            let condition = station.status.condition.lock();
            condition.state == DeviceState::Working && condition.task.as_deref() == Some(duty.name())
        };
        if duty.is_finished.load(Relaxed) {
            TaskState::Finished
        } else if duty.is_paused.load(Relaxed) || self.is_paused.load(Relaxed) {
            TaskState::Paused
        } else if self.stations().any(works_for_it) {
            TaskState::Working
        } else if self.stations().any(|station| duty.task.has_work(&station.device)) {
            TaskState::Queued
        } else {
            TaskState::Waiting
        }
    }

    fn stations(&self) -> impl Iterator<Item = &Station> {
        self.running.iter().map(|running| &*running.station)
    }

    /// The devices that would work for the task of this name if it had work for them.
    pub fn devices_free_for(&self, task: &str) -> Vec<&Device> {
        let Some((duty, _)) = self.duties.iter().find(|(duty, _)| duty.name() == task) else { return Vec::new() };
        let able = self.stations().filter(|station| station.status.state().is_sound() && !station.is_paused());
        able.filter(|station| station.roster.lock().is_free_for(duty)).map(|station| &station.device).collect()
    }

    pub fn is_finished(&self) -> bool {
        self.duties.iter().all(|(duty, _)| duty.is_finished.load(Relaxed))
    }

    /// Orders every worker to stop.
    pub fn stop(&self) {
        self.running.iter().for_each(Running::close);
    }

    /// Whether every worker that has something to save or to hand over has returned.
    pub fn has_stopped(&self) -> bool {
        self.running.iter().all(|Running { station, thread }| {
            thread.is_finished() || matches!(station.status.state(), DeviceState::Hung | DeviceState::Starting)
        })
    }
}

fn assign(station: &Station) {
    let moved = station.roster.lock().choose(&station.device, Instant::now());
    if let Some([from, to]) = moved {
        let (device, task) = (&station.status.id, to.name());
        info!(event = "device_moved", device, task, "{device} moves from the task {} to {task}", from.name());
    }
}

fn in_state(status: Arc<DeviceStatus>, state: DeviceState) -> Arc<DeviceStatus> {
    status.set_state(state);
    status
}
