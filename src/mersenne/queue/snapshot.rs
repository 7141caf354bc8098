//! One reading of a file that people and programs write without a lock.
//!
//! A program that has opened the file goes on writing to it after it was replaced or deleted. So the snapshot keeps
//! the file open too, and can read what arrives there later.

use super::lines::missing_newline;
use crate::{platform::storage, util::encoding};
use anyhow::{Context, Result, ensure};
use nix::{sys::statfs::fstatfs, unistd::geteuid};
use std::{
    fs,
    io::{self, ErrorKind, Seek},
    os::{fd::AsRawFd, unix::fs::MetadataExt},
    path::{Path, PathBuf},
    time::Duration,
};

pub const MAX_BYTES: u64 = 4 << 20;
/// A file that was written more recently may be half written.
pub const SETTLING_TIME: Duration = Duration::from_secs(1);
/// How long another user's file counts as being written if it ends in the middle of a line.
const UNFINISHED_LINE_TIME: Duration = Duration::from_secs(60);
const F_SETSIG: libc::c_int = 10;
/// NFS, CIFS and SMB2 also refuse a lease when their server has not granted one.
const NETWORK_FILE_SYSTEMS: [u32; 3] = [0x6969, 0xff53_4d42, 0xfe53_4d42];

pub struct Snapshot {
    path: PathBuf,
    file: fs::File,
    /// The file's size in bytes when it was last read.
    pub length: u64,
    pub byte_order_mark: Vec<u8>,
}

impl Snapshot {
    /// `None` if there is no such file.
    pub fn open(path: &Path) -> Result<Option<Self>> {
        let file = match storage::open_plain_file(path) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
            opened => opened.with_context(|| format!("cannot read {}", path.display()))?,
        };
        Ok(Some(Self { path: path.into(), file, length: 0, byte_order_mark: Vec::new() }))
    }

    /// The whole text, without a byte-order mark. UTF-16 becomes UTF-8, and any other bytes stay as they are, because
    /// a comment may be in any encoding.
    pub fn read(&mut self) -> Result<Vec<u8>> {
        let mut read = || {
            self.file.rewind()?;
            let mut bytes = storage::read_bytes(&self.file, MAX_BYTES)?;
            (self.length, self.byte_order_mark) = (bytes.len() as u64, encoding::mark_of(&bytes).into());
            if encoding::is_utf16(&bytes) {
                return Ok(encoding::decode(&bytes)?.into_bytes());
            }
            ensure!(!bytes.contains(&0), "it has another encoding, or a mix of two; save it as UTF-8");
            bytes.drain(..self.byte_order_mark.len());
            Ok(bytes)
        };
        read().with_context(|| format!("cannot read {}", self.path.display()))
    }

    /// Compares with the last reading.
    pub fn has_length_changed(&self) -> bool {
        self.file.metadata().is_ok_and(|metadata| metadata.len() != self.length)
    }

    pub fn inode(&self) -> u64 {
        self.file.metadata().map_or(0, |metadata| metadata.ino())
    }

    fn is_younger_than(&self, time: Duration) -> bool {
        let modified = self.file.metadata().and_then(|metadata| metadata.modified());
        modified.is_ok_and(|modified| modified.elapsed().is_ok_and(|age| age < time))
    }

    pub fn has_settled(&self) -> bool {
        !self.is_younger_than(SETTLING_TIME)
    }

    /// Whether the file is another user's, so that its writers cannot be seen.
    pub fn is_foreign(&self) -> bool {
        self.file.metadata().is_ok_and(|metadata| metadata.uid() != geteuid().as_raw()) && self.has_writer().is_none()
    }

    pub fn is_being_written(&self) -> bool {
        let ends_mid_line = || storage::ends_mid_line(&self.file).unwrap_or(false);
        self.has_writer()
            .unwrap_or_else(|| self.is_foreign() && self.is_younger_than(UNFINISHED_LINE_TIME) && ends_mid_line())
    }

    /// Where writers cannot be seen, a recent change counts as one.
    pub fn may_be_half_written(&self) -> bool {
        self.is_being_written() || (self.has_writer().is_none() && !self.has_settled())
    }

    /// For a draft that is about to get this name.
    pub fn moving_to(self, path: &Path) -> Self {
        Self { path: path.into(), ..self }
    }

    /// Whether the path still names this file, and the file still starts with `text`. Appended lines count as unread.
    pub fn still_starts_with(&mut self, text: &[u8]) -> Result<bool> {
        let now = self.read()?;
        if now.len() != text.len() {
            self.length = 0;
        }
        Ok(now.starts_with(text)
            && (now.len() == text.len() || missing_newline(text).is_empty())
            && !self.is_being_written()
            && storage::is_same_file(&self.file, &self.path))
    }

    /// Whether any process has the file open for writing, in which case Linux refuses a read lease. That cannot be
    /// known of another user's file, or over a network.
    pub fn has_writer(&self) -> Option<bool> {
        if NETWORK_FILE_SYSTEMS.contains(&(fstatfs(&self.file).ok()?.filesystem_type().0 as u32)) {
            return None;
        }
        // SAFETY: the file is open, and these commands take a number.
        let fcntl = |command, value: libc::c_int| unsafe { libc::fcntl(self.file.as_raw_fd(), command, value) } == 0;
        // A writer that comes during the lease raises a signal. The default one would end the process.
        if fcntl(F_SETSIG, libc::SIGURG) && fcntl(libc::F_SETLEASE, libc::F_RDLCK) {
            fcntl(libc::F_SETLEASE, libc::F_UNLCK);
            return Some(false);
        }
        (io::Error::last_os_error().kind() == ErrorKind::WouldBlock).then_some(true)
    }
}
