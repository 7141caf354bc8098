//! Runs `factor`, `prp` or `ll` without the daemon, until the work is done or a signal comes.

use super::{pool_flags::WrongUsage, progress::ProgressView, rig_config::RigConfig};
use crate::{
    log,
    mersenne::{
        queue::{Folder, FolderWork, GimpsTask, RunMode, RunningTask},
        signature::{Attribution, parse_name},
    },
    mining::shares::{Ledger, Quota},
    monitor::{
        control::{self, ControlCommand},
        snapshot::Observer,
    },
    platform::signals,
    rig::{DeviceRequest, DeviceSelector, Rig, TaskDevices},
    util::background,
};
use anyhow::{Result, anyhow, bail, ensure};
use std::{fmt, time::Duration};
use tokio::{sync::mpsc, time::sleep};
use tracing::{info, warn};

const TICK: Duration = Duration::from_millis(50);
const QUEUED_COMMANDS: usize = 4;

#[derive(clap::Args)]
pub struct AttributionFlags {
    /// Write this GIMPS user ID into the results
    #[arg(long, value_name = "ID", value_parser = parse_name)]
    user: Option<String>,
    /// Write this name of the computer into the results
    #[arg(long, value_name = "NAME", value_parser = parse_name)]
    computer: Option<String>,
}

impl From<AttributionFlags> for Attribution {
    fn from(AttributionFlags { user, computer }: AttributionFlags) -> Self {
        Self { user, computer, aid: None }
    }
}

/// Without a `single` assignment, it works through the work file.
pub async fn run<A: Clone + fmt::Display>(
    new_task: fn(&str, FolderWork, Option<A>) -> GimpsTask,
    work: FolderWork,
    single: Option<A>,
    selectors: Vec<DeviceSelector>,
    rig_config: &RigConfig,
) -> Result<()> {
    let kind = work.kind;
    ensure!(!selectors.contains(&DeviceSelector::Cpu), WrongUsage(kind.needs_opencl.into()));
    let settings = rig_config.settings()?;
    log::configure(log::Settings::DEFAULT);
    let devices = DeviceRequest { selectors: selectors.clone(), threads: settings.threads }.select()?;
    let mut rig = Rig::new();
    settings.check_any_enabled(&devices)?;

    signals::defer_stops();
    if single.is_none() {
        Folder(work.folder.clone()).ensure_work_file()?;
    }
    let running = new_task(kind.name, work, single.clone()).start(RunMode::Command, &[])?;
    let task_devices = TaskDevices { task: running.task.clone(), devices: selectors };
    let watched = match rig.configure(Some(devices), settings, vec![task_devices]) {
        Ok(()) => watch(&mut rig, &running).await,
        Err(error) => Err(error.into()),
    };

    rig.stop();
    running.close();
    background::wait_until(kind.stop_timeout, || running.has_ended()).await;
    let has_a_result = running.status().assignments.lock().as_ref().is_some_and(|done| done.results > 0);
    running.into_outcome().unwrap_or_else(|| bail!("the disk does not answer, so the last checkpoint stands"))?;
    match single {
        Some(_) if has_a_result => Ok(()),
        Some(assignment) if watched.is_ok() => {
            bail!("stopped before the end of {assignment}; the same command goes on from here")
        }
        _ => watched,
    }
}

/// Supervises the rig and shows progress until the task ends or a signal comes.
async fn watch(rig: &mut Rig, running: &RunningTask) -> Result<()> {
    let (mut view, (commands, mut command_queue)) = (ProgressView::new()?, mpsc::channel(QUEUED_COMMANDS));
    let observer = Observer { rig: rig.status.clone(), ledger: Ledger::new(Quota::default()) };
    match control::listen_for_command(observer, commands).await {
        Ok(path) => info!("to watch this work, run `reaperd status --socket {}`", path.display()),
        Err(problem) => warn!("{problem:#}; the work goes on"),
    }
    while !running.has_ended() && !signals::take_stop() {
        ensure!(rig.supervise(), "no working device is left; the work that passed its checks is saved");
        while let Ok((command, answer)) = command_queue.try_recv() {
            let done = match command {
                ControlCommand::Pause(scope) => rig.set_paused(&scope, true),
                ControlCommand::Resume(scope) => rig.set_paused(&scope, false),
                _ => Err(anyhow!("this is a command and no daemon, so it has no pool and no config to read again")),
            };
            let _ = answer.send(done.map(|()| Vec::new()));
        }
        view.show(running.status());
        sleep(TICK).await;
    }
    Ok(())
}
