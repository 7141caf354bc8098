//! Wires pools, devices and monitors together, and runs them until told to stop.

mod report;
pub mod signals;
mod systemd;

use crate::{
    config::{Config, DeviceSettings},
    device::{self, Selection},
    log,
    miner::{Miner, Orders},
    monitor::{
        Monitors,
        control::{Command, Commands},
    },
    pool::PoolSet,
    status::Stats,
    work::Board,
};
use anyhow::{Context, Result, bail, ensure};
use signals::Request;
use std::{
    path::PathBuf,
    sync::Arc,
    thread,
    time::{Duration, Instant},
};
use tokio::{
    sync::{mpsc, oneshot},
    time::{MissedTickBehavior, interval, sleep, timeout},
};
use tracing::{error, info, warn};

const TICK: Duration = Duration::from_millis(100);
const QUEUED_COMMANDS: usize = 16;
/// At a reload the drivers are loaded already, so listing the devices is quick unless one hangs.
const RELOAD_PATIENCE: Duration = Duration::from_secs(5);
/// With the log's own flush, this keeps shutdown under three seconds.
const DRAIN_PATIENCE: Duration = Duration::from_millis(1800);

#[derive(Default)]
pub struct Options {
    /// Where the config came from, for reloads.
    pub config_path: Option<PathBuf>,
    /// Counted from the first hash.
    pub mine_for: Option<Duration>,
    pub has_monitors: bool,
}

struct Daemon {
    options: Options,
    config: Config,
    stats: Arc<Stats>,
    pools: PoolSet,
    miner: Miner,
    monitors: Monitors,
    commands: Commands,
}

pub async fn run(config: Config, options: Options) -> Result<()> {
    log::configure(config.log.lines);
    info!("reaperd {}", env!("CARGO_PKG_VERSION"));
    let devices = find_devices(&config.devices).await?;

    let (board, stats, (commands, mut inbox)) =
        (Arc::new(Board::default()), Stats::new(), mpsc::channel(QUEUED_COMMANDS));
    let (pools, miner) =
        (PoolSet::new(board.clone(), stats.clone(), config.failover), Miner::new(board, stats.clone())?);
    let mut daemon = Daemon { options, config, stats, pools, miner, monitors: Monitors::default(), commands };
    daemon.apply(None, Some(devices)).await?;
    systemd::ready();

    let (mut ticks, mut watchdog, mut last_status) = (interval(TICK), systemd::Watchdog::new(), Instant::now());
    ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
    let ending = loop {
        tokio::select! {
            () = daemon.pools.changed() => daemon.pools.steer(),
            Some((command, answer)) = inbox.recv() => drop(answer.send(daemon.obey(command).await)),
            request = signals::next() => match request {
                Request::Reload => drop(daemon.obey(Command::Reload).await),
                Request::Stop => break Ok(()),
            },
            _ = ticks.tick() => {
                daemon.pools.steer();
                if !daemon.miner.supervise() {
                    break Err(anyhow::anyhow!("no working device is left"));
                }
                watchdog.feed();
                if last_status.elapsed() + TICK / 2 >= daemon.config.log.status_every {
                    last_status = Instant::now();
                    report::status(&daemon.stats);
                }
                if daemon.has_mined_enough() {
                    break Ok(());
                }
            }
        }
    };
    daemon.shut_down().await;
    ending
}

/// On a thread of its own, because a driver may take long or hang.
async fn find_devices(settings: &DeviceSettings) -> Result<Selection> {
    let ((answer, answered), settings) = (oneshot::channel(), settings.clone());
    thread::Builder::new()
        .spawn(move || answer.send(device::select(&settings.selectors, settings.cpu_threads)).is_ok())?;
    answered.await.context("listing the devices failed")?
}

impl Daemon {
    /// Brings each part in line with the config, and leaves alone what is as in `before`. Returns why
    /// any listener could not start, which is no reason not to mine.
    async fn apply(&mut self, before: Option<&Config>, devices: Option<Selection>) -> Result<Vec<String>> {
        let config = &self.config;
        log::configure(config.log.lines);
        if before.is_none_or(|before| before.log.share_log != config.log.share_log) {
            self.stats.set_share_log(config.log.share_log.clone())?;
        }
        let mut problems = Vec::new();
        if self.options.has_monitors {
            for problem in self.monitors.configure(&config.monitor, &self.stats, &self.commands).await {
                warn!("{problem:#}; mining goes on");
                problems.push(format!("{problem:#}"));
            }
        }
        let algorithms = config.pools.iter().map(|pool| pool.algorithm).collect();
        self.miner.configure(devices, Orders { gpu: config.devices.gpu, algorithms })?;
        self.pools.configure(&config.pools, config.failover);
        Ok(problems)
    }

    async fn obey(&mut self, command: Command) -> Result<()> {
        match command {
            Command::Pause | Command::Resume => {
                let pauses = matches!(command, Command::Pause);
                info!("{}", if pauses { "pausing, as asked" } else { "resuming, as asked" });
                self.miner.set_paused(pauses);
                Ok(())
            }
            Command::Reload => {
                systemd::reloading();
                let result = self.reload().await;
                systemd::ready();
                let problems = result.inspect_err(|problem| {
                    error!("the reload failed, and the old config stays in force: {problem:#}")
                })?;
                ensure!(problems.is_empty(), "the config is in force, except for this: {}", problems.join("; "));
                Ok(())
            }
        }
    }

    async fn reload(&mut self) -> Result<Vec<String>> {
        let Some(path) = self.options.config_path.clone() else { bail!("the demo has no config file") };
        let config = Config::load(&path)?;
        let devices = match config.devices == self.config.devices {
            true => None,
            false => {
                Some(timeout(RELOAD_PATIENCE, find_devices(&config.devices)).await.context("listing the devices")??)
            }
        };
        let before = std::mem::replace(&mut self.config, config);
        self.apply(Some(&before), devices).await.inspect(|_| info!("reloaded {}", path.display()))
    }

    fn has_mined_enough(&self) -> bool {
        let has_mined =
            |span: Duration| self.stats.snapshot().devices.iter().any(|d| d.mining_seconds >= span.as_secs_f64());
        self.options.mine_for.is_some_and(has_mined)
    }

    async fn shut_down(self) {
        systemd::stopping();
        let Self { stats, pools, miner, .. } = self;
        miner.stop();
        let settled = async || {
            while !(miner.has_drained() && stats.is_settled()) {
                sleep(Duration::from_millis(5)).await;
            }
        };
        let _ = timeout(DRAIN_PATIENCE, settled()).await;
        // Closing the connections counts what is still unanswered as lost.
        drop(pools);
        let _ = timeout(2 * TICK, settled()).await;
        report::summary(&stats);
        stats.flush_share_log();
    }
}
