//! A folder with a work file and results.

use super::{
    Entry, WorkFile,
    lock::Lock,
    work_file::{ADD_FILE, WORK_FILE},
};
use crate::plumbing::storage;
use anyhow::{Context, Result, ensure};
use std::{
    fmt, fs, io,
    io::{BufRead, BufReader, Read, Write},
    path::{Path, PathBuf},
};
use tracing::{info, warn};

pub struct Folder(pub PathBuf);

impl Folder {
    pub fn ensure_work_file(&self) -> Result<()> {
        ensure!(self.0.is_dir(), "{} is not a folder; name the one that holds {WORK_FILE}", self.0.display());
        let exists = [WORK_FILE, ADD_FILE].iter().any(|name| self.0.join(name).exists());
        ensure!(exists, "there is no {}", self.work_file_path().display());
        Ok(())
    }

    pub fn work_file_path(&self) -> PathBuf {
        self.0.join(WORK_FILE)
    }

    /// Fails with [`super::Busy`] while another program has it.
    pub fn work_file(&self) -> Result<WorkFile> {
        WorkFile::open(&self.0)
    }

    /// Appends the line whole or not at all, and syncs it. If an earlier try `may_have_landed`, it looks first.
    pub fn append_result(&self, name: &str, line: &str, may_have_landed: bool) -> Result<()> {
        let (_lock, path) = (Lock::take(&self.0, name)?, self.0.join(name));
        append(&path, line, may_have_landed).with_context(|| format!("cannot write {}", path.display()))
    }

    /// Removes the lines of work whose result is in.
    pub fn strike_off<E: Entry + PartialEq + fmt::Display>(&self, done: &E) -> Result<()> {
        let lines = self.work_file()?.remove(done)?;
        if lines > 1 {
            warn!("{lines} lines asked for {done}; they were all removed, and share one result");
        }
        Ok(())
    }

    /// Says that there is nothing to take up, while others work on `queued` assignments.
    pub fn remark_on_idleness<E: Entry>(&self, heading: &str, queued: usize) {
        if let Err(absence) = self.ensure_work_file() {
            return warn!("{heading}{absence}");
        }
        let others = if queued > 0 { " that is free to be taken" } else { "" };
        info!("{heading}{} has no more {}{others}", self.work_file_path().display(), E::JOB);
    }

    /// For a command that has found no more to do.
    pub fn verdict(&self, has_left_some: bool) -> Result<()> {
        ensure!(!has_left_some, "some work was not done, for the reasons above");
        self.ensure_work_file()
    }
}

/// For the files of a command that was given no folder.
pub fn own_folder(kind: &str) -> Result<PathBuf> {
    Ok(storage::state_folder().context("there is no folder for the checkpoint; set STATE_DIRECTORY")?.join(kind))
}

pub fn create_folder(folder: &Path) -> Result<()> {
    fs::create_dir_all(folder).with_context(|| format!("cannot create the folder {}", folder.display()))
}

fn append(path: &Path, line: &str, may_have_landed: bool) -> io::Result<()> {
    let mut file = storage::open_to_append(path)?;
    let length = file.metadata()?.len();
    let mut last_line = Vec::new();
    if may_have_landed {
        for old in BufReader::new((&file).take(length)).split(b'\n') {
            last_line = old?;
            if last_line.trim_ascii() == line.as_bytes() {
                return file.sync_all();
            }
        }
    }
    let text = match line.as_bytes().strip_prefix(&last_line[..]) {
        _ if !storage::ends_mid_line(&file, length)? => [line.as_bytes(), b"\n"].concat(),
        // A crash has cut the earlier try short.
        Some(rest) if may_have_landed => [rest, b"\n"].concat(),
        _ => [b"\n", line.as_bytes(), b"\n"].concat(),
    };
    file.write_all(&text).and_then(|()| file.sync_all()).inspect_err(|_| drop(file.set_len(length)))?;
    storage::sync_folder_of(path);
    Ok(())
}
