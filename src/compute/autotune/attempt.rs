//! Remembers the variants during which reaperd has ended, so that one that crashes a driver is not tried at every start.
//!
//! Each attempt is an empty file in the cache folder, which is deleted when the attempt ends. That works even if
//! `tuning.json` cannot be written.

use crate::{compute::tuning_store::Key, platform::storage};
use serde_json::json;
use std::{fs, path::PathBuf, process};
use tempfile::TempPath;

/// A variant is given up once the process has ended this often while trying it. Once may be chance.
const MAX_UNFINISHED: usize = 2;

pub struct Attempt(Option<TempPath>);

fn folder() -> Option<PathBuf> {
    Some(storage::cache_folder()?.join("attempts"))
}

fn key_prefix(key: &Key) -> String {
    format!("{:08x}-", crc32fast::hash(json!(key).to_string().as_bytes()))
}

fn prefix(key: &Key, variant: &str) -> String {
    format!("{}{:08x}-", key_prefix(key), crc32fast::hash(variant.as_bytes()))
}

fn own_suffix() -> String {
    format!(".{}", process::id())
}

fn files(has_name: impl Fn(&str) -> bool) -> impl Iterator<Item = PathBuf> {
    let entries = folder().into_iter().flat_map(fs::read_dir).flatten().flatten();
    entries.filter(move |entry| has_name(&entry.file_name().to_string_lossy())).map(|entry| entry.path())
}

impl Attempt {
    pub fn begin(key: &Key, variant: &str) -> Self {
        let folder = folder().filter(|folder| storage::create_folder(folder).is_ok());
        let create = |folder| {
            tempfile::Builder::new().prefix(&prefix(key, variant)).suffix(&own_suffix()).tempfile_in(folder).ok()
        };
        Self(folder.and_then(create).map(|file| file.into_temp_path()))
    }

    /// Counts it as unfinished although the process goes on.
    pub fn abandon(self) {
        drop(self.0.map(TempPath::keep));
    }

    pub fn is_barred(key: &Key, variant: &str) -> bool {
        let prefix = prefix(key, variant);
        files(|name| name.starts_with(&prefix)).count() >= MAX_UNFINISHED
    }

    pub fn forget_all(key: &Key) {
        let prefix = key_prefix(key);
        files(|name| name.starts_with(&prefix)).for_each(|file| drop(fs::remove_file(file)));
    }
}

/// For a process that the user ends, which says nothing against the variant that it was trying.
pub fn forget_own_attempts() {
    files(|name| name.ends_with(&own_suffix())).for_each(|file| drop(fs::remove_file(file)));
}
