//! One work file, read afresh under its lock. Every line that is not ours to remove is kept byte for byte, and so is
//! every line that somebody writes without the lock.

use super::{
    Busy, Entry, FileSet, Line, kept_files,
    late_lines::UnlinkedFiles,
    lines::{Lines, missing_newline, whole_lines},
    lock::Lock,
    snapshot::{MAX_BYTES, Snapshot},
};
use crate::{platform::storage::Draft, util::encoding};
use anyhow::{Context, Result, ensure};
use std::{
    fmt, fs,
    path::{Path, PathBuf},
};
use tracing::{info, warn};

const UTF8_MARK: &[u8] = "\u{feff}".as_bytes();

pub struct WorkFile<E> {
    folder: PathBuf,
    pub set: FileSet,
    pub path: PathBuf,
    pub lines: Lines<E>,
    /// The file that the lines were read from, or `None` if it does not exist.
    snapshot: Option<Snapshot>,
    /// A UTF-8 byte-order mark, if the file has one. Rewriting keeps it.
    byte_order_mark: &'static [u8],
    /// Whether lines may be missing, because somebody was writing the file as it was read.
    is_partial: bool,
    unlinked: UnlinkedFiles,
    /// Whether somebody is still writing lines.
    pub expects_more: bool,
    /// Why some lines could not be added, which is no reason to stop the other work.
    pub unmerged: Option<anyhow::Error>,
}

impl<E: Entry + PartialEq> WorkFile<E> {
    /// There are no lines until the first [`Self::refresh`].
    pub fn new(folder: &Path, set: FileSet) -> Self {
        Self {
            folder: folder.into(),
            set,
            path: folder.join(set.work()),
            lines: Lines::new(),
            snapshot: None,
            byte_order_mark: b"",
            is_partial: false,
            unlinked: UnlinkedFiles::default(),
            expects_more: false,
            unmerged: None,
        }
    }

    /// Reads the file, and merges any new lines into it. Fails with [`Busy`] while another program has the lock. Other
    /// programs wait for the returned lock, so it must never be kept across work on a device.
    pub fn refresh(&mut self) -> Result<Lock> {
        // AutoPrimeNet takes the locks in this order, so the reverse could deadlock with it.
        let lock = Lock::take(&self.folder, &self.set.work())?;
        let _add_lock = Lock::take(&self.folder, &self.set.add())?;
        self.snapshot = Snapshot::open(&self.path)?;
        self.expects_more = self.has_writer();
        let mut text = self.snapshot.as_mut().map(Snapshot::read).transpose()?.unwrap_or_default();
        if self.expects_more {
            // Half a line may ask for other work than the whole.
            text.truncate(whole_lines(&text).len());
        }
        self.is_partial = self.expects_more || self.snapshot.as_ref().is_some_and(Snapshot::may_be_half_written);
        self.byte_order_mark = if self.mark_on_disk() == UTF8_MARK { UTF8_MARK } else { b"" };
        self.lines.update(text);

        let added =
            self.convert_to_utf8().and(self.merge_add_file()).and(self.merge_late_lines()).and(self.merge_kept_files());
        self.expects_more |= self.unlinked.expect_more() || added.as_ref().is_err_and(|cause| cause.is::<Busy>());
        self.unmerged = added.err();
        Ok(lock)
    }

    pub fn entries(&self) -> impl Iterator<Item = &E> {
        self.lines.iter().filter_map(|(_, line)| if let Line::Work { entry, .. } = line { Some(entry) } else { None })
    }

    /// As of the last reading. It is `None` if no line asks for this work.
    pub fn id_of(&self, wanted: &E) -> Option<Option<String>> {
        let ids = self.lines.iter().filter_map(|(_, line)| match line {
            Line::Work { entry, id } if entry == wanted => Some(id),
            _ => None,
        });
        ids.min_by_key(|id| id.is_none()).cloned()
    }

    /// Reads the file afresh.
    pub fn contains(&mut self, wanted: &E) -> Result<bool> {
        let (_lock, has_line) = (self.refresh()?, self.id_of(wanted).is_some());
        ensure!(has_line || !self.is_partial, Busy::Writer(self.path.clone()));
        Ok(has_line)
    }

    /// Removes every line that asks for this work.
    pub fn remove(&mut self, done: &E) -> Result<()>
    where
        E: fmt::Display,
    {
        let is_done = |_: &[u8], line: &Line<E>| matches!(line, Line::Work { entry, .. } if entry == done);
        let removed = self.extract(is_done, |_| Ok(()))?;
        ensure!(removed > 0 || !self.is_partial, Busy::Writer(self.path.clone()));
        if removed > 1 {
            warn!("{removed} lines asked for {done}; they were all removed, and share one result");
        }
        Ok(())
    }

    /// Gives each line that `is_chosen` to `keep`, and only then takes it out of the file. Returns their number.
    pub fn extract(
        &mut self,
        is_chosen: impl Fn(&[u8], &Line<E>) -> bool,
        mut keep: impl FnMut(&[u8]) -> Result<()>,
    ) -> Result<usize> {
        let _lock = self.refresh()?;
        let (mut rest, mut count) = (Vec::with_capacity(self.lines.text().len()), 0);
        for (bytes, line) in self.lines.iter() {
            if is_chosen(bytes, line) {
                keep(bytes)?;
                count += 1;
            } else {
                rest.extend_from_slice(bytes);
            }
        }
        self.write(rest)?;
        // The process may end before the next reading, which reports any failure.
        let _ = self.merge_late_lines();
        Ok(count)
    }

    fn has_writer(&self) -> bool {
        self.snapshot.as_ref().is_some_and(Snapshot::is_being_written)
    }

    fn mark_on_disk(&self) -> &[u8] {
        self.snapshot.as_ref().map_or(&[], |snapshot| &snapshot.byte_order_mark)
    }

    /// GIMPS's other programs cannot read UTF-16, and a line that a shell appends to it would be lost.
    fn convert_to_utf8(&mut self) -> Result<()> {
        if encoding::is_utf16(self.mark_on_disk()) {
            self.replace(self.lines.text().into())?;
            info!("{} was in UTF-16, and is now in UTF-8", self.path.display());
        }
        Ok(())
    }

    /// `worktodo.add` is renamed first, so that lines appended meanwhile go to a new file.
    fn merge_add_file(&mut self) -> Result<()> {
        let path = self.folder.join(self.set.add());
        let aside = path.with_added_extension("merging");
        self.merge(&aside)?;
        let Some(mut addition) = Snapshot::open(&path)? else { return Ok(()) };
        if !addition.has_settled() {
            self.expects_more = true;
            return Ok(());
        }
        ensure!(!addition.is_being_written(), Busy::Writer(path));
        // An empty file may still wait for a download, and a file that cannot be merged keeps its name.
        let text = addition.read()?;
        if text.is_empty() {
            return Ok(());
        }
        self.joined_with(&text, &path)?;
        fs::rename(&path, &aside).with_context(|| format!("cannot move {}", path.display()))?;
        self.merge(&aside)
    }

    fn merge(&mut self, path: &Path) -> Result<()> {
        let Some(mut addition) = Snapshot::open(path)? else { return Ok(()) };
        let text = addition.read()?;
        self.write(self.joined_with(&text, path)?)?;
        if addition.is_foreign() {
            let kept = kept_files::name_for(&self.path, &addition, &text);
            return fs::rename(path, kept).with_context(|| format!("cannot move {}", path.display()));
        }
        fs::remove_file(path).with_context(|| format!("cannot delete {}", path.display()))?;
        self.unlinked.watch(addition, &text);
        Ok(())
    }

    fn merge_late_lines(&mut self) -> Result<()> {
        let gathered = self.unlinked.gather();
        if !self.unlinked.late_lines.is_empty() {
            self.write(self.joined_with(&self.unlinked.late_lines, &self.path)?)?;
            self.unlinked.late_lines.clear();
        }
        gathered
    }

    fn merge_kept_files(&mut self) -> Result<()> {
        let files = kept_files::all_beside(&self.path);
        let drain = |file: kept_files::KeptFile| {
            self.expects_more |= file.drain(|late| self.write(self.joined_with(late, &self.path)?))?;
            Ok(())
        };
        files.into_iter().map(drain).fold(Ok(()), Result::and)
    }

    fn joined_with(&self, added: &[u8], source: &Path) -> Result<Vec<u8>> {
        let (own, added) = (self.lines.text(), [added, missing_newline(added)].concat());
        // After a kill in the middle of a merge, the lines are there already.
        if own.strip_suffix(&added[..]).is_some_and(|before| missing_newline(before).is_empty()) {
            return Ok(own.into());
        }
        let joined = [own, missing_newline(own), &added].concat();
        ensure!(
            (self.byte_order_mark.len() + joined.len()) as u64 <= MAX_BYTES,
            "the lines of {} would make the work file over {MAX_BYTES} bytes long",
            source.display()
        );
        Ok(joined)
    }

    fn write(&mut self, text: Vec<u8>) -> Result<()> {
        if text == self.lines.text() { Ok(()) } else { self.replace(text) }
    }

    /// Fails with [`Busy`] if somebody else is writing the file, or has done so since it was read.
    fn replace(&mut self, text: Vec<u8>) -> Result<()> {
        let (path, busy) = (self.path.clone(), Busy::Writer(self.path.clone()));
        ensure!(!self.has_writer(), busy);
        let failed = || format!("cannot write {}", path.display());
        // The file may be a link to one that is kept elsewhere.
        let target = fs::canonicalize(&path).unwrap_or(path.clone());
        let draft = Draft::write(&target, &[self.byte_order_mark, &text].concat()).with_context(failed)?;
        let new = Snapshot::open(draft.path())?.with_context(failed)?.moving_to(&path);
        let is_foreign = self.snapshot.as_ref().is_some_and(Snapshot::is_foreign);
        let is_unchanged = match &mut self.snapshot {
            Some(old) => old.still_starts_with(self.lines.text())?,
            None => !path.exists(),
        };
        ensure!(is_unchanged, busy);
        let is_kept = match self.snapshot.as_ref().filter(|_| is_foreign) {
            Some(old) => draft.swap_into_place(&kept_files::name_for(&self.path, old, self.lines.text())),
            None => draft.put_in_place(None).map(|()| false),
        };
        let is_kept = is_kept.with_context(failed)?;
        if let Some(old) = self.snapshot.replace(new).filter(|_| !is_kept) {
            self.unlinked.watch(old, self.lines.text());
        }
        self.lines.update(text);
        Ok(())
    }
}
