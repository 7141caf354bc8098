//! `reaperd tune`

use super::{
    output::{say, seconds},
    rig_config::{RigConfig, all_gpus},
    workloads::Workloads,
};
use crate::{
    compute::{Workload, tune, tuning_store},
    rig::{self, Device, DeviceContext, DeviceSelector, in_use},
};
use anyhow::{Result, bail, ensure};
use indicatif::{ProgressBar, ProgressStyle};
use std::{path::Path, time::Duration};

#[derive(clap::Args)]
pub struct Args {
    /// A device to tune; may be repeated [default: the config's OpenCL devices, or else every GPU]
    #[arg(long, short, value_name = "D", value_delimiter = ',')]
    device: Vec<DeviceSelector>,
    #[command(flatten)]
    workloads: Workloads,
    #[command(flatten)]
    rig_config: RigConfig,
    /// How long to measure each variant
    #[arg(long, value_name = "N", default_value = "2", value_parser = seconds)]
    seconds: Duration,
}

pub fn run(args: Args) -> Result<()> {
    let takes_configured = args.device.is_empty();
    let (settings, devices) = args.rig_config.with_devices(args.device, None)?;
    let mut devices = devices.map_or_else(all_gpus, Ok)?;
    if takes_configured && devices.len() > 1 {
        devices.retain(|device| device.opencl().is_some());
    }
    devices.iter().try_for_each(check_is_free)?;
    let (store, mut failed) = (tuning_store::writable_path()?, Vec::new());
    for device in devices {
        ensure!(device.opencl().is_some(), "the cpu device has nothing to tune; it picks its instructions by itself");
        for workload in args.workloads.chosen() {
            let name = workload.measure().name;
            if let Some(cause) = workload.check_suits(&device).err().filter(|_| args.workloads.takes_all()) {
                say!("skipped {name}, which does not run on {device}: {cause:#}")?;
                continue;
            }
            say!("{name} on {device}")?;
            let store = store.clone();
            if let Err(error) =
                rig::run_once(&device, &settings, move |ctx| tune_one(ctx, workload, args.seconds, &store))
            {
                say!("  FAILED  {name}: {error:#}")?;
                failed.push(format!("{name} on {} ({error:#})", device.id()));
            }
        }
    }
    ensure!(failed.is_empty(), "nothing was stored for {}", failed.join(", "));
    Ok(())
}

/// This runs only at the start, because a card's sensors cannot tell our own load from that of another program.
fn check_is_free(device: &Device) -> Result<()> {
    let Some(other_use) = in_use::describe_other_use(device) else { return Ok(()) };
    let or_pause = in_use::is_in_use(device).then(|| format!(", or run `reaperd pause {}`", device.id()));
    bail!("{other_use}, which would spoil the measurements; stop it{} first", or_pause.unwrap_or_default())
}

fn tune_one(ctx: &DeviceContext, workload: &'static dyn Workload, each: Duration, store: &Path) -> Result<()> {
    let unit = workload.measure().unit;
    let bar =
        ProgressBar::new(1).with_style(ProgressStyle::with_template("  {bar:40} {pos}/{len} variants, {elapsed}")?);
    bar.enable_steady_tick(Duration::from_millis(250));
    let best = tune::run(ctx, workload, each, &mut |trial| {
        bar.set_length(trial.planned as u64);
        bar.set_position(trial.done as u64);
        bar.suspend(|| match trial.rate {
            Ok(rate) => say!("  {:>11}  {}", rate.show(unit), trial.variant),
            Err(error) => say!("  {:>11}  {}: {error:#}", "failed", trial.variant),
        })
    });
    bar.finish_and_clear();
    let best = best?;
    let gain = best.default_rate.map(|rate| format!(", {:.1}% over the default", 100.0 * (best.rate.0 / rate.0 - 1.0)));
    say!("  best: {}{}; stored in {}", best.variant, gain.unwrap_or_default(), store.display())
}
