//! `reaperd factor`

use super::{guards::Guards, output::say, pool_flags::WrongUsage, progress::ProgressView};
use crate::{
    daemon::signals,
    factor::{Assignment, Factoring, NEEDS_OPENCL},
    log,
    rig::{DeviceRequest, DeviceSelector, Rig, Staffing},
    status::RigStatus,
};
use anyhow::{Result, bail, ensure};
use std::{
    path::PathBuf,
    time::{Duration, Instant},
};
use tokio::time::sleep;

const TICK: Duration = Duration::from_millis(50);
/// With the flush of the log, a stop stays under three seconds.
const STOP_PATIENCE: Duration = Duration::from_millis(2400);

#[derive(clap::Args)]
#[command(override_usage = "reaperd factor [OPTIONS] <P> <LO> <HI>\n       reaperd factor [OPTIONS] --folder <DIR>")]
pub struct Args {
    /// The prime exponent of 2^P - 1, from 100000 to 2^32
    #[arg(value_name = "P", required_unless_present = "folder", requires_all = ["bitlo", "bithi"])]
    exponent: Option<String>,
    /// Search from 2^LO
    #[arg(value_name = "LO")]
    bitlo: Option<String>,
    /// Search up to 2^HI, at most 2^95
    #[arg(value_name = "HI")]
    bithi: Option<String>,
    /// Work through DIR/worktodo.txt, and append to DIR/results.json.txt
    #[arg(long, value_name = "DIR", conflicts_with = "exponent")]
    folder: Option<PathBuf>,
    /// A device to use; may be repeated, and they share each assignment
    #[arg(long, short, value_name = "D", value_delimiter = ',', default_value = "gpu")]
    device: Vec<DeviceSelector>,
    #[command(flatten)]
    guards: Guards,
}

enum Work {
    One(Assignment),
    Folder(PathBuf),
}

impl Args {
    pub fn owes_a_result(&self) -> bool {
        self.folder.is_none()
    }

    fn work(&self) -> Result<Work> {
        ensure!(!self.device.contains(&DeviceSelector::Cpu), NEEDS_OPENCL);
        match (&self.exponent, &self.bitlo, &self.bithi) {
            (Some(exponent), Some(bitlo), Some(bithi)) => Assignment::parse(exponent, bitlo, bithi).map(Work::One),
            _ => Ok(Work::Folder(self.folder.clone().unwrap_or_default())),
        }
    }
}

pub async fn run(args: Args) -> Result<()> {
    let work = args.work().map_err(|problem| WrongUsage(problem.to_string()))?;
    let settings = args.guards.settings()?;
    log::configure(log::Settings::DEFAULT);
    let devices = DeviceRequest { selectors: args.device.clone(), threads: settings.threads }.select()?;
    let mut rig = Rig::new(RigStatus::new());
    rig.vet(Some(&devices), &settings)?;

    let stop = signals::next();
    let factoring = match &work {
        Work::One(assignment) => Factoring::of_one(*assignment, |line| say!("{line}"))?,
        Work::Folder(folder) => Factoring::through_folder(folder)?,
    };
    let run = async {
        rig.configure(Some(devices), settings, vec![Staffing { task: factoring.task(), devices: args.device }])?;
        watch(&mut rig, &factoring).await
    };
    let watched = tokio::select! {
        _ = stop => Ok(()),
        watched = run => watched,
    };

    rig.stop();
    factoring.close();
    let began = Instant::now();
    while !factoring.has_ended() && began.elapsed() < STOP_PATIENCE {
        sleep(Duration::from_millis(5)).await;
    }
    let has_a_result = factoring.status().assignments.lock().as_ref().is_some_and(|done| done.results > 0);
    factoring.into_ending().unwrap_or_else(|| bail!("the disk does not answer, so the last checkpoint stands"))?;
    match work {
        Work::One(_) if has_a_result => Ok(()),
        Work::One(assignment) if watched.is_ok() => {
            bail!("stopped before the end of {assignment}; the same command goes on from here")
        }
        _ => watched,
    }
}

/// Until the clerk has ended.
async fn watch(rig: &mut Rig, factoring: &Factoring) -> Result<()> {
    let mut view = ProgressView::new()?;
    while !factoring.has_ended() {
        ensure!(rig.supervise(), "no working device is left; the work that passed its checks is saved");
        view.show(factoring.status());
        sleep(TICK).await;
    }
    Ok(())
}
