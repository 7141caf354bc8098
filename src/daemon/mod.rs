//! The daemon: one event loop that owns the rig and the tasks, and runs them until they end or a signal comes.
//!
//! Whatever may block runs in an async task of its own and sends its result to the loop: `reload` reads the config, and
//! `hotplug` polls for new cards. `gimps_tasks` starts and stops the GIMPS tasks, `limits` ends a run, `report`
//! writes the status lines, and `event_hook` runs the owner's program. `hotplug` and `healer` may restart the process,
//! after they have asked `new_process` whether that would work. A `handover` carries its state across.

mod event_hook;
mod gimps_tasks;
mod handover;
mod healer;
mod hotplug;
mod limits;
mod new_process;
mod reload;
mod report;
mod restart_gaps;

pub use limits::Limits;

use crate::{
    config::{Config, ConfigFile, Work, changes},
    log,
    mining::{MiningTasks, shares::Ledger},
    monitor::{
        Monitors,
        control::{Answer, ControlCommand},
        snapshot::Observer,
    },
    platform::{
        signals::{self, Request},
        systemd::{self, NotifyState},
    },
    rig::{Rig, Selection, TaskDevices},
    status::DeviceState,
    util::{background, blocking_pool::BlockingPool, unix_seconds},
};
use anyhow::{Context, Result, anyhow};
use event_hook::EventHook;
use gimps_tasks::GimpsTasks;
use handover::Handover;
use healer::{Healer, Healing};
use hotplug::HotplugEvent;
use reload::{Reloader, Update};
use std::{
    mem,
    sync::Arc,
    time::{Duration, Instant},
};
use tokio::{
    sync::{mpsc, oneshot, watch},
    time::{MissedTickBehavior, interval},
};
use tracing::info;

const TICK: Duration = Duration::from_millis(100);
const QUEUED_COMMANDS: usize = 16;
/// The waits for the pools' verdicts, and then for saving blocks. With the log flushes, shutdown takes under 3 s.
const DRAIN_TIMEOUT: Duration = Duration::from_millis(1600);
const CLOSING_TIMEOUT: Duration = Duration::from_millis(500);
/// The further wait for verdicts and checkpoints before a restart, which has no deadline as a stop has.
const RESTART_DRAIN_TIMEOUT: Duration = Duration::from_secs(5);
/// The further wait for a program of `on_event`, if one is running at a stop or a restart.
const HOOK_TIMEOUT: Duration = Duration::from_secs(1);

/// Where the config came from.
pub enum Origin {
    File(ConfigFile),
    /// The command line, so there is nothing to reload.
    Flags,
    /// The demo, which starts no listeners, so that it never takes a real daemon's socket, and never restarts.
    Demo,
}

impl Origin {
    fn file(&self) -> Option<ConfigFile> {
        if let Self::File(file) = self { Some(file.clone()) } else { None }
    }
}

enum Exit {
    /// A signal or `reaperd stop` asks for it.
    Stopped,
    /// The run has reached its limit.
    Done,
    Failed(anyhow::Error),
    Restart,
}

struct Daemon {
    config: Config,
    limits: Limits,
    observer: Observer,
    rig: Rig,
    mining: MiningTasks,
    gimps: GimpsTasks,
    hook: Arc<EventHook>,
    /// A copy of `config` for what runs beside the loop.
    shared_config: watch::Sender<Config>,
    healer: Healer,
    restarted_for: usize,
    reloads: Option<mpsc::Sender<Answer>>,
    last_status: Instant,
    last_notified: Instant,
}

pub async fn run(config: Config, origin: Origin, limits: Limits) -> Result<()> {
    log::configure(config.log.lines);
    log::set_file(config.log.file.clone());
    info!("reaperd {}", env!("CARGO_PKG_VERSION"));
    let handover = Handover::take();
    // A driver may take minutes to load, and a signal ends the process meanwhile.
    let devices = reload::find_devices(&BlockingPool::with_threads(1), Duration::MAX, config.device_request()).await?;
    // From here on a task may hold a lock that other programs wait for, so a signal must not exit at once.
    signals::defer_stops();
    let handover = handover.map_or_else(|| Handover { limits, ..Handover::default() }, Handover::after_downtime);
    let mut daemon = Daemon::start(config, &origin, devices, handover)?;

    let (commands, mut command_queue) = mpsc::channel(QUEUED_COMMANDS);
    let (updates, mut updated) = mpsc::channel(1);
    let (events, mut hotplug_events) = mpsc::channel(1);
    if !matches!(origin, Origin::Demo) {
        let configs = daemon.shared_config.subscribe();
        tokio::spawn(hotplug::watch_for_cards(origin.file(), configs, daemon.restarted_for, events));
        let monitors = Monitors::new(daemon.observer.clone(), commands);
        daemon.reloads = Some(Reloader::start(origin.file(), &daemon.config, monitors, updates).await);
    }
    systemd::notify(NotifyState::Ready);

    let mut watchdog = systemd::Watchdog::new();
    if daemon.rig.status.history.lock().restarts > 0 {
        watchdog.restore();
    }
    let mut ticks = interval(TICK);
    ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
    let exit = loop {
        let mut exit = None;
        tokio::select! {
            () = daemon.mining.changed() => daemon.mining.update_pools(&daemon.rig),
            Some((command, answer)) = command_queue.recv() => daemon.execute(command, answer),
            Some(Update { config, devices, applied }) = updated.recv() => drop(applied.send(daemon.reconfigure(config, devices))),
            Some(event) = hotplug_events.recv() => exit = daemon.handle_hotplug(event),
            request = signals::next() => match request {
                Request::Reload => daemon.execute(ControlCommand::Reload, oneshot::channel().0),
                Request::Stop => exit = Some(Exit::Stopped),
            },
            _ = ticks.tick() => {
                watchdog.feed();
                exit = daemon.tick();
            }
        }
        if let Some(exit) = exit {
            break exit;
        }
    };
    if matches!(exit, Exit::Restart) {
        watchdog.extend();
    }
    daemon.shut_down(&exit).await;
    match exit {
        Exit::Failed(error) => Err(error),
        Exit::Restart if !daemon.limits.are_reached(&daemon.observer) => {
            log::flush();
            daemon.handover().restart().context("cannot restart")
        }
        _ => Ok(()),
    }
}

impl Daemon {
    fn start(config: Config, origin: &Origin, devices: Selection, handover: Handover) -> Result<Self> {
        let Handover { history, limits, commands, gaps, restarted_for, .. } = handover;
        let rig = Rig::new();
        *rig.status.history.lock() = history;
        let (shared_config, hook) = (watch::Sender::new(config.clone()), EventHook::start()?);
        let observer = Observer { rig: rig.status.clone(), ledger: Ledger::new(limits.quota) };
        let mut daemon = Self {
            healer: Healer::new(origin, shared_config.subscribe(), hook.clone(), gaps),
            restarted_for,
            config,
            limits,
            rig,
            mining: MiningTasks::new(observer.ledger.clone()),
            gimps: GimpsTasks::default(),
            hook,
            observer,
            shared_config,
            reloads: None,
            last_status: Instant::now(),
            last_notified: Instant::now(),
        };
        daemon.config.rig.check_any_enabled(&devices)?;
        daemon.observer.ledger.set_share_log(daemon.config.log.share_log.clone());
        daemon.apply(Some(devices))?;
        commands.into_iter().for_each(|command| daemon.execute(command, oneshot::channel().0));
        Ok(daemon)
    }

    /// Returns what has changed.
    fn reconfigure(&mut self, config: Config, devices: Option<Selection>) -> Result<Vec<String>> {
        config.rig.check_any_enabled(devices.as_ref().unwrap_or(&self.rig.selection))?;
        let before = mem::replace(&mut self.config, config);
        log::configure(self.config.log.lines);
        if before.log.file != self.config.log.file {
            log::set_file(self.config.log.file.clone());
        }
        if before.log.share_log != self.config.log.share_log {
            self.observer.ledger.set_share_log(self.config.log.share_log.clone());
        }
        let switched = self.mining.switched();
        self.apply(devices)?;
        let ended = switched.into_iter().filter(|task| !self.mining.switched().contains(task));
        let ended = ended.map(|(task, _)| format!("the switch in {task} has ended, because its pools changed"));
        Ok(changes::between(&before, &self.config).into_iter().chain(ended).collect())
    }

    /// Brings tasks and devices in line with the config. What is unchanged goes on undisturbed.
    fn apply(&mut self, devices: Option<Selection>) -> Result<()> {
        let config = &self.config;
        self.hook.configure(config.monitor.on_event.clone());
        self.shared_config.send_replace(config.clone());
        let (mut pools, mut folders) = (Vec::new(), Vec::new());
        for task in &config.tasks {
            match &task.work {
                Work::Mine(own) => pools.push((task.name.as_str(), &own[..])),
                Work::Gimps(work) => folders.push((task.name.as_str(), work)),
            }
        }
        let tasks = [self.mining.configure(&pools, config.failover)?, self.gimps.configure(&folders)?].concat();
        let task_devices = config.tasks.iter().filter_map(|wanted| {
            let task = tasks.iter().find(|task| task.status().name == wanted.name)?;
            Some(TaskDevices { task: task.clone(), devices: wanted.devices.clone() })
        });
        self.rig.configure(devices, config.rig.clone(), task_devices.collect())?;
        self.mining.update_pools(&self.rig);
        Ok(())
    }

    fn tick(&mut self) -> Option<Exit> {
        self.mining.update_pools(&self.rig);
        let has_a_device = self.rig.supervise();
        match self.healer.poll(&self.rig) {
            Healing::Restart => return Some(Exit::Restart),
            Healing::Idle if !has_a_device => return Some(Exit::Failed(anyhow!("no working device is left"))),
            _ => {}
        }
        if self.limits.are_reached(&self.observer) || self.rig.is_finished() {
            info!("the run has reached its limit");
            return Some(Exit::Done);
        }
        let gap = self.config.log.status_every.unwrap_or_else(|| self.default_status_gap());
        if self.last_status.elapsed() + TICK / 2 >= gap {
            (self.last_status, self.last_notified) = (Instant::now(), Instant::now());
            report::status(&self.observer);
        } else if self.last_notified.elapsed() >= log::MIN_REPORT_GAP {
            self.last_notified = Instant::now();
            report::tell_systemd(&self.observer.snapshot());
        }
        None
    }

    fn default_status_gap(&self) -> Duration {
        let has_gimps_work = self.config.tasks.iter().any(|task| task.gimps_work().is_some());
        let is_mining = self.rig.status.devices.lock().iter().any(|device| device.state() == DeviceState::Mining);
        match has_gimps_work && !is_mining {
            true => log::report_gap_after(self.rig.status.started.elapsed()),
            false => log::MIN_REPORT_GAP,
        }
    }

    /// Dropping `answer` tells the client that the daemon is busy.
    fn execute(&mut self, command: ControlCommand, answer: Answer) {
        let result = match command {
            ControlCommand::Pause(scope) => self.rig.set_paused(&scope, true).map(|()| Vec::new()),
            ControlCommand::Resume(scope) => self.rig.set_paused(&scope, false).map(|()| Vec::new()),
            ControlCommand::Switch { task, pool } => self.mining.switch(task.as_deref(), &pool).map(|pool| {
                vec![format!("{pool} comes first until its task's pools are changed; mining moves once it has work")]
            }),
            ControlCommand::Reload => return drop(self.reloads.as_ref().map(|reloads| reloads.try_send(answer))),
        };
        let _ = answer.send(result);
    }

    fn handle_hotplug(&mut self, event: HotplugEvent) -> Option<Exit> {
        match event {
            // A reload has changed the request since.
            HotplugEvent::Discovered(request, _) if request != self.config.device_request() => None,
            HotplugEvent::Discovered(_, found) => {
                self.rig.add_devices(found).err().map(|error| Exit::Failed(error.into()))
            }
            HotplugEvent::NeedsRestart(cards) => {
                self.restarted_for = cards;
                Some(Exit::Restart)
            }
        }
    }

    fn handover(&self) -> Handover {
        let switch =
            |(task, pool): (String, usize)| ControlCommand::Switch { task: Some(task), pool: pool.to_string() };
        let pauses = self.rig.pauses().into_iter().map(ControlCommand::Pause);
        let limits = self.limits.remaining(&self.observer);
        self.rig.status.add_to_history(Duration::ZERO);
        Handover {
            made_at: unix_seconds(),
            history: self.rig.status.history.lock().clone(),
            limits,
            commands: pauses.chain(self.mining.switched().into_iter().map(switch)).collect(),
            gaps: self.healer.gaps.clone(),
            restarted_for: self.restarted_for,
        }
    }

    async fn shut_down(&mut self, exit: &Exit) {
        let hook_timeout = match exit {
            // Its last event may be the reason for the exit. systemd is not told yet, or it would cut the wait short.
            Exit::Done | Exit::Failed(_) => event_hook::TIME_LIMIT,
            Exit::Stopped | Exit::Restart => {
                systemd::notify(if matches!(exit, Exit::Stopped) {
                    NotifyState::Stopping
                } else {
                    NotifyState::Reloading
                });
                HOOK_TIMEOUT
            }
        };
        self.rig.stop();
        self.gimps.close();
        let began = Instant::now();
        background::wait_until(DRAIN_TIMEOUT, || self.is_idle()).await;
        if matches!(exit, Exit::Restart) {
            background::wait_until(RESTART_DRAIN_TIMEOUT, || self.is_idle() || signals::is_stop_pending()).await;
        }
        background::wait_until(Duration::MAX, || !self.gimps.is_still_saving(began.elapsed() + CLOSING_TIMEOUT)).await;
        self.mining.disconnect();
        background::wait_until(CLOSING_TIMEOUT, || self.is_idle()).await;
        report::summary(&self.observer);
        self.observer.ledger.flush_share_log();
        systemd::flush();
        background::wait_until(hook_timeout, || self.hook.is_idle() || signals::is_stop_pending()).await;
        self.hook.close().await;
    }

    fn is_idle(&self) -> bool {
        self.rig.has_stopped() && self.mining.is_settled() && self.gimps.have_ended()
    }
}
