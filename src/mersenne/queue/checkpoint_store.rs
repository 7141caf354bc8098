//! A checkpoint and its older copies, whatever they hold.

use crate::platform::storage;
use anyhow::{Context, Result, ensure};
use serde::de::DeserializeOwned;
use std::{
    fs,
    io::{self, ErrorKind},
    path::{Path, PathBuf},
};
use tracing::error;

/// A checkpoint that is sound, but not for this release. It is never set aside or overwritten.
#[derive(Debug, thiserror::Error)]
#[error("its version is {found}, and this release reads {known}")]
struct OtherVersion {
    found: serde_json::Value,
    known: u64,
}

/// Parses a checkpoint's JSON, whose `version` must be the `known` one.
pub fn parse_versioned<T: DeserializeOwned>(json: &[u8], known: u64) -> Result<T> {
    let fields: serde_json::Value = serde_json::from_slice(json)?;
    ensure!(fields["version"] == known, OtherVersion { found: fields["version"].clone(), known });
    Ok(serde_json::from_value(fields)?)
}

/// The paths of the copies, newest first.
pub struct CheckpointStore(Vec<PathBuf>);

impl CheckpointStore {
    /// Each older copy has one of these endings after the name.
    pub fn new(path: PathBuf, older: &[&str]) -> Self {
        let older = Vec::from_iter(older.iter().map(|ending| path.with_added_extension(ending)));
        Self([vec![path], older].concat())
    }

    pub fn newest(self) -> Option<PathBuf> {
        self.0.into_iter().find(|path| path.is_file())
    }

    /// The newest sound copy. A damaged one is reported and set aside.
    pub fn load<T>(&self, max_bytes: u64, decode: impl Fn(&[u8]) -> Result<T>) -> Result<Option<T>> {
        for path in &self.0 {
            let decoded = match storage::read_plain_bytes(path, max_bytes) {
                Err(error) if error.kind() == ErrorKind::NotFound => continue,
                Err(error) if error.kind() == ErrorKind::FileTooLarge => Err(error.into()),
                read => decode(&read.with_context(|| format!("cannot read {}", path.display()))?),
            };
            let problem = match decoded {
                Ok(checkpoint) => return Ok(Some(checkpoint)),
                Err(problem) if problem.is::<OtherVersion>() => {
                    return Err(problem.context(format!("cannot use {}", path.display())));
                }
                Err(problem) => problem,
            };
            let aside = path.with_added_extension("damaged");
            fs::rename(path, &aside).with_context(|| format!("cannot move the damaged {}", path.display()))?;
            error!(
                "{} is damaged ({problem:#}), so any work that no other copy records is done again; it is kept as {}",
                path.display(),
                aside.display()
            );
        }
        Ok(None)
    }

    pub fn save(&self, contents: &[u8]) -> Result<()> {
        let (path, older) = (&self.0[0], &self.0[1..]);
        let age = |pair: &[PathBuf]| unless_absent(fs::rename(&pair[0], &pair[1]));
        // After a kill or a full disk, an older copy may be the only one, and stays where it is.
        let aged = older.windows(2).rev().filter(|_| path.exists()).try_for_each(age);
        aged.and_then(|()| storage::replace(path, contents, older.first().map(Path::new)))
            .with_context(|| format!("cannot write {}", path.display()))
    }

    /// The oldest copy goes first, because alone it would look like unfinished work.
    pub fn delete(&self) -> Result<()> {
        self.0.iter().rev().try_for_each(|path| {
            unless_absent(fs::remove_file(path)).with_context(|| format!("cannot delete {}", path.display()))
        })
    }
}

/// Ignores a missing file, for an operation that may have been done already.
pub fn unless_absent(done: io::Result<()>) -> io::Result<()> {
    done.or_else(|error| if error.kind() == ErrorKind::NotFound { Ok(()) } else { Err(error) })
}
