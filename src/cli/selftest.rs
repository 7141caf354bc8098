//! `reaperd selftest`

use super::{output::say, rig_config::RigConfig, workloads::Workloads};
use crate::{
    compute::{self, SelfTest, Workload},
    opencl::{self, DeviceInfo},
    rig::{self, Device, DeviceContext, DeviceSelector, Threads},
};
use anyhow::{Result, ensure};

#[derive(clap::Args)]
pub struct Args {
    /// Test every kernel variant, over ranges as large as real launches
    #[arg(long)]
    long: bool,
    /// A device to test; may be repeated [default: the config's devices, or else every GPU, or without one every OpenCL device, and the CPU]
    #[arg(long, short, value_name = "D", value_delimiter = ',')]
    device: Vec<DeviceSelector>,
    #[command(flatten)]
    workloads: Workloads,
    #[command(flatten)]
    rig_config: RigConfig,
}

pub fn run(args: Args) -> Result<()> {
    let (settings, devices) = args.rig_config.with_devices(args.device, None)?;
    let devices = devices.unwrap_or_else(|| default_devices(settings.threads));
    let mut failures = 0;
    for device in devices {
        say!("{device}")?;
        for workload in args.workloads.chosen() {
            if let Err(cause) = workload.check_suits(&device) {
                say!("  skipped {}, which does not run on this device: {cause:#}", workload.measure().name)?;
                continue;
            }
            match rig::run_once(&device, &settings, move |ctx| test(ctx, workload, args.long)) {
                Ok(failed) => failures += failed,
                Err(error) => {
                    say!("  FAILED  {}: {error:#}", workload.measure().name)?;
                    failures += 1;
                }
            }
        }
    }
    ensure!(failures == 0, "{failures} of the tests failed; try another version of the driver, or default clocks");
    Ok(())
}

/// Returns how many variants failed.
fn test(ctx: &DeviceContext, workload: &'static dyn Workload, is_long: bool) -> Result<usize> {
    let name = workload.measure().name;
    let mut failures = 0;
    let size = ctx.device().opencl().and_then(|info| workload.problem(info, None).ok()?.size());
    let in_use = compute::resolve(workload, size, ctx.device(), &ctx.settings());
    let variants = match ctx.device().opencl().filter(|_| is_long) {
        Some(info) => {
            let granted = ctx.build(|| Ok(compute::granted_local_memory(workload, &ctx.opencl_context(info)?)))?;
            let first = workload.variant(info, &in_use)?.choices.or(&granted);
            compute::all_variants(workload, info, &first)?.into_iter().map(|variant| variant.choices).collect()
        }
        None => vec![in_use],
    };
    let report = &mut |variant: &str, result: Result<()>| {
        failures += usize::from(result.is_err());
        match result {
            Ok(()) => say!("  ok      {name}, {variant}"),
            Err(error) => say!("  FAILED  {name}, {variant}: {error:#}"),
        }
    };
    workload.self_test(ctx, SelfTest { variants: &variants, is_long, report }).map(|()| failures)
}

fn default_devices(threads: Threads) -> Vec<Device> {
    let mut found = opencl::discover().devices;
    let is_taken = |info: &DeviceInfo| info.is_gpu && info.left_out.is_none();
    if found.iter().any(is_taken) {
        found.retain(is_taken);
    } else {
        tracing::warn!("no GPU was found, so none is tested");
    }
    found.into_iter().map(Device::OpenCl).chain([Device::cpu(threads)]).collect()
}
