//! Keeps the devices scanning, and checks everything that they report.

mod auditor;
mod engine;
mod verifier;
mod worker;
mod workshop;

pub use crate::rig::{sensors::Sensors, station::Orders};

use super::{
    pow::Algorithm,
    search::{Device, Selection},
    work::Board,
};
use crate::{
    rig::{sensors, station::Control},
    status::{DeviceState, DeviceStats, Stats},
};
use engine::Post;
use std::{
    collections::BTreeSet,
    io,
    sync::{Arc, atomic::Ordering::Relaxed},
    thread,
    thread::JoinHandle,
    time::{Duration, Instant},
};
use tracing::{error, info};
use verifier::Verifier;

/// A longer gap between two looks at the devices means that the whole process stood still.
const STANDSTILL: Duration = Duration::from_secs(1);

pub struct Miner {
    board: Arc<Board>,
    stats: Arc<Stats>,
    verifier: Verifier,
    running: Vec<Running>,
    is_paused: bool,
    last_look: Instant,
}

/// Dropping it tells the device's thread to stop. Nothing ever waits for one, since it may hang.
struct Running {
    control: Arc<Control>,
    thread: JoinHandle<()>,
}

impl Drop for Running {
    fn drop(&mut self) {
        self.control.stop.store(true, Relaxed);
    }
}

impl Miner {
    pub fn new(board: Arc<Board>, stats: Arc<Stats>) -> io::Result<Self> {
        Ok(Self {
            verifier: Verifier::start(stats.clone())?,
            board,
            stats,
            running: Vec::new(),
            is_paused: false,
            last_look: Instant::now(),
        })
    }

    /// Devices that stay go on mining. Without a selection, all do.
    pub fn configure(&mut self, selection: Option<Selection>, orders: Orders) -> io::Result<()> {
        self.running.iter().for_each(|running| running.control.give(orders.clone()));
        let Some(Selection { devices, missing }) = selection else { return Ok(()) };
        self.running.retain(|running| {
            let stays = devices.iter().any(|device| running.control.drives(device));
            if !stays {
                info!("stopping {}", running.control.device);
            }
            stays
        });
        for device in devices {
            if !self.running.iter().any(|running| running.control.drives(&device)) {
                self.start(device, orders.clone())?;
            }
        }
        let missing = missing.iter().map(|selector| DeviceStats::missing(selector.to_string()));
        *self.stats.devices.lock() =
            self.running.iter().map(|running| running.control.stats.clone()).chain(missing).collect();
        Ok(())
    }

    fn start(&mut self, device: Device, orders: Orders) -> io::Result<()> {
        info!("starting {device}");
        let stats = DeviceStats::new(device.id(), device.name(), device.pci().map(|pci| pci.to_string()));
        let control = Arc::new(Control::new(device, stats, orders));
        control.pause.store(self.is_paused, Relaxed);
        sensors::watch(&control)?;
        let post = Post {
            control: control.clone(),
            board: self.board.clone(),
            stats: self.stats.clone(),
            verifier: self.verifier.clone(),
        };
        let thread = thread::Builder::new().name(control.device.id()).spawn(move || worker::run(&post))?;
        self.running.push(Running { control, thread });
        Ok(())
    }

    pub fn set_paused(&mut self, is_paused: bool) {
        self.is_paused = is_paused;
        self.running.iter().for_each(|running| running.control.pause.store(is_paused, Relaxed));
    }

    /// Notices hung devices. Returns whether any device still works.
    pub fn supervise(&mut self) -> bool {
        let stood_still = std::mem::replace(&mut self.last_look, Instant::now()).elapsed() > STANDSTILL;
        for Running { control, .. } in &self.running {
            if stood_still {
                control.restart_clock();
            }
            if let Some(waited) = control.overdue()
                && control.stats.set_state(DeviceState::Hung) != DeviceState::Hung
            {
                error!("{} is hung: it has not answered for {} s", control.device, waited.as_secs());
            }
        }
        self.running.iter().any(|running| running.control.stats.state().is_working())
    }

    /// The algorithms that no working device can mine for now.
    pub fn unmineable(&self) -> BTreeSet<Algorithm> {
        let working = self.running.iter().filter(|running| running.control.stats.state().is_working());
        let unsuited = working.map(|running| running.control.unsuited.lock().clone());
        unsuited.reduce(|common, own| &common & &own).unwrap_or_default()
    }

    /// The devices finish the launches that they have, and take no more.
    pub fn stop(&self) {
        self.running.iter().for_each(|running| running.control.stop.store(true, Relaxed));
    }

    /// Whether every find so far has left the devices and the verifier.
    pub fn has_drained(&self) -> bool {
        let is_done = |Running { control, thread }: &Running| {
            thread.is_finished() || matches!(control.stats.state(), DeviceState::Hung | DeviceState::Starting)
        };
        self.running.iter().all(is_done) && self.verifier.is_idle()
    }
}
