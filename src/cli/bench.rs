//! `reaperd bench`

use super::{
    output::{say, say_json, seconds},
    param_flags::ParamFlags,
    pool_flags::WrongUsage,
    rig_config::{RigConfig, all_gpus},
    workloads,
};
use crate::{
    compute::{self, Autotuner, ProblemSize, Workload},
    jobs, log,
    rig::{self, DeviceContext, DeviceSelector, describe_slowdown, in_use, params::Choices, settings::DeviceSettings},
    status::Rate,
};
use anyhow::{Context, Result, anyhow};
use std::time::Duration;
use tracing::warn;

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
    let benchmark = workload.benchmark(args.size.clone()).map_err(|problem| WrongUsage(problem.to_string()))?;
    let (settings, devices) = args.rig_config.with_devices(Vec::from_iter(args.device), args.threads)?;
    let devices = devices.map_or_else(all_gpus, Ok)?;
    let device = devices.iter().find(|device| workload.check_suits(device).is_ok()).unwrap_or(&devices[0]);
    let other_use = in_use::describe_other_use(device);
    other_use.iter().for_each(|other_use| warn!("{other_use}, so the rate will be too low"));
    let mut report = rig::run_once(device, &settings, move |ctx| {
        let (choices, stored_rate) = choose(ctx, workload, &args.size, &args.params.0, other_use.is_none());
        let report = benchmark(ctx, &choices, args.seconds)?;
        let slowdown = stored_rate.and_then(|stored| describe_slowdown(report.rate, stored, workload.measure().unit));
        slowdown.iter().for_each(|slowdown| warn!("{} {slowdown}", ctx.device()));
        Ok(report)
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

/// The variant that the job would use once it is tuned, and the rate to expect of it. Flags ask for a certain variant,
/// so with them nothing is tuned.
fn choose(
    ctx: &DeviceContext,
    workload: &'static dyn Workload,
    size: &ProblemSize,
    flags: &Choices,
    may_tune: bool,
) -> (Choices, Option<Rate>) {
    let mut problem = ctx.device().opencl().and_then(|info| workload.problem(info, Some(size)).ok());
    if let Some(problem) = problem.as_mut().filter(|_| may_tune && flags.is_empty()) {
        log::configure(log::Settings::DEFAULT);
        Autotuner::complete(ctx, problem.as_mut());
        log::show_only_problems();
    }
    let size = problem.as_ref().and_then(|problem| problem.size());
    ctx.release(problem);
    let choices = flags.or(&compute::configured(workload, &ctx.settings()));
    let settings = DeviceSettings { choices, ..(*ctx.settings()).clone() };
    let stored = compute::stored(workload, size, ctx.device(), &settings);
    (settings.choices.or(&stored.choices), stored.rate.map(|rate| Rate(rate.0 * settings.load())))
}

fn refuse_inapplicable_flags(workload: &dyn Workload, size: &ProblemSize) -> Result<(), WrongUsage> {
    let Some(flag) = size.given_flags().find(|flag| !workload.bench_flags().contains(flag)) else { return Ok(()) };
    let accepting = jobs::workloads().filter(|other| other.bench_flags().contains(&flag));
    let names = Vec::from_iter(accepting.map(|other| other.measure().name));
    Err(WrongUsage(format!("--{flag} goes with --algorithm {}", names.join(" or "))))
}
