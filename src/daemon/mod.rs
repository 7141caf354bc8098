//! Wires pools, devices and monitors together, and runs them until told to stop.

mod reload;
mod report;
pub mod signals;
mod systemd;

use crate::{
    config::Config,
    log,
    mining::{
        pool::PoolSet,
        search::Selection,
        task::{Miner, Orders},
        work::Board,
    },
    monitor::{Monitors, control::Command},
    plumbing::errand::Errands,
    status::Stats,
};
use anyhow::{Result, anyhow};
use reload::{Answer, Reloader, Update};
use signals::Request;
use std::{
    path::PathBuf,
    sync::Arc,
    time::{Duration, Instant},
};
use tokio::{
    sync::{mpsc, oneshot},
    time::{MissedTickBehavior, interval, sleep, timeout},
};
use tracing::info;

const TICK: Duration = Duration::from_millis(100);
const QUEUED_COMMANDS: usize = 16;
/// For verdicts, and then for saving blocks. With the flushes of the logs, shutdown stays under three seconds.
const DRAIN_PATIENCE: Duration = Duration::from_millis(1600);
const CLOSING_PATIENCE: Duration = Duration::from_millis(500);

#[derive(Default)]
pub struct Options {
    /// Where the config came from. Without a file there are no reloads and no listeners.
    pub config_path: Option<PathBuf>,
    /// Counted from the first hash.
    pub mine_for: Option<Duration>,
}

struct Daemon {
    mine_for: Option<Duration>,
    config: Config,
    stats: Arc<Stats>,
    pools: PoolSet,
    miner: Miner,
    reloads: Option<mpsc::Sender<Answer>>,
}

pub async fn run(config: Config, Options { config_path, mine_for }: Options) -> Result<()> {
    log::configure(config.log.lines);
    info!("reaperd {}", env!("CARGO_PKG_VERSION"));
    // A driver may take minutes to load, and a signal ends the process meanwhile.
    let devices = reload::find_devices(&Errands::with_seats(1), Duration::MAX, &config.devices).await?;

    let (board, stats) = (Arc::new(Board::default()), Stats::new());
    let (commands, mut inbox) = mpsc::channel(QUEUED_COMMANDS);
    let (updates, mut updated) = mpsc::channel(1);
    let mut daemon = Daemon {
        mine_for,
        pools: PoolSet::new(board.clone(), stats.clone(), config.failover),
        miner: Miner::new(board, stats.clone())?,
        config,
        stats: stats.clone(),
        reloads: None,
    };
    daemon.apply(None, Some(devices))?;
    if let Some(path) = config_path {
        daemon.reloads = Some(Reloader::start(path, &daemon.config, Monitors::new(stats, commands), updates).await);
    }
    systemd::ready();

    let (mut ticks, mut watchdog, mut last_status) = (interval(TICK), systemd::Watchdog::new(), Instant::now());
    ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
    let ending = loop {
        tokio::select! {
            () = daemon.pools.changed() => daemon.pools.steer(),
            Some((command, answer)) = inbox.recv() => daemon.obey(command, answer),
            Some(Update { config, devices, applied }) = updated.recv() => {
                let before = std::mem::replace(&mut daemon.config, config);
                let _ = applied.send(daemon.apply(Some(&before), devices));
            }
            request = signals::next() => match request {
                Request::Reload => daemon.obey(Command::Reload, oneshot::channel().0),
                Request::Stop => break Ok(()),
            },
            _ = ticks.tick() => {
                daemon.pools.pass_over(daemon.miner.unmineable());
                daemon.pools.steer();
                if !daemon.miner.supervise() {
                    break Err(anyhow!("no working device is left"));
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

impl Daemon {
    /// Brings each part in line with the config, and leaves alone what is as in `before`.
    fn apply(&mut self, before: Option<&Config>, devices: Option<Selection>) -> Result<()> {
        let config = &self.config;
        log::configure(config.log.lines);
        if before.is_none_or(|before| before.log.share_log != config.log.share_log) {
            self.stats.set_share_log(config.log.share_log.clone());
        }
        let algorithms = config.pools.iter().map(|pool| pool.algorithm).collect();
        self.miner.configure(devices, Orders { gpu: config.devices.gpu.clone(), algorithms })?;
        self.pools.configure(&config.pools, config.failover);
        Ok(())
    }

    /// An answer that is dropped tells the client that the daemon is busy.
    fn obey(&mut self, command: Command, answer: Answer) {
        match command {
            Command::Pause | Command::Resume => {
                let pauses = matches!(command, Command::Pause);
                info!("{}", if pauses { "pausing, as asked" } else { "resuming, as asked" });
                self.miner.set_paused(pauses);
                let _ = answer.send(Ok(()));
            }
            Command::Reload => drop(self.reloads.as_ref().map(|reloads| reloads.try_send(answer))),
        }
    }

    fn has_mined_enough(&self) -> bool {
        let has_mined =
            |span: Duration| self.stats.snapshot().devices.iter().any(|d| d.mining_seconds >= span.as_secs_f64());
        self.mine_for.is_some_and(has_mined)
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
        let _ = timeout(CLOSING_PATIENCE, settled()).await;
        report::summary(&stats);
        stats.flush_share_log();
        systemd::flush();
    }
}
