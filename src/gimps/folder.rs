//! A folder with a work file and results.

use super::{
    WorkFile,
    lock::Lock,
    work_file::{ADD_FILE, WORK_FILE},
};
use crate::plumbing::storage;
use anyhow::{Context, Result, ensure};
use std::{
    io,
    io::{BufRead, BufReader, Read, Write},
    path::{Path, PathBuf},
};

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
