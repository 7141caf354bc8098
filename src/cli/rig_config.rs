//! The `--config` flag of the commands that drive a device without the daemon.

use crate::{
    config::Config,
    log,
    rig::{Device, DeviceRequest, DeviceSelector, Threads, settings::RigSettings},
};
use anyhow::Result;
use std::path::{Path, PathBuf};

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

    pub fn path(&self) -> Option<&Path> {
        self.config.as_deref()
    }

    /// Asks for the devices that the flags name, or else for the config's, or else for every GPU.
    pub fn request(&self, flags: Vec<DeviceSelector>) -> Result<(RigSettings, DeviceRequest)> {
        let ((settings, configured), gpus) = (self.load()?, vec![DeviceSelector::AllGpus]);
        let selectors = [flags, configured].into_iter().find(|named| !named.is_empty()).unwrap_or(gpus);
        let threads = settings.threads;
        Ok((settings, DeviceRequest { selectors, threads }))
    }

    /// Returns the settings, and the devices that the flags name or else the config's enabled ones. The devices are
    /// `None` if neither names any.
    pub fn with_devices(
        &self,
        flags: Vec<DeviceSelector>,
        threads: Option<u16>,
    ) -> Result<(RigSettings, Option<Vec<Device>>)> {
        let (mut settings, configured) = self.load()?;
        settings.threads.count = threads.map(usize::from).or(settings.threads.count);
        if !flags.is_empty() {
            return find_devices(flags, settings.threads).map(|devices| (settings, Some(devices)));
        } else if configured.is_empty() {
            return Ok((settings, None));
        }
        let selection = DeviceRequest { selectors: configured, threads: settings.threads }.select_and_report()?;
        settings.check_any_enabled(&selection)?;
        let enabled = selection.devices.into_iter().filter(|selected| settings.of(selected).is_enabled);
        let devices = enabled.map(|selected| selected.device).collect();
        Ok((settings, Some(devices)))
    }
}

pub fn find_devices(selectors: Vec<DeviceSelector>, threads: Threads) -> Result<Vec<Device>> {
    let selection = DeviceRequest { selectors, threads }.select_and_report()?;
    Ok(selection.devices.into_iter().map(|selected| selected.device).collect())
}

pub fn all_gpus() -> Result<Vec<Device>> {
    find_devices(vec![DeviceSelector::AllGpus], Threads::default())
}
