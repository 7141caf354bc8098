//! `tuning.json`, which keeps the fastest variant for each card and problem.
//!
//! A result that cannot be written is kept in memory until the process ends. A file that cannot be read is never
//! overwritten.

use super::Tunable;
use crate::{platform::storage, rig::params::Choices, status::Rate};
use anyhow::{Context, Result, ensure};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use std::{
    fs::File,
    io::ErrorKind,
    path::{Path, PathBuf},
    thread,
    time::Duration,
};
use tracing::warn;

const VERSION: u64 = 1;
const MAX_BYTES: u64 = 1 << 20;
/// The file keeps its newest entries, so that it stays within its size.
const MAX_ENTRIES: usize = 500;
const LOCK_ATTEMPTS: usize = 100;
const LOCK_INTERVAL: Duration = Duration::from_millis(20);

static UNWRITTEN: Mutex<Vec<Winner>> = Mutex::new(Vec::new());

/// What a result holds for. An entry without `source` holds for every size, source and config.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Key {
    pub device: String,
    pub driver: String,
    /// The workload's name.
    pub algorithm: String,
    /// Tells apart cards of one name, such as those that AMD's driver names by their instruction set.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hardware: Option<String>,
    /// A checksum of the kernels.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub source: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub size: Option<String>,
    /// The config's choices, which every variant had.
    #[serde(default, skip_serializing_if = "Choices::is_empty")]
    pub configured: Choices,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Winner {
    #[serde(flatten)]
    pub key: Key,
    /// Whether reaperd found it by itself, and not in `reaperd tune`.
    #[serde(default, rename = "automatic", skip_serializing_if = "std::ops::Not::not")]
    pub is_automatic: bool,
    /// At full load, in the workload's own unit.
    #[serde(rename = "hashes_per_second")]
    pub rate: Rate,
    #[serde(flatten)]
    pub choices: Choices,
}

#[derive(Default, Serialize, Deserialize)]
struct Results {
    version: u64,
    results: Vec<Winner>,
}

/// What the file has for a key.
#[derive(Clone, Default)]
pub struct Stored {
    pub choices: Choices,
    /// `None` if it was measured on another problem.
    pub rate: Option<Rate>,
    /// Otherwise the choices only stand in until this very problem has been tuned.
    pub is_final: bool,
}

impl Key {
    fn has_card_and_workload_of(&self, other: &Self) -> bool {
        let has_same_hardware = self.hardware.is_none() || self.hardware == other.hardware;
        (&self.device, &self.driver, &self.algorithm) == (&other.device, &other.driver, &other.algorithm)
            && has_same_hardware
    }
}

fn path() -> Result<PathBuf> {
    Ok(storage::state_folder().context("there is no folder for tuning.json; set STATE_DIRECTORY")?.join("tuning.json"))
}

fn read(path: &Path) -> Result<Results> {
    let parse = || {
        let text = match storage::read_plain_file(path, MAX_BYTES) {
            Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
                return Ok(Results { version: VERSION, results: Vec::new() });
            }
            result => result?,
        };
        let file: serde_json::Value = serde_json::from_str(&text)?;
        ensure!(file["version"] == VERSION, "its version is {}, and this release reads {VERSION}", file["version"]);
        Ok(serde_json::from_value(file)?)
    };
    parse().with_context(|| format!("{} cannot be used; move it away", path.display()))
}

/// The file is read for every build, and a problem with it stays the same.
fn warn_once(problem: String) {
    static SAID: Mutex<Vec<String>> = Mutex::new(Vec::new());
    let mut said = SAID.lock();
    if !said.contains(&problem) && said.len() < MAX_ENTRIES {
        warn!("ignoring stored tuning: {problem}");
        said.push(problem);
    }
}

fn read_or_warn() -> Results {
    let results = path().ok().map(|path| read(&path).inspect_err(|error| warn_once(format!("{error:#}"))));
    results.and_then(Result::ok).unwrap_or_default()
}

pub fn load(key: &Key, workload: &dyn Tunable, takes_automatic: bool) -> Stored {
    let params = &workload.params();
    let mut winners = [UNWRITTEN.lock().clone(), read_or_warn().results].concat();
    winners.retain(|winner| winner.key.has_card_and_workload_of(key) && (takes_automatic || !winner.is_automatic));
    winners.retain(|winner| {
        let invalid = winner.choices.first_invalid(params);
        invalid.inspect(|param| warn_once(format!("its {param} for {} is not a valid one", key.algorithm))).is_none()
    });
    let is_exact = |winner: &&Winner| winner.key == *key;
    let holds_for_all = |winner: &&Winner| winner.key.source.is_none();
    let is_thorough = |winner: &&Winner| !winner.is_automatic && winner.key.source == key.source;
    let found = winners.iter().find(is_exact).or(winners.iter().find(holds_for_all));
    found.or(winners.iter().find(is_thorough)).map_or_else(Stored::default, |winner| Stored {
        choices: winner.choices.clone(),
        rate: Some(winner.rate).filter(|_| (&winner.key.size, &winner.key.configured) == (&key.size, &key.configured)),
        is_final: is_exact(&winner) || (found.is_some() && workload.is_settled_by(&winner.choices)),
    })
}

/// The file's path, if results can be added to it.
pub fn writable_path() -> Result<PathBuf> {
    path().and_then(|path| read(&path).map(|_| path))
}

/// Other threads and processes may be changing the file too, so its folder is locked meanwhile.
fn update(change: impl FnOnce(&mut Results)) -> Result<()> {
    let path = path()?;
    let cannot_write = || format!("cannot write {}", path.display());
    let folder = path.parent().unwrap_or(&path);
    let lock = storage::create_folder(folder).and_then(|()| File::open(folder)).with_context(cannot_write)?;
    // A process that is suspended with the lock must not stop the work.
    (0..LOCK_ATTEMPTS).take_while(|_| lock.try_lock().is_err()).for_each(|_| thread::sleep(LOCK_INTERVAL));
    let mut file = read(&path)?;
    change(&mut file);
    file.results.drain(..file.results.len().saturating_sub(MAX_ENTRIES));
    storage::write_atomically(&path, &serde_json::to_vec_pretty(&file)?).with_context(cannot_write)
}

/// A result of `reaperd tune` replaces all others for its card and workload.
pub fn store(winner: Winner) -> Result<()> {
    let Winner { key, is_automatic, .. } = &winner;
    let is_outdated = |old: &Key| !is_automatic || old == key || (old.source.is_some() && old.source != key.source);
    let stored = update(|file| {
        file.results.retain(|old| !(old.key.has_card_and_workload_of(key) && is_outdated(&old.key)));
        file.results.push(winner.clone());
    });
    stored.inspect_err(|_| UNWRITTEN.lock().push(winner))
}
