//! The slow half of a reload: reading the config, listing the devices and moving the listeners.
//!
//! It is a task of its own, so that a file or a driver that hangs holds up neither mining nor a stop.

use crate::{
    config::{Config, ConfigFile, MonitorSettings},
    monitor::{Monitors, control::Answer},
    platform::systemd,
    rig::{DeviceRequest, Selection},
    util::{background, blocking_pool::BlockingPool},
};
use anyhow::{Context, Result, anyhow, ensure};
use std::time::Duration;
use tokio::sync::{mpsc, oneshot};
use tracing::{error, info, warn};

const QUEUED_RELOADS: usize = 4;
/// For reading the config, and again for listing the devices, whose drivers are loaded already.
const TIMEOUT: Duration = Duration::from_secs(4);
/// Reloads go on working until this many are stuck for good.
const MAX_STUCK_RELOADS: usize = 64;

/// A config that is ready to be put in force.
pub struct Update {
    pub config: Config,
    /// `None` if they are to stay as they are.
    pub devices: Option<Selection>,
    /// Gets the changes.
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
    /// Starts the listeners of `config`. Each answer that is sent to the returned queue asks for a reload.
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
        background::spawn(async move {
            while let Some(answer) = waiting.recv().await {
                systemd::reloading();
                let result = reloader.reload().await;
                systemd::ready();
                let _ = answer.send(result);
            }
        });
        requests
    }

    /// Returns what has changed.
    async fn reload(&mut self) -> Result<Vec<String>> {
        let failed =
            |problem: &anyhow::Error| error!("the reload failed, and the old config stays in force: {problem:#}");
        let file = self
            .file
            .clone()
            .context("reaperd was started with -o, so there is no file to read again")
            .inspect_err(failed)?;
        let (monitor, changes) = self.apply(&file).await.inspect_err(failed)?;
        let problems = self.move_listeners(&monitor).await;
        let summary = if changes.is_empty() { "nothing changed".into() } else { changes.join("; ") };
        info!(event = "reload", "reloaded {}: {summary}", file.path.display());
        ensure!(problems.is_empty(), "the config is in force, except for this: {}", problems.join("; "));
        Ok(if changes.is_empty() { vec![summary] } else { changes })
    }

    async fn apply(&mut self, file: &ConfigFile) -> Result<(MonitorSettings, Vec<String>)> {
        let own_file = file.clone();
        let config = self
            .blocking
            .run(TIMEOUT, move || own_file.load())
            .await
            .with_context(|| format!("reading {} or a password_file that it names", file.path.display()))??;
        let devices = match config.device_request() == self.devices {
            true => None,
            false => Some(find_devices(&self.blocking, TIMEOUT, config.device_request()).await?),
        };
        let request = config.device_request();
        let monitor = config.monitor.clone();
        let (applied, result) = oneshot::channel();
        let _ = self.updates.send(Update { config, devices, applied }).await;
        let changes = result.await.map_err(|_| anyhow!("the daemon is stopping"))??;
        self.devices = request;
        Ok((monitor, changes))
    }

    /// Returns why any listener could not start, which is no reason not to mine.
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
