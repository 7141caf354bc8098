//! Restarts the daemon for a hung card, since only the end of a process frees a call that is stuck in a driver.
//!
//! The other cards must not lose by it. So the restarts for one card have growing gaps, and none is made unless a new
//! process would work.

use super::{
    Origin,
    event_hook::{self, EventHook},
    new_process::{self, Listed},
    restart_gaps::RestartGaps,
};
use crate::{
    config::{Config, ConfigFile},
    platform::process,
    rig::{RetryTimer, Rig},
    status::DeviceStatus,
    util::{background, blocking_pool::BlockingPool, text},
};
use anyhow::{Result, bail, ensure};
use futures_util::FutureExt;
use std::{sync::Arc, time::Duration};
use tokio::{sync::watch, task::JoinHandle, time::sleep};
use tracing::{error, warn};

/// A thread counts as stuck in the kernel if it is there at each of these samples.
const THREAD_SAMPLES: u32 = 20;
const SAMPLE_INTERVAL: Duration = Duration::from_millis(100);
const MAX_STUCK_CHECKS: usize = 4;

pub enum Healing {
    /// No card is hung, or no restart can be made for now.
    Idle,
    Checking,
    Restart,
}

pub struct Healer {
    pub gaps: RestartGaps,
    is_enabled: bool,
    checks: Checks,
    running_check: Option<JoinHandle<Result<()>>>,
    retry: RetryTimer,
}

#[derive(Clone)]
struct Checks {
    file: Option<ConfigFile>,
    config: watch::Receiver<Config>,
    hook: Arc<EventHook>,
    blocking: Arc<BlockingPool>,
}

/// The PCI address survives a change of the devices' numbers.
fn key_of(device: &DeviceStatus) -> &str {
    device.pci.as_ref().unwrap_or(&device.id)
}

impl Healer {
    pub fn new(origin: &Origin, config: watch::Receiver<Config>, hook: Arc<EventHook>, gaps: RestartGaps) -> Self {
        let checks =
            Checks { file: origin.file(), config, hook, blocking: BlockingPool::with_threads(MAX_STUCK_CHECKS).into() };
        let is_enabled = !matches!(origin, Origin::Demo);
        Self { gaps, is_enabled, checks, running_check: None, retry: RetryTimer::default() }
    }

    /// Call it a few times a second.
    pub fn poll(&mut self, rig: &Rig) -> Healing {
        let (hung, now) = (rig.hung_devices(), rig.status.history.lock().age);
        let mut plan = rig.status.restart_plan.lock();
        let wait = hung.iter().map(|device| self.gaps.note_hang(key_of(device), now)).min();
        let Some(wait) = wait.filter(|_| self.is_enabled) else {
            (*plan, self.running_check, self.retry) = Default::default();
            return Healing::Idle;
        };
        let names = Vec::from_iter(hung.iter().map(|device| device.id.as_str())).join(", ");
        if !wait.is_zero() {
            let wait = text::seconds(wait.as_secs_f64());
            let note = format!("{names} has hung again, so the next restart for it must wait for {wait}");
            if plan.replace(note.clone()).is_none() {
                warn!("{note}");
            }
            return Healing::Idle;
        }
        // A reload may have removed the obstacle.
        if self.checks.config.borrow_and_update().has_changed() {
            self.retry = RetryTimer::default();
        }
        if self.retry.is_waiting() {
            return Healing::Idle;
        }
        let start = || tokio::spawn(self.checks.clone().run(hung.clone(), rig.status.devices.lock().clone()));
        let Some(result) = self.running_check.get_or_insert_with(start).now_or_never() else {
            *plan = Some(format!("reaperd is about to restart itself for {names}"));
            return Healing::Checking;
        };
        self.running_check = None;
        if let Err(obstacle) = result.unwrap_or_else(|panic| Err(panic.into())) {
            let note = plan.insert(format!("reaperd cannot restart itself for {names}, because {obstacle:#}"));
            error!("{note}; it looks again in {} s", self.retry.fail().as_secs());
            return Healing::Idle;
        }
        hung.iter().for_each(|device| self.gaps.note_restart(key_of(device), now));
        warn!(event = "restart", "reaperd saves its work and restarts itself, to recover {names}");
        Healing::Restart
    }
}

impl Checks {
    /// Fails with the reason why a restart would do harm, or no good.
    async fn run(self, hung: Vec<Arc<DeviceStatus>>, all: Vec<Arc<DeviceStatus>>) -> Result<()> {
        check_threads().await?;
        let listed = new_process::list_devices(&self.blocking).await?;
        let is_listed =
            |device: &DeviceStatus| listed.iter().any(|Listed { id, pci, .. }| *id == device.id && *pci == device.pci);
        if let Some(lost) = all.iter().find(|device| device.state().is_healthy() && !is_listed(device)) {
            bail!("a new process would not find {}, which works now; reboot the machine", lost.id);
        }
        ensure!(hung.iter().any(|device| is_listed(device)), "a new process does not find it; reboot the machine");
        // The other cards work on meanwhile, whereas the restart would kill the program.
        background::wait_until(event_hook::TIME_LIMIT, || self.hook.is_idle()).await;
        let in_force = self.config.borrow().clone();
        new_process::check_config(self.file, &in_force, &self.blocking).await?;
        // The steps above may have taken minutes.
        check_threads().await
    }
}

async fn check_threads() -> Result<()> {
    let mut stuck = process::uninterruptible_threads();
    for _ in 0..THREAD_SAMPLES {
        if stuck.is_empty() {
            return Ok(());
        }
        sleep(SAMPLE_INTERVAL).await;
        stuck = &stuck & &process::uninterruptible_threads();
    }
    bail!("a thread is stuck inside the kernel, so the process could not end; reboot the machine")
}
