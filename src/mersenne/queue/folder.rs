//! A folder with work files and results.

use super::{FileSet, lock::Lock, unless_absent};
use crate::{platform::storage, util::encoding};
use anyhow::{Context, Result, anyhow, bail, ensure};
use nix::unistd::{AccessFlags, eaccess, geteuid};
use std::{
    fs,
    io::{self, ErrorKind, Read, Write},
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
};

pub struct Folder(pub PathBuf);

impl Folder {
    pub fn ensure_work_file(&self) -> Result<()> {
        let (folder, name) = (&self.0, FileSet::PLAIN.work());
        ensure!(folder.is_dir(), "{} is not a folder; name the one that holds {name}", folder.display());
        if FileSet::all_in(folder).is_empty() {
            let absence = || format!("there is no {}, and no worktodo-0.txt", folder.join(name).display());
            bail!(FileSet::misnamed_in(folder).next().unwrap_or_else(absence));
        }
        Ok(())
    }

    /// Checks the files that reporting a result will write.
    pub fn check_writable(&self, set: FileSet, plain_results: &str) -> Result<()> {
        let work_file = fs::canonicalize(self.0.join(set.work())).unwrap_or(self.0.join(set.work()));
        [self.0.join(set.results(plain_results)), work_file.with_file_name(".")].iter().try_for_each(|path| {
            unless_absent(eaccess(path, AccessFlags::W_OK).map_err(Into::into)).map_err(|cause| unwritable(path, cause))
        })
    }

    /// Appends the line whole or not at all, and syncs it. A retry first looks whether the line is already there.
    pub fn append_line(&self, name: &str, line: &str, is_retry: bool) -> Result<()> {
        let (_lock, path) = (Lock::take(&self.0, name)?, self.0.join(name));
        append(&path, line, is_retry).with_context(|| format!("cannot write {}", path.display()))
    }
}

/// The folder for a command that was given none.
pub fn own_folder(kind: &str) -> Result<PathBuf> {
    Ok(storage::state_folder().context("there is no folder for the checkpoint; set STATE_DIRECTORY")?.join(kind))
}

/// Yields nothing if the folder cannot be read.
pub fn entries_of(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path())
}

pub fn create_folder(folder: &Path) -> Result<()> {
    storage::create_folder(folder).with_context(|| format!("cannot create the folder {}", folder.display()))
}

/// Also writes a test file, so that a full disk shows now.
pub fn create_writable_folder(folder: &Path) -> Result<()> {
    create_folder(folder)?;
    tempfile::tempfile_in(folder)
        .and_then(|mut file| file.write_all(&[0; 4096]))
        .map_err(|cause| unwritable(folder, cause))
}

fn unwritable(path: &Path, cause: io::Error) -> anyhow::Error {
    let is_anothers = fs::metadata(path).is_ok_and(|metadata| metadata.uid() != geteuid().as_raw());
    let advice = match cause.kind() {
        ErrorKind::PermissionDenied if is_anothers => "; it belongs to another user, so change its owner with chown",
        _ => "",
    };
    anyhow!("cannot write to {}: {cause}{advice}", path.display())
}

fn append(path: &Path, line: &str, is_retry: bool) -> io::Result<()> {
    let file = storage::open_to_append(path)?;
    let mut length = file.metadata()?.len();
    if is_retry {
        let mut bytes = Vec::new();
        (&file).take(length).read_to_end(&mut bytes)?;
        let (old, ..) = encoding_rs::UTF_8.decode(&bytes);
        if old.lines().any(|old| old.trim() == line) {
            return file.sync_all();
        }
        // A crash may have cut the earlier try short.
        if let Some(part) = old.rsplit('\n').next().filter(|last| !last.is_empty() && line.starts_with(last)) {
            length -= encoding::encode_like(&bytes, part.as_bytes()).len() as u64;
            file.set_len(length)?;
        }
    }
    let written = storage::append_lines(&file, format!("{line}\n").as_bytes()).and_then(|()| file.sync_all());
    written.inspect_err(|_| drop(file.set_len(length)))?;
    storage::sync_folder_of(path);
    Ok(())
}
