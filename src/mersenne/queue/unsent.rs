//! Finds the results that AutoPrimeNet should have sent by now. It skips those of a program that it does not know, and
//! says nothing.

use super::{FileSet, entries_of};
use crate::platform::storage;
use anyhow::{Context, Result};
use jiff::{SignedDuration, Timestamp, civil::DateTime, tz::Offset};
use serde::Deserialize;
use std::{
    collections::HashSet,
    io::ErrorKind,
    path::{Path, PathBuf},
};

const MAX_WAIT: SignedDuration = SignedDuration::from_hours(24);
const MAX_BYTES: u64 = 64 << 20;
const SETTINGS_FILE: &str = "prime.ini";

#[derive(Deserialize)]
struct ResultFields {
    worktype: String,
    program: Program,
    timestamp: String,
}

#[derive(Deserialize)]
struct Program {
    name: String,
}

fn read(path: &Path) -> Result<String> {
    match storage::read_plain_file(path, MAX_BYTES) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(String::new()),
        read => read.with_context(|| format!("cannot read {}", path.display())),
    }
}

/// Counts reaperd's results of these work types. It is 0 in a folder that AutoPrimeNet does not work in.
pub fn count(folder: &Path, plain_results: &str, worktypes: &[&str], now: Timestamp) -> Result<u64> {
    let is_record = |path: &PathBuf| {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        name.starts_with("results_sent") && name.ends_with(".txt")
    };
    let records = entries_of(folder).filter(is_record).map(|path| read(&path)).collect::<Result<Vec<_>>>()?;
    if records.is_empty() && !folder.join(SETTINGS_FILE).exists() {
        return Ok(0);
    }
    let sent = HashSet::<_>::from_iter(records.iter().flat_map(|text| text.lines().map(str::trim)));
    let is_overdue = |line: &str| {
        let ResultFields { worktype, program, timestamp } = serde_json::from_str(line).ok()?;
        let made = Offset::UTC.to_timestamp(timestamp.parse::<DateTime>().ok()?).ok()?;
        Some(
            program.name == env!("CARGO_PKG_NAME")
                && worktypes.contains(&&*worktype)
                && now.duration_since(made) > MAX_WAIT,
        )
    };
    let count_in = |set: FileSet| {
        let results = read(&folder.join(set.results(plain_results)))?;
        Ok(results.lines().filter(|line| !sent.contains(line.trim()) && is_overdue(line) == Some(true)).count() as u64)
    };
    FileSet::every().map(count_in).sum()
}
