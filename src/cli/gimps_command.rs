//! Runs one of the jobs for GIMPS without the daemon, until its work is done or a signal comes.

use super::{pool_flags::WrongUsage, progress::ProgressView, rig_config::RigConfig};
use crate::{
    log,
    mersenne::queue::{Folder, FolderWork, GimpsKind, GimpsTask, RunMode, RunningTask},
    platform::signals,
    rig::{DeviceRequest, DeviceSelector, Rig, TaskDevices},
    status::RigStatus,
};
use anyhow::{Result, bail, ensure};
use std::time::{Duration, Instant};
use tokio::time::sleep;

const TICK: Duration = Duration::from_millis(50);

pub enum Work {
    /// An assignment's name, and the job that does it.
    One(String, GimpsTask),
    Folder(FolderWork),
}

pub async fn run(kind: &GimpsKind, work: Work, selectors: Vec<DeviceSelector>, rig_config: &RigConfig) -> Result<()> {
    ensure!(!selectors.contains(&DeviceSelector::Cpu), WrongUsage(kind.needs_opencl.into()));
    let settings = rig_config.settings()?;
    log::configure(log::Settings::DEFAULT);
    let devices = DeviceRequest { selectors: selectors.clone(), threads: settings.threads }.select()?;
    let mut rig = Rig::new(RigStatus::new());
    rig.validate(Some(&devices), &settings)?;

    let stop = signals::next();
    let (single, task) = match work {
        Work::One(assignment, task) => (Some(assignment), task),
        Work::Folder(work) => {
            Folder(work.folder.clone()).ensure_work_file()?;
            (None, work.job(kind.name))
        }
    };
    let running = task.start(RunMode::Command, &[])?;
    let run = async {
        rig.configure(Some(devices), settings, vec![TaskDevices { task: running.task.clone(), devices: selectors }])?;
        watch(&mut rig, &running).await
    };
    let watched = tokio::select! {
        _ = stop => Ok(()),
        watched = run => watched,
    };

    rig.stop();
    running.close();
    let began = Instant::now();
    while !running.has_ended() && began.elapsed() < kind.stop_timeout {
        sleep(Duration::from_millis(5)).await;
    }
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

/// Until the clerk has ended.
async fn watch(rig: &mut Rig, running: &RunningTask) -> Result<()> {
    let mut view = ProgressView::new()?;
    while !running.has_ended() {
        ensure!(rig.supervise(), "no working device is left; the work that passed its checks is saved");
        view.show(running.status());
        sleep(TICK).await;
    }
    Ok(())
}
