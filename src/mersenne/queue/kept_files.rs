//! Another user's work file or `worktodo.add` may have a writer that cannot be seen, and that outlasts reaperd. So once
//! its lines are taken, such a file is not deleted, but kept for a while under a name that says how much was taken.

use super::{entries_of, late_lines::WATCH_TIME, lines::whole_lines, snapshot::Snapshot};
use anyhow::{Context, Result};
use std::{
    fs,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
    time::{Duration, UNIX_EPOCH},
};

/// `worktodo.<inode>-<length>-<taken>.kept`, or the same for a numbered work file.
pub struct KeptFile {
    path: PathBuf,
    /// The file's size when it was last read.
    length: u64,
    /// How much decoded text was taken. An unfinished last line is taken again if it grows.
    taken: usize,
}

/// `text` is what was last read from the file.
pub fn name_for(work_file: &Path, file: &Snapshot, text: &[u8]) -> PathBuf {
    work_file.with_extension(format!("{}-{}-{}.kept", file.inode(), file.length, whole_lines(text).len()))
}

pub fn all_beside(work_file: &Path) -> Vec<KeptFile> {
    let parse = |path: PathBuf| {
        let (stem, ending) = path.file_name()?.to_str()?.split_once('.')?;
        let ending = ending.strip_suffix(".kept").filter(|_| work_file.file_stem() == Some(stem.as_ref()))?;
        let mut numbers = ending.split('-').skip(1);
        let (length, taken) = (numbers.next()?.parse().ok()?, numbers.next()?.parse().ok()?);
        Some(KeptFile { path, length, taken })
    };
    entries_of(&work_file.with_file_name(".")).filter_map(parse).collect()
}

impl KeptFile {
    /// Gives any late lines to `add`, or else deletes the file if its time is up. Returns whether more are coming.
    pub fn drain(self, add: impl FnOnce(&[u8]) -> Result<()>) -> Result<bool> {
        let Ok(metadata) = fs::metadata(&self.path) else { return Ok(false) };
        if metadata.len() == self.length {
            // The rename to `.kept` set the ctime, so the watch time counts from then.
            let changed = UNIX_EPOCH + Duration::from_secs(metadata.ctime().try_into().unwrap_or(0));
            if changed.elapsed().is_ok_and(|age| age > WATCH_TIME) {
                let _ = fs::remove_file(&self.path);
            }
            return Ok(false);
        }
        let Some(mut file) = Snapshot::open(&self.path)?.filter(|file| !file.may_be_half_written()) else {
            return Ok(true);
        };
        let text = file.read()?;
        add(text.get(self.taken..).unwrap_or(&text))?;
        let renamed = fs::rename(&self.path, name_for(&self.path.with_extension(""), &file, &text));
        renamed.with_context(|| format!("cannot move {}", self.path.display())).map(|()| false)
    }
}
