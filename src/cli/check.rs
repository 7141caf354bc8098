//! `reaperd check`

use super::{
    output::say,
    pool_flags::{BareFile, ConfigChoice},
};
use crate::{
    config::{Config, TaskConfig},
    daemon::Origin,
    log,
    mersenne::queue::FolderWork,
    mining::pool::{self, PoolConfig, settings::Protocol},
    rig::DeviceRequest,
    util::blocking_pool::BlockingPool,
};
use anyhow::{Result, ensure};
use futures_util::future::{OptionFuture, join_all};
use std::time::Duration;

const DRIVER_TIMEOUT: Duration = Duration::from_secs(10);

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    file: BareFile,
    /// Also look for the devices, log in at every pool, and wait for a job from each
    #[arg(long)]
    connect: bool,
    #[command(flatten)]
    config: ConfigChoice,
}

pub async fn run(args: Args) -> Result<()> {
    let (config, origin) = args.config.load(args.file)?;
    if let Origin::File(file) = origin {
        Config::check_strictly(&file.path)?;
    }
    let has_a_device = config.device_request().selectors.iter().any(|&device| config.rig.enables(device));
    ensure!(has_a_device, "every device that a task names has enabled = false; enable one");
    say!("the config is valid")?;
    log::show_only_problems();
    if args.connect {
        warn_of_missing_devices(config.device_request()).await;
    }
    // All pools are probed at once, so that dead ones share one timeout.
    let probe =
        |pool: &PoolConfig| OptionFuture::from((args.connect && pool.is_enabled).then(|| pool::probe(pool.clone())));
    let pools = || config.tasks.iter().flat_map(TaskConfig::pools);
    let mut probes = join_all(pools().map(probe)).await.into_iter();

    let mut failures = 0;
    for task in &config.tasks {
        if config.tasks.len() > 1 {
            say!("\ntask {}", task.name)?;
        }
        say!("devices: {}", Vec::from_iter(task.devices.iter().map(ToString::to_string)).join(", "))?;
        if let Some(FolderWork { kind, folder, .. }) = task.gimps_work() {
            let is_a_file = folder.exists() && !folder.is_dir();
            ensure!(!is_a_file, "{} is a file; name the folder that holds it", folder.display());
            let absence = if folder.is_dir() { "" } else { ", which does not exist and will be created" };
            say!("{} in {}{absence}", kind.title, folder.display())?;
        }
        for ((number, pool), probe) in (1..).zip(task.pools()).zip(&mut probes) {
            say!("pool {number}: {}", describe(pool))?;
            let Some(probe) = probe else { continue };
            match probe {
                Ok(seen) => {
                    let work =
                        seen.solo_summary().unwrap_or(format!("difficulty {}", seen.difficulty.unwrap_or_default()));
                    say!("  ok      it took the login and gave a job: {work}")?
                }
                Err(reason) => {
                    failures += 1;
                    say!("  FAILED  {reason}")?
                }
            }
        }
    }
    ensure!(failures == 0, "no work came from {failures} of {} pools", pools().count());
    Ok(())
}

/// Only a warning, because the config may be meant for another machine.
async fn warn_of_missing_devices(request: DeviceRequest) {
    if let Ok(Err(problem)) =
        BlockingPool::with_threads(1).run(DRIVER_TIMEOUT, move || request.select_and_report()).await
    {
        tracing::warn!("this config would not start here: {problem:#}");
    }
}

fn describe(pool: &PoolConfig) -> String {
    let how = match &pool.protocol {
        Protocol::Stratum => format!("over Stratum as {}", pool.user),
        Protocol::Stratum2(_) => format!("over Stratum V2 as {}", pool.user),
        Protocol::Getwork => format!("over getwork as {}", pool.user),
        Protocol::Solo(payout) => format!("solo, paying {}", payout.address.escape_debug()),
    };
    format!("{} at {}, {how}{}", pool.algorithm, pool.label(), if pool.is_enabled { "" } else { " (disabled)" })
}
