//! `reaperd bench`

use super::{
    output::{say, say_json, seconds},
    param_flags::ParamFlags,
    pool_flags::WrongUsage,
    rig_config::{RigConfig, all_gpus},
    workloads,
};
use crate::{
    compute::{self, ProblemSize, Workload},
    jobs,
    rig::{self, DeviceSelector},
};
use anyhow::{Context, Result, anyhow};
use std::time::Duration;

#[derive(clap::Args)]
pub struct Args {
    /// The proof of work, "factor" for trial factoring, "prp" for probable-prime tests, or "vanity" for the address search
    #[arg(long, short, visible_alias = "algo", default_value = "rshash", ignore_case = true, value_parser = workloads::names())]
    algorithm: String,
    /// A GPU's number from 0, "gpu" for the first, "cpu", "opencl:P:D" or a PCI address [default: the config's first device that can run it, or else "gpu"]
    #[arg(long, short, value_name = "D")]
    device: Option<DeviceSelector>,
    /// Threads of the "cpu" device [default: one thread per core]
    #[arg(long, short, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=1024))]
    threads: Option<u16>,
    /// How long to measure, after a short warm-up
    #[arg(long, value_name = "N", default_value = "10", value_parser = seconds)]
    seconds: Duration,
    #[command(flatten)]
    size: ProblemSize,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    params: ParamFlags,
    #[command(flatten)]
    rig_config: RigConfig,
}

pub fn run(args: Args) -> Result<()> {
    let workload = jobs::workloads().find(|workload| args.algorithm.eq_ignore_ascii_case(workload.measure().name));
    let workload = workload.context("there is no such algorithm")?;
    refuse_inapplicable_flags(workload, &args.size)?;
    let benchmark = workload.benchmark(args.size).map_err(|problem| WrongUsage(problem.to_string()))?;
    let (settings, devices) = args.rig_config.with_devices(Vec::from_iter(args.device), args.threads)?;
    let devices = devices.map_or_else(all_gpus, Ok)?;
    let device = devices.iter().find(|device| workload.suits(device)).unwrap_or(&devices[0]);
    let mut report = rig::run_once(device, &settings, move |ctx| {
        benchmark(ctx, &args.params.0.or(&compute::resolve(workload, ctx.device(), &ctx.settings())), args.seconds)
    })?;
    let (algorithm, id, name) = (workload.measure().name, device.id(), device.name());
    if args.json {
        for (key, value) in
            [("algorithm", algorithm), ("device", &id), ("device_name", &name), ("variant", &report.variant)]
        {
            report.fields[key] = value.into();
        }
        say_json(&report.fields)?;
    } else {
        say!("{algorithm} on {id} ({name}): {}", report.variant)?;
        report.lines.iter().try_for_each(|(label, text)| say!("{label:<9} {text}"))?;
    }
    report.failure.map_or(Ok(()), |failure| Err(anyhow!(failure)))
}

fn refuse_inapplicable_flags(workload: &dyn Workload, size: &ProblemSize) -> Result<(), WrongUsage> {
    let Some(flag) = size.given_flags().find(|flag| !workload.bench_flags().contains(flag)) else { return Ok(()) };
    let accepting = jobs::workloads().filter(|other| other.bench_flags().contains(&flag));
    let names = Vec::from_iter(accepting.map(|other| other.measure().name));
    Err(WrongUsage(format!("--{flag} goes with --algorithm {}", names.join(" or "))))
}
