//! Two kinds of lock: [`AssignmentLock`] among reaperd's own processes, and the `.lck` files that other programs
//! respect.
//!
//! A `.lck` file is empty and has no owner, so one that a killed process leaves would stop everyone for good. Ours are
//! therefore hard links to the folder's `reaperd.lock`, and are held under a kernel lock, which ends with its process.
//! Such a link without its kernel lock is known to be stale. Any other `.lck` file is waited for, however old.

use crate::platform::storage;
use anyhow::{Context, Result};
use nix::{
    errno::Errno,
    fcntl::{
        FcntlArg::{F_OFD_GETLK, F_OFD_SETLK},
        fcntl,
    },
};
use std::{
    fs,
    io::{self, ErrorKind},
    path::{Path, PathBuf},
};

const LOCK_FILE: &str = "reaperd.lock";

/// Nothing is wrong: try again soon.
#[derive(Debug, thiserror::Error)]
pub enum Busy {
    #[error("waiting for {} to go; delete it only if no other program is using the folder", .0.display())]
    Lock(PathBuf),
    #[error("waiting for another program to finish writing {}", .0.display())]
    Writer(PathBuf),
}

/// Two `fcntl` locks: on one byte of the folder's `reaperd.lock`, and on the same byte of the folder itself.
///
/// Only the file's lock reaches other machines on a network. Only the folder's survives if the file is deleted.
pub struct AssignmentLock {
    /// Dropped first, so that whoever gets the file's lock next also gets the folder's.
    _folder: fs::File,
    file: fs::File,
}

impl AssignmentLock {
    /// `None` if another task or process has locked this name.
    pub fn take(folder: &Path, name: &str) -> Result<Option<Self>> {
        let path = folder.join(LOCK_FILE);
        let file = storage::open_to_lock(&path).with_context(|| format!("cannot write {}", path.display()))?;
        let byte = |kind: libc::c_int| libc::flock {
            l_type: kind as _,
            l_whence: libc::SEEK_SET as _,
            // Two names with the same CRC would only wait for each other.
            l_start: (crc32fast::hash(name.as_bytes()) >> 1) as _,
            l_len: 1,
            l_pid: 0,
        };
        let lock = || -> io::Result<Option<Self>> {
            match fcntl(&file, F_OFD_SETLK(&byte(libc::F_WRLCK))) {
                Err(Errno::EAGAIN) => return Ok(None),
                locked => locked?,
            };
            // A folder takes only shared locks, so ours counts if nobody else has one.
            let (folder, mut other) = (fs::File::open(path.with_file_name("."))?, byte(libc::F_WRLCK));
            fcntl(&folder, F_OFD_SETLK(&byte(libc::F_RDLCK)))?;
            fcntl(&folder, F_OFD_GETLK(&mut other))?;
            Ok((libc::c_int::from(other.l_type) == libc::F_UNLCK).then_some(Self { file, _folder: folder }))
        };
        lock().with_context(|| format!("cannot lock {}", path.display()))
    }
}

/// `FILE.lck`, until it is dropped.
pub struct Lock {
    path: PathBuf,
    _lock: AssignmentLock,
}

impl Lock {
    /// Never waits, but fails with [`Busy`].
    pub fn take(folder: &Path, name: &str) -> Result<Self> {
        let path = folder.join(name).with_added_extension("lck");
        let lock = AssignmentLock::take(folder, name)?.ok_or_else(|| Busy::Lock(path.clone()))?;
        match fs::hard_link(folder.join(LOCK_FILE), &path) {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => {
                anyhow::ensure!(storage::is_same_file(&lock.file, &path), Busy::Lock(path));
            }
            // Somebody has just deleted `reaperd.lock`, and the next try creates it again.
            Err(error) if error.kind() == ErrorKind::NotFound => anyhow::bail!(Busy::Lock(path)),
            // FAT has no hard links, so there a lock that a kill leaves looks like another program's.
            Err(_) => match fs::File::create_new(&path) {
                Err(error) if error.kind() == ErrorKind::AlreadyExists => anyhow::bail!(Busy::Lock(path)),
                created => drop(created.with_context(|| format!("cannot create {}", path.display()))?),
            },
            Ok(()) => {}
        }
        Ok(Self { path, _lock: lock })
    }
}

impl Drop for Lock {
    fn drop(&mut self) {
        // If this fails, the next `take` sees a stale lock and takes it over.
        let _ = fs::remove_file(&self.path);
    }
}
