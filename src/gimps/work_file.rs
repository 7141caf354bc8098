//! `worktodo.txt`, read afresh under its lock. Every line that is not ours to remove is kept byte for byte.

use super::{Entry, Line, lock::Lock};
use crate::plumbing::storage;
use anyhow::{Context, Result, ensure};
use std::{
    fs,
    io::ErrorKind,
    path::{Path, PathBuf},
    time::Duration,
};

pub const WORK_FILE: &str = "worktodo.txt";
pub const ADD_FILE: &str = "worktodo.add";
const MAX_BYTES: u64 = 4 << 20;
const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();
/// A younger `worktodo.add` may be half written.
const SETTLING_TIME: Duration = Duration::from_secs(1);

/// Others wait while it exists, so it must never be kept across work on a device.
pub struct WorkFile {
    pub path: PathBuf,
    bytes: Vec<u8>,
    /// Whether a `worktodo.add` is still to be merged.
    pub expects_more: bool,
    /// Why one could not be, which is no reason to stop the other work.
    pub unmerged: Option<anyhow::Error>,
    _lock: Lock,
}

impl WorkFile {
    /// A file that does not exist is empty.
    pub(super) fn open(folder: &Path) -> Result<Self> {
        // This is AutoPrimeNet's order, and the other could deadlock with it.
        let lock = Lock::take(folder, WORK_FILE)?;
        let _add_lock = Lock::take(folder, ADD_FILE)?;
        let path = folder.join(WORK_FILE);
        let mut file = Self { bytes: read(&path)?, path, expects_more: false, unmerged: None, _lock: lock };
        file.unmerged = file.take_in(&folder.join(ADD_FILE)).err();
        Ok(file)
    }

    /// People write it without a lock, so it is moved aside first, and what they append meanwhile makes a new one.
    fn take_in(&mut self, addition: &Path) -> Result<()> {
        let aside = addition.with_added_extension("merging");
        if aside.exists() {
            self.merge(&aside)?;
        }
        let Ok(modified) = fs::metadata(addition).and_then(|file| file.modified()) else { return Ok(()) };
        self.expects_more = modified.elapsed().is_ok_and(|age| age < SETTLING_TIME);
        if self.expects_more {
            return Ok(());
        }
        // One that cannot be merged keeps its name.
        self.joined_with(addition)?;
        fs::rename(addition, &aside).with_context(|| format!("cannot move {}", addition.display()))?;
        self.merge(&aside)
    }

    fn merge(&mut self, addition: &Path) -> Result<()> {
        self.write(self.joined_with(addition)?)?;
        fs::remove_file(addition).with_context(|| format!("cannot delete {}", addition.display()))
    }

    fn joined_with(&self, addition: &Path) -> Result<Vec<u8>> {
        let added = read(addition)?;
        let added = added.strip_prefix(BYTE_ORDER_MARK).unwrap_or(&added);
        let added = [added, missing_newline(added)].concat();
        // After a kill in the middle of a merge, the lines are there already.
        if self.bytes.strip_suffix(&added[..]).is_some_and(|before| missing_newline(before).is_empty()) {
            return Ok(self.bytes.clone());
        }
        let joined = [&self.bytes, missing_newline(&self.bytes), &added].concat();
        ensure!(
            joined.len() as u64 <= MAX_BYTES,
            "{} would make the work file over {MAX_BYTES} bytes long",
            addition.display()
        );
        Ok(joined)
    }

    /// Each line as it stands in the file, and its meaning.
    pub fn lines<E: Entry>(&self) -> impl Iterator<Item = (&[u8], Line<E>)> {
        let text = self.bytes.strip_prefix(BYTE_ORDER_MARK).unwrap_or(&self.bytes);
        text.split_inclusive(|&byte| byte == b'\n').map(|line| (line, Line::parse(line)))
    }

    pub fn id_of<E: Entry + PartialEq>(&self, wanted: &E) -> Option<String> {
        self.lines::<E>().find_map(|(_, line)| match line {
            Line::Work { entry, id } if entry == *wanted => id,
            _ => None,
        })
    }

    /// Removes every line that asks for this work, since one result answers them all. Returns how many there were.
    pub fn remove<E: Entry + PartialEq>(&mut self, done: &E) -> Result<usize> {
        let mark = if self.bytes.starts_with(BYTE_ORDER_MARK) { BYTE_ORDER_MARK } else { b"" };
        let (mut rest, mut removed) = (mark.to_vec(), 0);
        for (bytes, line) in self.lines::<E>() {
            match line {
                Line::Work { entry, .. } if entry == *done => removed += 1,
                _ => rest.extend(bytes),
            }
        }
        self.write(rest).map(|()| removed)
    }

    fn write(&mut self, bytes: Vec<u8>) -> Result<()> {
        if bytes == self.bytes {
            return Ok(());
        }
        // The file may be a link to one that is kept elsewhere.
        let target = fs::canonicalize(&self.path).unwrap_or(self.path.clone());
        storage::replace(&target, &bytes, None).with_context(|| format!("cannot write {}", self.path.display()))?;
        self.bytes = bytes;
        Ok(())
    }
}

fn missing_newline(text: &[u8]) -> &'static [u8] {
    if text.is_empty() || text == BYTE_ORDER_MARK || text.ends_with(b"\n") { b"" } else { b"\n" }
}

fn read(path: &Path) -> Result<Vec<u8>> {
    let bytes = match storage::read_plain_bytes(path, MAX_BYTES) {
        Err(error) if error.kind() == ErrorKind::NotFound => Vec::new(),
        read => read.with_context(|| format!("cannot read {}", path.display()))?,
    };
    ensure!(!bytes.contains(&0), "{} has another encoding, such as UTF-16; save it as UTF-8", path.display());
    Ok(bytes)
}
