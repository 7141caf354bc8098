//! Two kinds of exclusion: claims among reaperd's own processes, and the `.lck` files that other programs respect.
//!
//! A `.lck` file is empty and has no owner, so one that a killed process leaves would stop everyone for good. Ours are
//! therefore hard links to the folder's `reaperd.lock`, and are held under a claim, which ends with its process. A
//! lock that is such a link and has no claim is known to be left over. Any other is waited for, however old.

use crate::plumbing::storage;
use anyhow::{Context, Result};
use std::{
    fs, io,
    io::ErrorKind,
    os::{fd::AsRawFd, unix::fs::MetadataExt},
    path::{Path, PathBuf},
};

const CLAIMS_FILE: &str = "reaperd.lock";

/// Nothing is wrong: try again soon.
#[derive(Debug, thiserror::Error)]
#[error("waiting for {} to go; delete it only if no other program is using the folder", .0.display())]
pub struct Busy(PathBuf);

/// The kernel's lock on one byte of the folder's claims file.
pub struct Claim(fs::File);

impl Claim {
    /// `None` if another task or process has this name.
    pub fn take(folder: &Path, name: &str) -> Result<Option<Self>> {
        let path = folder.join(CLAIMS_FILE);
        let file = storage::open_to_append(&path).with_context(|| format!("cannot write {}", path.display()))?;
        let byte = libc::flock {
            l_type: libc::F_WRLCK as _,
            l_whence: libc::SEEK_SET as _,
            // Two names with one sum would only take turns.
            l_start: (crc32fast::hash(name.as_bytes()) >> 1) as _,
            l_len: 1,
            l_pid: 0,
        };
        // SAFETY: the file is open, and the call only reads the description.
        if unsafe { libc::fcntl(file.as_raw_fd(), libc::F_OFD_SETLK, &byte) } == 0 {
            return Ok(Some(Self(file)));
        }
        match io::Error::last_os_error() {
            error if error.kind() == ErrorKind::WouldBlock => Ok(None),
            error => Err(error).with_context(|| format!("cannot lock {}", path.display())),
        }
    }
}

/// `FILE.lck`, until it is dropped.
pub struct Lock {
    path: PathBuf,
    _claim: Claim,
}

impl Lock {
    /// Never waits, but fails with [`Busy`].
    pub fn take(folder: &Path, name: &str) -> Result<Self> {
        let path = folder.join(name).with_added_extension("lck");
        let claim = Claim::take(folder, name)?.ok_or_else(|| Busy(path.clone()))?;
        match fs::hard_link(folder.join(CLAIMS_FILE), &path) {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => {
                let inode = |file: io::Result<fs::Metadata>| file.map(|file| file.ino()).ok();
                anyhow::ensure!(inode(fs::metadata(&path)) == inode(claim.0.metadata()), Busy(path));
            }
            linked => linked.with_context(|| format!("cannot create {} as a hard link", path.display()))?,
        }
        Ok(Self { path, _claim: claim })
    }
}

impl Drop for Lock {
    fn drop(&mut self) {
        // If this fails, the next turn takes the lock over and tries again.
        let _ = fs::remove_file(&self.path);
    }
}
