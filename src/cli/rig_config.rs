//! The `--config` flag of the commands that drive a device without the daemon.

use crate::{
    config::Config,
    log,
    rig::{Device, DeviceRequest, DeviceSelector, Threads, settings::RigSettings},
};
use anyhow::{Result, ensure};
use std::path::PathBuf;

#[derive(clap::Args)]
pub struct RigConfig {
    /// Read the device settings from this config: its [gpu], [cpu] and [[device]] sections
    #[arg(long, short, value_name = "FILE")]
    config: Option<PathBuf>,
}

impl RigConfig {
    fn load(&self) -> Result<(RigSettings, Vec<DeviceSelector>)> {
        log::show_only_problems();
        Ok(self.config.as_deref().map(Config::load_rig_settings).transpose()?.unwrap_or_default())
    }

    pub fn settings(&self) -> Result<RigSettings> {
        Ok(self.load()?.0)
    }

    /// Also finds the devices that the flags name, or else the config's enabled ones. It gives `None` if neither
    /// names any.
    pub fn with_devices(
        &self,
        flags: Vec<DeviceSelector>,
        threads: Option<u16>,
    ) -> Result<(RigSettings, Option<Vec<Device>>)> {
        let (mut settings, configured) = self.load()?;
        settings.threads.count = threads.map(usize::from).or(settings.threads.count);
        let devices = match (flags.is_empty(), configured.is_empty()) {
            (true, true) => None,
            (false, _) => Some(find_devices(flags, settings.threads)?),
            (true, false) => {
                let selection =
                    DeviceRequest { selectors: configured, threads: settings.threads }.select_and_report()?;
                let enabled = selection.devices.into_iter().filter(|selected| settings.of(selected).is_enabled);
                Some(enabled.map(|selected| selected.device).collect())
            }
        };
        ensure!(
            devices.as_ref().is_none_or(|devices| !devices.is_empty()),
            "every device that was found has enabled = false"
        );
        Ok((settings, devices))
    }
}

pub fn find_devices(selectors: Vec<DeviceSelector>, threads: Threads) -> Result<Vec<Device>> {
    let selection = DeviceRequest { selectors, threads }.select_and_report()?;
    Ok(selection.devices.into_iter().map(|selected| selected.device).collect())
}

pub fn all_gpus() -> Result<Vec<Device>> {
    find_devices(vec![DeviceSelector::AllGpus], Threads::default())
}
