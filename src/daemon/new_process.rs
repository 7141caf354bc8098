//! What the daemon would find if it restarted now.

use crate::{
    config::{Config, ConfigFile},
    platform::{child, process},
    util::blocking_pool::BlockingPool,
};
use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use std::{
    io::{BufReader, Seek},
    process::{Command, Stdio},
    time::Duration,
};

/// For listing the devices, and for reading the config.
const TIMEOUT: Duration = Duration::from_secs(60);

/// A row of `reaperd devices --json`.
#[derive(Deserialize)]
pub struct Listed {
    pub id: String,
    pub gpu_number: Option<usize>,
    pub pci: Option<String>,
}

pub async fn list_devices(blocking: &BlockingPool) -> Result<Vec<Listed>> {
    let list = || {
        let (mut output, mut command) = (child::memory_file("devices", b"")?, Command::new(process::program()));
        command
            .args(["devices", "--json", "--no-sensors"])
            .stdin(Stdio::null())
            .stdout(output.try_clone()?)
            .stderr(Stdio::null());
        let status = child::run(&mut command, TIMEOUT, || false)?.context("the driver does not answer")?;
        ensure!(status.success(), "it ended with {status}");
        output.rewind()?;
        Ok(serde_json::from_reader(BufReader::new(output))?)
    };
    blocking.run(2 * TIMEOUT, list).await?.context("a new process cannot list the cards")
}

/// Fails if a restart would not read `in_force`.
pub async fn check_config(file: Option<ConfigFile>, in_force: &Config, blocking: &BlockingPool) -> Result<()> {
    let Some(file) = file else { return Ok(()) };
    let on_disk = blocking.run(TIMEOUT, move || file.load()).await;
    ensure!(
        matches!(on_disk, Ok(Ok(config)) if config == *in_force),
        "the config file is not the one in force; reload it, or restart reaperd"
    );
    Ok(())
}
