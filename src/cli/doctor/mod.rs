//! `reaperd doctor`
//!
//! The `host` is examined here. Whatever calls a driver runs in a `child` process, because a driver may crash or hang:
//! one for the `cards`, and one for each `job` on each card. Each sends its findings to the `report`.

mod cards;
mod child;
mod host;
mod job;
mod report;

use super::{output::seconds, rig_config::RigConfig, workloads::Workloads};
use crate::{log, rig::DeviceSelector};
use anyhow::Result;
use report::{Finding, Report};
use std::{ffi::OsString, time::Duration};

/// A job may fall back several times, and each of its builds has a time limit of its own.
const BUILDS_PER_JOB: u32 = 6;

#[derive(clap::Args)]
pub struct Args {
    /// A device to run the jobs on; may be repeated [default: the config's devices, or else every GPU]
    #[arg(long, short, value_name = "D", value_delimiter = ',')]
    device: Vec<DeviceSelector>,
    #[command(flatten)]
    workloads: Workloads,
    #[command(flatten)]
    rig_config: RigConfig,
    /// How long to measure each job's rate
    #[arg(long, value_name = "N", default_value = "2", value_parser = seconds)]
    seconds: Duration,
    #[arg(long, hide = true)]
    part: Option<Part>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Part {
    Cards,
    Job,
}

pub fn run(args: Args) -> Result<()> {
    log::show_only_problems();
    match args.part {
        None => examine(args),
        Some(Part::Cards) => cards::examine(&args.rig_config, args.device, &mut child::send),
        Some(Part::Job) => {
            let (settings, devices) = args.rig_config.with_devices(args.device, None)?;
            for device in devices.iter().flatten() {
                args.workloads
                    .chosen()
                    .try_for_each(|workload| job::examine(device, &settings, workload, args.seconds))?;
            }
            Ok(())
        }
    }
}

fn examine(args: Args) -> Result<()> {
    let mut report = Report::default();
    host::examine(&mut |finding| report.add(finding))?;
    let mut common: Vec<OsString> = vec![format!("--seconds={}", args.seconds.as_secs_f64()).into()];
    let settings = args.rig_config.settings();
    match (&settings, args.rig_config.path()) {
        (Ok(_), path) => common.extend(path.into_iter().flat_map(|path| ["--config".into(), path.into()])),
        // The error may quote a login.
        (Err(_), _) => report.add(Finding::Fix(
            "the config cannot be used, so the jobs ran with default settings; `reaperd check` says why".into(),
        ))?,
    }
    let time_limit = settings.unwrap_or_default().gpu.build_timeout();
    let arguments = |own: Vec<String>| Vec::from_iter(own.into_iter().map(OsString::from).chain(common.clone()));

    let named = args.device.iter().map(|selector| format!("--device={selector}"));
    let listing = arguments(named.chain(["--part=cards".into()]).collect());
    if let Err(cause) = child::run(&listing, time_limit, &mut report)? {
        report.add(Finding::Fix(format!("listing the devices {cause}; reinstall the OpenCL drivers, and reboot")))?;
    }
    for (id, title) in report.take_devices() {
        report.add(Finding::Heading(format!("Jobs on {title}")))?;
        for name in args.workloads.chosen().map(|workload| workload.measure().name) {
            let job = arguments(vec!["--part=job".into(), format!("--device={id}"), format!("--algorithm={name}")]);
            if let Err(cause) = child::run(&job, time_limit * BUILDS_PER_JOB, &mut report)? {
                report.add(Finding::fact(name, format!("FAILED: it {cause}")))?;
                report.add(Finding::Fix(format!("{name} on {id} {cause}; {}", job::ADVICE)))?;
            }
        }
    }
    report.finish()
}
