//! `reaperd selftest`

use super::output::say;
use crate::{
    config::DeviceSelector,
    mining::{
        algorithm,
        pow::Algorithm,
        search,
        search::{Device, selftest},
    },
    opencl,
};
use anyhow::{Result, ensure};

#[derive(clap::Args)]
pub struct Args {
    /// Test every kernel variant, over ranges as large as real launches
    #[arg(long)]
    long: bool,
    /// A device to test; may be repeated [default: every GPU, or else every OpenCL device, and the CPU]
    #[arg(long, value_name = "D")]
    device: Vec<DeviceSelector>,
    /// Test one algorithm only
    #[arg(long, ignore_case = true)]
    algorithm: Option<Algorithm>,
}

pub fn run(args: Args) -> Result<()> {
    let devices = if args.device.is_empty() { usual_devices() } else { search::select(&args.device, None)?.devices };
    let mut failures = 0;
    for device in devices {
        say!("{device}")?;
        for algorithm in args.algorithm.map_or(algorithm::all().collect(), |algorithm| vec![algorithm]) {
            selftest::full(&device, algorithm::recipe(algorithm), args.long, &mut |variant, result| {
                failures += usize::from(result.is_err());
                match result {
                    Ok(()) => say!("  ok      {algorithm}, {variant}"),
                    Err(error) => say!("  FAILED  {algorithm}, {variant}: {error:#}"),
                }
            })?;
        }
    }
    ensure!(failures == 0, "{failures} of the tests failed; try another version of the driver, or default clocks");
    Ok(())
}

fn usual_devices() -> Vec<Device> {
    let mut found = opencl::discover().devices;
    if found.iter().any(|info| info.is_gpu) {
        found.retain(|info| info.is_gpu);
    } else {
        tracing::warn!("no GPU was found, so none is tested");
    }
    found.into_iter().map(Device::OpenCl).chain([Device::cpu(None)]).collect()
}
