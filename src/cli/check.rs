//! `reaperd check`

use super::output::say;
use crate::{
    config::{Config, TaskConfig},
    mining::pool::settings::Protocol,
};
use anyhow::Result;
use std::path::Path;

pub fn run(path: &Path) -> Result<()> {
    let config = Config::load_strictly(path)?;
    say!("the config is valid")?;
    for task in &config.tasks {
        if config.tasks.len() > 1 {
            say!("task {}", task.name)?;
        }
        describe(task)?;
    }
    Ok(())
}

fn describe(task: &TaskConfig) -> Result<()> {
    say!("devices: {}", Vec::from_iter(task.devices.iter().map(ToString::to_string)).join(", "))?;
    for (number, pool) in (1..).zip(&task.pools) {
        let how = match &pool.protocol {
            Protocol::Stratum => format!("over Stratum as {}", pool.user),
            Protocol::Getwork => format!("over getwork as {}", pool.user),
            Protocol::Solo(payout) => format!("solo, paying {}", payout.address.escape_debug()),
        };
        say!("pool {number}: {} at {}, {how}", pool.algorithm, pool.shown_url())?;
    }
    Ok(())
}
