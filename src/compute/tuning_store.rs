//! The file in which `reaperd tune` keeps its winners.

use crate::{
    opencl::DeviceInfo,
    platform::storage,
    rig::params::{Choices, TuningParam},
    status::Rate,
};
use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};
use std::{
    io::ErrorKind,
    path::{Path, PathBuf},
};

const VERSION: u64 = 1;
const MAX_BYTES: u64 = 1 << 20;

#[derive(Serialize, Deserialize)]
struct Results {
    version: u64,
    results: Vec<Winner>,
}

#[derive(Serialize, Deserialize)]
struct Winner {
    device: String,
    driver: String,
    /// The workload's name.
    algorithm: String,
    /// Its rate, in whatever unit it has. Nothing reads it.
    hashes_per_second: Rate,
    #[serde(flatten)]
    choices: Choices,
}

impl Winner {
    fn is_for(&self, info: &DeviceInfo, workload: &str) -> bool {
        self.device == info.name && self.driver == info.driver && self.algorithm == workload
    }
}

fn path() -> Option<PathBuf> {
    Some(storage::state_folder()?.join("tuning.json"))
}

fn read(path: &Path) -> Result<Results> {
    let text = match storage::read_text(path, MAX_BYTES) {
        Err(error) if error.kind() == ErrorKind::NotFound => {
            return Ok(Results { version: VERSION, results: Vec::new() });
        }
        result => result?,
    };
    let file: serde_json::Value = serde_json::from_str(&text)?;
    ensure!(file["version"] == VERSION, "its version is {}, and this release reads {VERSION}", file["version"]);
    Ok(serde_json::from_value(file)?)
}

pub fn load(info: &DeviceInfo, workload: &str, params: &[&TuningParam]) -> Option<Choices> {
    let path = path()?;
    let find = || {
        let winner = read(&path)?.results.into_iter().find(|winner| winner.is_for(info, workload));
        let invalid = winner.as_ref().and_then(|winner| winner.choices.first_invalid(params));
        ensure!(invalid.is_none(), "its {} for {workload} is not a valid one", invalid.unwrap_or_default());
        Ok(winner.map(|winner| winner.choices))
    };
    find().inspect_err(|error| tracing::warn!("ignoring {}: {error}", path.display())).ok()?
}

/// The file's path, if results can be added to it. One that cannot be read is never overwritten.
pub fn writable_path() -> Result<PathBuf> {
    let path = path().context("there is no folder for the results; set STATE_DIRECTORY")?;
    read(&path).with_context(|| format!("{} cannot be used; move it away", path.display()))?;
    Ok(path)
}

pub fn store(path: &Path, info: &DeviceInfo, workload: &str, choices: Choices, rate: Rate) -> Result<()> {
    let mut file = read(path)?;
    file.results.retain(|winner| !winner.is_for(info, workload));
    file.results.push(Winner {
        device: info.name.clone(),
        driver: info.driver.clone(),
        algorithm: workload.into(),
        hashes_per_second: rate,
        choices,
    });
    storage::write_atomically(path, &serde_json::to_vec_pretty(&file)?)
        .with_context(|| format!("cannot write {}", path.display()))
}
