//! The residues that a test stores for its proof, one file for each. If the disk has too little room for them all, a
//! proof of a lower power needs only every second one.

use super::Proof;
use super::checkpoint::with_crc;
use super::checkpoint::without_crc;
use super::gerbicz::State;
use super::proof::highest_power;
use super::proof::marks;
use crate::mersenne::arith::residue::Residue;
use crate::mersenne::arith::residue::byte_length;
use crate::mersenne::queue::create_folder;
use crate::platform::storage;
use crate::util::text;
use anyhow::Context;
use anyhow::Result;
use anyhow::ensure;
use std::collections::BTreeSet;
use std::fs;
use std::io;
use std::io::ErrorKind;
use std::path::Path;
use std::path::PathBuf;
use tracing::warn;

const PREFIX: &str = "step-";
/// The step before the number, and the CRC-32 after it.
const EXTRA_BYTES: usize = 8;
/// The three copies, and the one that is being written.
const CHECKPOINTS: usize = 4;

pub struct Store {
    folder: PathBuf,
    exponent: u32,
    /// 0 means that there will be no proof.
    pub power: u32,
    marks: Vec<u32>,
    /// The steps that have a file, sound or not.
    stored: BTreeSet<u32>,
}

fn stored_in(folder: &Path) -> BTreeSet<u32> {
    let files = fs::read_dir(folder).into_iter().flatten().flatten();
    files.filter_map(|file| file.file_name().to_str()?.strip_prefix(PREFIX)?.parse().ok()).collect()
}

/// The power that the files in this folder were stored for, if there are any.
pub fn stored_power(folder: &Path, exponent: u32) -> Option<u32> {
    let stored = stored_in(folder);
    let count = |power| marks(exponent, power).iter().filter(|mark| stored.contains(mark)).count();
    (1..=highest_power(exponent)).rfind(|&power| count(power) > count(power - 1))
}

impl Store {
    pub fn new(folder: PathBuf, exponent: u32, power: u32) -> Self {
        Self { stored: stored_in(&folder), folder, exponent, power, marks: marks(exponent, power) }
    }

    fn path(&self, step: u32) -> PathBuf {
        self.folder.join(format!("{PREFIX}{step}"))
    }

    fn file_bytes(&self) -> usize {
        byte_length(self.exponent) + EXTRA_BYTES
    }

    fn missing(&self) -> impl Iterator<Item = u32> {
        self.marks.iter().copied().filter(|mark| !self.stored.contains(mark))
    }

    /// It is 0 if there is none.
    pub fn last_stored(&self) -> u32 {
        self.marks.iter().copied().rfind(|mark| self.stored.contains(mark)).unwrap_or(0)
    }

    /// What a test at this step has still to write.
    pub fn bytes_to_come(&self, step: u32) -> u64 {
        let files = self.missing().count() + if step == 0 { CHECKPOINTS } else { 1 };
        (files * self.file_bytes() + Proof::file_bytes(self.exponent, self.power)) as u64
    }

    /// Settles on a power that the disk has room for. The residues up to this step were stored for `kept_power`, and
    /// none is recomputed just to go above that.
    pub fn take_stock(&mut self, step: u32, kept_power: u32, free_bytes: impl Fn() -> u64) {
        let reached = step.max(self.last_stored());
        self.lower_until(
            |lower| lower.power <= kept_power || lower.missing().all(|mark| mark > reached),
            &format!("its residues so far were stored for power {kept_power}"),
        );
        let [needed, free] = [self.bytes_to_come(step), free_bytes()].map(text::bytes);
        let reason = format!("it needs {needed} in {}, where {free} are free", self.folder.display());
        let fits = |store: &Self| store.bytes_to_come(step) <= free_bytes();
        let fits_without_the_rest = |store: &mut Self| {
            store.remove_spare();
            fits(store)
        };
        self.lower_until(|lower| fits(lower) || fits_without_the_rest(lower), &reason);
    }

    fn lower_until(&mut self, is_low_enough: impl Fn(&mut Self) -> bool, reason: &str) {
        let (exponent, from) = (self.exponent, self.power);
        while self.power > 0 && !is_low_enough(self) {
            *self = self.next_lower();
        }
        match self.power {
            to if to == from => {}
            0 => warn!("M{exponent} will have no proof, because {reason}"),
            to => warn!("the proof power of M{exponent} is lowered from {from} to {to}, because {reason}"),
        }
    }

    pub fn next_lower(&self) -> Self {
        Self::new(self.folder.clone(), self.exponent, self.power.saturating_sub(1))
    }

    /// Gives up half of the numbers for the sake of the others, but never the last.
    pub fn make_room(&mut self, reason: &str) {
        let to = self.power.saturating_sub(1).max(1);
        self.lower_until(|lower| lower.power == to, reason);
        self.remove_spare();
    }

    /// Frees the files that only a higher power needs.
    pub fn remove_spare(&mut self) {
        for step in Vec::from_iter(self.stored.extract_if(.., |step| self.marks.binary_search(step).is_err())) {
            let _ = fs::remove_file(self.path(step));
        }
    }

    pub fn next_mark(&self, after: u32) -> Option<u32> {
        self.marks.get(self.marks.partition_point(|&mark| mark <= after)).copied()
    }

    /// Does nothing if the power has come down so far that this number is not needed.
    pub fn keep(&mut self, State { step, residue }: &State) -> Result<()> {
        if !self.marks.contains(step) {
            return Ok(());
        }
        let (path, contents) = (self.path(*step), with_crc(&[&step.to_le_bytes(), residue.bytes()]));
        residue.ensure_intact()?;
        create_folder(&self.folder)?;
        storage::replace(&path, &contents, None).with_context(|| format!("cannot write {}", path.display()))?;
        self.stored.insert(*step);
        Ok(())
    }

    pub fn load(&self, step: u32) -> Result<State> {
        let path = self.path(step);
        let read = || {
            let bytes = storage::read_plain_bytes(&path, self.file_bytes() as u64)?;
            let (own_step, number) = without_crc(&bytes)?.split_first_chunk().context("it is cut short")?;
            ensure!(*own_step == step.to_le_bytes(), "it is for another step");
            Ok(State { step, residue: Residue::from_bytes(self.exponent, number)? })
        };
        read().context(Unreadable(path))
    }
}

/// A residue's file is missing or damaged.
#[derive(Debug, thiserror::Error)]
#[error("{} cannot be used", .0.display())]
pub struct Unreadable(PathBuf);

pub fn is_for_lack_of_room(problem: &anyhow::Error) -> bool {
    matches!(problem.downcast_ref().map(io::Error::kind), Some(ErrorKind::StorageFull | ErrorKind::QuotaExceeded))
}
