//! The file in which `reaperd tune` keeps its winners.

use crate::{config::TuningChoices, mining::pow::Algorithm, opencl::DeviceInfo, plumbing::storage};
use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};
use std::{
    io::ErrorKind,
    path::{Path, PathBuf},
};

const VERSION: u64 = 1;
const MAX_BYTES: u64 = 1 << 20;

#[derive(Serialize, Deserialize)]
struct File {
    version: u64,
    results: Vec<Entry>,
}

#[derive(Serialize, Deserialize)]
struct Entry {
    #[serde(flatten)]
    key: Key,
    #[serde(flatten)]
    choices: TuningChoices,
    hashes_per_second: f64,
}

#[derive(PartialEq, Serialize, Deserialize)]
struct Key {
    device: String,
    driver: String,
    algorithm: Algorithm,
}

impl Key {
    fn new(info: &DeviceInfo, algorithm: Algorithm) -> Self {
        Self { device: info.name.clone(), driver: info.driver.clone(), algorithm }
    }
}

fn path() -> Option<PathBuf> {
    Some(storage::state_folder()?.join("tuning.json"))
}

fn read(path: &Path) -> Result<File> {
    let text = match storage::read_text(path, MAX_BYTES) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(File { version: VERSION, results: Vec::new() }),
        result => result?,
    };
    let file: serde_json::Value = serde_json::from_str(&text)?;
    ensure!(file["version"] == VERSION, "its version is {}, and this release reads {VERSION}", file["version"]);
    Ok(serde_json::from_value(file)?)
}

pub fn load(info: &DeviceInfo, algorithm: Algorithm) -> Option<TuningChoices> {
    let (path, key) = (path()?, Key::new(info, algorithm));
    let file = read(&path).inspect_err(|error| tracing::warn!("ignoring {}: {error}", path.display()));
    file.ok()?.results.into_iter().find(|entry| entry.key == key).map(|entry| entry.choices)
}

/// The file's path, if results can be added to it. One that cannot be read is never overwritten.
pub fn writable_path() -> Result<PathBuf> {
    let path = path().context("there is no folder for the results; set STATE_DIRECTORY")?;
    read(&path).with_context(|| format!("{} cannot be used; move it away", path.display()))?;
    Ok(path)
}

pub fn store(path: &Path, info: &DeviceInfo, algorithm: Algorithm, choices: TuningChoices, rate: f64) -> Result<()> {
    let (mut file, key) = (read(path)?, Key::new(info, algorithm));
    file.results.retain(|entry| entry.key != key);
    file.results.push(Entry { key, choices, hashes_per_second: rate });
    storage::write_atomically(path, &serde_json::to_vec_pretty(&file)?)
        .with_context(|| format!("cannot write {}", path.display()))
}
