//! The slow half of a reload: reading the config, listing the devices and moving the listeners.
//!
//! This runs in its own async task, so that a file or a driver that hangs delays neither mining nor a stop.

use crate::{
    config::{Config, ConfigFile, MonitorSettings},
    monitor::{Monitors, control::Answer},
    platform::systemd::{self, NotifyState},
    rig::{DeviceRequest, Selection},
    util::blocking_pool::BlockingPool,
};
use anyhow::{Context, Result, anyhow, ensure};
use std::{path::PathBuf, time::Duration};
use tokio::sync::{mpsc, oneshot};
use tracing::{error, info, warn};

const QUEUED_RELOADS: usize = 4;
/// For reading the config, and again for listing the devices, whose drivers are loaded already.
const TIMEOUT: Duration = Duration::from_secs(4);
/// Reloads go on working until this many blocking calls have hung.
const MAX_STUCK_RELOADS: usize = 64;

/// A config that is ready to be put in force.
pub struct Update {
    pub config: Config,
    /// `None` if the devices stay as they are.
    pub devices: Option<Selection>,
    /// Receives the list of changes once the config is applied.
    pub applied: Answer,
}

pub struct Reloader {
    /// `None` if the config came from the command line.
    file: Option<ConfigFile>,
    devices: DeviceRequest,
    monitors: Monitors,
    blocking: BlockingPool,
    updates: mpsc::Sender<Update>,
}

impl Reloader {
    /// Starts the listeners of `config`. To ask for a reload, send an [`Answer`] to the returned queue.
    pub async fn start(
        file: Option<ConfigFile>,
        config: &Config,
        monitors: Monitors,
        updates: mpsc::Sender<Update>,
    ) -> mpsc::Sender<Answer> {
        let blocking = BlockingPool::with_threads(MAX_STUCK_RELOADS);
        let mut reloader = Self { file, devices: config.device_request(), monitors, blocking, updates };
        reloader.move_listeners(&config.monitor).await;
        let (requests, mut waiting) = mpsc::channel::<Answer>(QUEUED_RELOADS);
        tokio::spawn(async move {
            while let Some(answer) = waiting.recv().await {
                systemd::notify(NotifyState::Reloading);
                let result = reloader.reload().await;
                systemd::notify(NotifyState::Ready);
                let _ = answer.send(result);
            }
        });
        requests
    }

    /// Returns what has changed.
    async fn reload(&mut self) -> Result<Vec<String>> {
        let applied = self.apply().await;
        let (path, monitor, changes) = applied
            .inspect_err(|problem| error!("the reload failed, and the old config stays in force: {problem:#}"))?;
        let problems = self.move_listeners(&monitor).await;
        let summary = if changes.is_empty() { "nothing changed".into() } else { changes.join("; ") };
        info!(event = "reload", "reloaded {}: {summary}", path.display());
        ensure!(problems.is_empty(), "the config is in force, except for this: {}", problems.join("; "));
        Ok(if changes.is_empty() { vec![summary] } else { changes })
    }

    /// Returns the file's path, its listeners and what has changed.
    async fn apply(&mut self) -> Result<(PathBuf, MonitorSettings, Vec<String>)> {
        let file = self.file.clone().context("reaperd was started with -o, so there is no file to read again")?;
        let path = file.path.clone();
        let loaded = self.blocking.run(TIMEOUT, move || file.load()).await;
        let config =
            loaded.with_context(|| format!("reading {} or a password_file that it names", path.display()))??;
        let (request, monitor) = (config.device_request(), config.monitor.clone());
        let devices = match request == self.devices {
            true => None,
            false => Some(find_devices(&self.blocking, TIMEOUT, request.clone()).await?),
        };
        let (applied, result) = oneshot::channel();
        let _ = self.updates.send(Update { config, devices, applied }).await;
        let changes = result.await.map_err(|_| anyhow!("the daemon is stopping"))??;
        self.devices = request;
        Ok((path, monitor, changes))
    }

    /// Returns the errors of listeners that could not start. They do not stop the daemon.
    async fn move_listeners(&mut self, settings: &MonitorSettings) -> Vec<String> {
        let problems = Vec::from_iter(self.monitors.configure(settings).await.iter().map(|error| format!("{error:#}")));
        problems.iter().for_each(|problem| warn!("{problem}; mining goes on"));
        problems
    }
}

pub async fn find_devices(blocking: &BlockingPool, time_limit: Duration, request: DeviceRequest) -> Result<Selection> {
    let listing = blocking.run(time_limit, move || request.select());
    listing.await.context("listing the devices")?
}
