//! Lines that reach a work file or a `worktodo.add` after reaperd has replaced or deleted it.

use super::{
    lines::{missing_newline, whole_lines},
    snapshot::{SETTLING_TIME, Snapshot},
};
use anyhow::Result;
use std::time::{Duration, Instant};

/// How long a file is watched after its last change, if it cannot be known whether it has a writer.
pub const WATCH_TIME: Duration = Duration::from_secs(3600);
/// Each watched file takes a file descriptor. Past this many, an old one is closed.
const MAX_FILES: usize = 64;

/// A file that no longer has a name.
struct UnlinkedFile {
    snapshot: Snapshot,
    /// The length of the text that was taken from it. An unfinished last line is taken again if it grows.
    taken: usize,
    changed: Instant,
    has_writer: Option<bool>,
}

#[derive(Default)]
pub struct UnlinkedFiles {
    /// The oldest first.
    files: Vec<UnlinkedFile>,
    /// Lines that have been collected, and are not in the work file yet.
    pub late_lines: Vec<u8>,
}

impl UnlinkedFiles {
    /// `text` is what has been taken from the file.
    pub fn watch(&mut self, snapshot: Snapshot, text: &[u8]) {
        if self.files.len() == MAX_FILES {
            self.files.remove(self.files.iter().position(|file| file.has_writer == Some(false)).unwrap_or(0));
        }
        let taken = whole_lines(text).len();
        self.files.push(UnlinkedFile { snapshot, taken, changed: Instant::now(), has_writer: None });
    }

    pub fn expect_more(&self) -> bool {
        self.files.iter().any(UnlinkedFile::is_being_written)
    }

    /// Collects the late lines, and closes the files that can get no more.
    pub fn gather(&mut self) -> Result<()> {
        let mut gathered = Ok(());
        self.files.retain_mut(|file| match file.take_late_lines(&mut self.late_lines) {
            Ok(()) => file.may_get_more(),
            failed => {
                gathered = failed;
                false
            }
        });
        gathered
    }
}

impl UnlinkedFile {
    fn may_get_more(&self) -> bool {
        let watch_time = if self.has_writer.is_some() { SETTLING_TIME } else { WATCH_TIME };
        self.is_being_written() || self.changed.elapsed() < watch_time
    }

    fn is_being_written(&self) -> bool {
        self.has_writer == Some(true) || self.snapshot.has_length_changed()
    }

    fn take_late_lines(&mut self, lines: &mut Vec<u8>) -> Result<()> {
        self.has_writer = self.snapshot.has_writer();
        if self.snapshot.has_length_changed() && !self.snapshot.may_be_half_written() {
            let text = self.snapshot.read()?;
            // If the file has shrunk, it was rewritten, and all of it is new.
            let late = text.get(self.taken..).unwrap_or(&text);
            lines.extend([late, missing_newline(late)].concat());
            (self.taken, self.changed) = (whole_lines(&text).len(), Instant::now());
        }
        Ok(())
    }
}
