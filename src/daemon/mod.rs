//! Wires pools, devices and monitors together, and runs them until told to stop.

mod reload;
mod report;
pub mod signals;
mod systemd;

use crate::{
    config::Config,
    log,
    mining::{MiningTasks, shares::Ledger},
    monitor::{Monitors, control::Command, snapshot::Observer},
    plumbing::errand::Errands,
    rig::{Rig, Selection, Staffing},
    status::RigStatus,
};
use anyhow::{Result, anyhow};
use reload::{Answer, Reloader, Update};
use signals::Request;
use std::{
    path::PathBuf,
    time::{Duration, Instant},
};
use tokio::{
    sync::{mpsc, oneshot},
    time::{MissedTickBehavior, interval, sleep},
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
    observer: Observer,
    rig: Rig,
    mining: MiningTasks,
    reloads: Option<mpsc::Sender<Answer>>,
}

pub async fn run(config: Config, Options { config_path, mine_for }: Options) -> Result<()> {
    log::configure(config.log.lines);
    info!("reaperd {}", env!("CARGO_PKG_VERSION"));
    // A driver may take minutes to load, and a signal ends the process meanwhile.
    let devices = reload::find_devices(&Errands::with_seats(1), Duration::MAX, config.device_request()).await?;

    let observer = Observer { rig: RigStatus::new(), ledger: Ledger::new() };
    let (commands, mut inbox) = mpsc::channel(QUEUED_COMMANDS);
    let (updates, mut updated) = mpsc::channel(1);
    let mut daemon = Daemon {
        mine_for,
        rig: Rig::new(observer.rig.clone()),
        mining: MiningTasks::new(observer.ledger.clone()),
        config,
        observer: observer.clone(),
        reloads: None,
    };
    daemon.rig.vet(Some(&devices), &daemon.config.rig)?;
    daemon.apply(None, Some(devices))?;
    if let Some(path) = config_path {
        daemon.reloads = Some(Reloader::start(path, &daemon.config, Monitors::new(observer, commands), updates).await);
    }
    systemd::ready();

    let (mut ticks, mut watchdog, mut last_status) = (interval(TICK), systemd::Watchdog::new(), Instant::now());
    ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
    let ending = loop {
        tokio::select! {
            () = daemon.mining.changed() => daemon.mining.steer(&daemon.rig),
            Some((command, answer)) = inbox.recv() => daemon.obey(command, answer),
            Some(Update { config, devices, applied }) = updated.recv() => {
                let _ = applied.send(daemon.replace_config(config, devices));
            }
            request = signals::next() => match request {
                Request::Reload => daemon.obey(Command::Reload, oneshot::channel().0),
                Request::Stop => break Ok(()),
            },
            _ = ticks.tick() => {
                daemon.mining.steer(&daemon.rig);
                if !daemon.rig.supervise() {
                    break Err(anyhow!("no working device is left"));
                }
                watchdog.feed();
                if last_status.elapsed() + TICK / 2 >= daemon.config.log.status_every {
                    last_status = Instant::now();
                    report::status(&daemon.observer);
                }
                if daemon.has_mined_enough() {
                    break Ok(());
                }
            }
        }
    };
    systemd::stopping();
    daemon.shut_down().await;
    ending
}

impl Daemon {
    fn replace_config(&mut self, config: Config, devices: Option<Selection>) -> Result<()> {
        self.rig.vet(devices.as_ref(), &config.rig)?;
        let before = std::mem::replace(&mut self.config, config);
        self.apply(Some(&before), devices)
    }

    /// Brings each part in line with the config, and leaves alone what is as in `before`.
    fn apply(&mut self, before: Option<&Config>, devices: Option<Selection>) -> Result<()> {
        let config = &self.config;
        log::configure(config.log.lines);
        if before.is_none_or(|before| before.log.share_log != config.log.share_log) {
            self.observer.ledger.set_share_log(config.log.share_log.clone());
        }
        let pools = Vec::from_iter(config.tasks.iter().map(|task| (task.name.as_str(), &task.pools[..])));
        let tasks = self.mining.configure(&pools, config.failover)?.into_iter().zip(&config.tasks);
        let staffing = tasks.map(|(task, wanted)| Staffing { task, devices: wanted.devices.clone() });
        Ok(self.rig.configure(devices, config.rig.clone(), staffing.collect())?)
    }

    /// An answer that is dropped tells the client that the daemon is busy.
    fn obey(&mut self, command: Command, answer: Answer) {
        match command {
            Command::Pause(scope) => drop(answer.send(self.rig.set_paused(&scope, true))),
            Command::Resume(scope) => drop(answer.send(self.rig.set_paused(&scope, false))),
            Command::Reload => drop(self.reloads.as_ref().map(|reloads| reloads.try_send(answer))),
        }
    }

    fn has_mined_enough(&self) -> bool {
        let has_mined = |span: Duration| self.observer.snapshot().speed.mining_seconds >= span.as_secs_f64();
        self.mine_for.is_some_and(has_mined) || self.rig.is_finished()
    }

    async fn shut_down(mut self) {
        self.rig.stop();
        self.settle(DRAIN_PATIENCE).await;
        self.mining.disconnect();
        self.settle(CLOSING_PATIENCE).await;
        report::summary(&self.observer);
        self.observer.ledger.flush_share_log();
        systemd::flush();
    }

    async fn settle(&self, patience: Duration) {
        let began = Instant::now();
        while !(self.rig.has_stopped() && self.mining.is_settled()) && began.elapsed() < patience {
            sleep(Duration::from_millis(5)).await;
        }
    }
}
