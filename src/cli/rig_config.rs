//! The guards of the commands that drive a device without the daemon.

use crate::{
    config::Config,
    log,
    rig::{Device, DeviceRequest, DeviceSelector, Threads, settings::RigSettings},
};
use anyhow::Result;
use std::path::PathBuf;

#[derive(clap::Args)]
pub struct RigConfig {
    /// Read the device settings from this config: the limits on heat, load and hangs, launch_ms, and the keys that start with factor, sieve, prp or vanity
    #[arg(long, short, value_name = "FILE")]
    config: Option<PathBuf>,
}

impl RigConfig {
    pub fn settings(&self) -> Result<RigSettings> {
        log::show_only_problems();
        Ok(self.config.as_deref().map(Config::load_rig_settings).transpose()?.unwrap_or_default())
    }
}

pub fn find_devices(selectors: Vec<DeviceSelector>, threads: Threads) -> Result<Vec<Device>> {
    DeviceRequest { selectors, threads }.devices()
}
