//! `reaperd check`

use super::output::say;
use crate::config::{Config, Protocol};
use anyhow::Result;
use std::path::Path;

pub fn run(path: &Path) -> Result<()> {
    let config = Config::load_strictly(path)?;
    say!("the config is valid")?;
    say!("devices: {}", Vec::from_iter(config.devices.selectors.iter().map(ToString::to_string)).join(", "))?;
    for (number, pool) in (1..).zip(&config.pools) {
        let how = match &pool.protocol {
            Protocol::Stratum => format!("over Stratum as {}", pool.user),
            Protocol::Getwork => format!("over getwork as {}", pool.user),
            Protocol::Solo { payout_address } => format!("solo, paying {}", payout_address.escape_debug()),
        };
        say!("pool {number}: {} at {}, {how}", pool.algorithm, pool.name())?;
    }
    Ok(())
}
