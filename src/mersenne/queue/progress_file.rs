//! `reaperd-progress.json`, from which another program can report the progress of each assignment.

use super::{AssignmentLock, unless_absent};
use crate::{platform::storage, status::AssignmentProgress};
use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use std::{fs, path::Path};

const NAME: &str = "reaperd-progress.json";
const VERSION: u32 = 1;
const MAX_BYTES: u64 = 1 << 20;

#[derive(Default, Serialize, Deserialize)]
struct Contents {
    version: u32,
    assignments: Vec<ProgressEntry>,
}

#[derive(Serialize, Deserialize)]
pub struct ProgressEntry {
    #[serde(flatten)]
    pub work: AssignmentProgress,
    pub aid: Option<String>,
    pub ms_per_iteration: Option<f64>,
    pub fft_length: Option<usize>,
    /// The name of the assignment's checkpoint, or of its folder.
    pub checkpoint: String,
    /// In seconds since 1970.
    pub updated: i64,
}

/// Other tasks and processes write the file too. Their entries stay for as long as their checkpoints do.
pub fn update(folder: &Path, own: Vec<ProgressEntry>) -> Result<()> {
    let path = folder.join(NAME);
    if own.is_empty() && !path.exists() {
        return Ok(());
    }
    let Some(_lock) = AssignmentLock::take(folder, NAME)? else { return Ok(()) };
    let old = storage::read_plain_bytes(&path, MAX_BYTES).unwrap_or_default();
    let mut assignments = serde_json::from_slice::<Contents>(&old).unwrap_or_default().assignments;
    assignments.retain(|old| own.iter().all(|new| new.checkpoint != old.checkpoint));
    assignments.extend(own);
    assignments.retain(|entry| folder.join(&entry.checkpoint).exists());
    assignments.sort_by(|first, second| first.checkpoint.cmp(&second.checkpoint));
    let is_empty = assignments.is_empty();
    let new = serde_json::to_vec_pretty(&Contents { version: VERSION, assignments })?;
    match is_empty {
        true => unless_absent(fs::remove_file(&path)),
        false if new == old => Ok(()),
        false => storage::replace(&path, &new, None),
    }
    .with_context(|| format!("cannot write {}", path.display()))
}
