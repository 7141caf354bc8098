//! The numbers that a test puts aside for its proof, one file for each. If they cannot all be had, a proof of a lower
//! power needs only every second one.

use super::{
    Proof,
    checkpoint::{with_crc, without_crc},
    gerbicz::State,
    proof::marks,
    residue::{Residue, byte_length},
};
use crate::{
    gimps::create_folder,
    plumbing::{storage, text},
};
use anyhow::{Context, Result, ensure};
use std::{fs, io, io::ErrorKind, path::PathBuf};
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
}

impl Store {
    pub fn new(folder: PathBuf, exponent: u32, power: u32) -> Self {
        Self { folder, exponent, power, marks: marks(exponent, power) }
    }

    fn path(&self, step: u32) -> PathBuf {
        self.folder.join(format!("{PREFIX}{step}"))
    }

    fn file_bytes(&self) -> usize {
        byte_length(self.exponent) + EXTRA_BYTES
    }

    /// What is still to be written after this step.
    pub fn bytes_to_come(&self, step: u32) -> u64 {
        let numbers = self.marks.len() - self.marks.partition_point(|&mark| mark <= step);
        let checkpoints = if step == 0 { CHECKPOINTS } else { 1 };
        ((numbers + checkpoints) * self.file_bytes() + Proof::file_bytes(self.exponent, self.power)) as u64
    }

    /// Settles on a power whose numbers up to this step are there, and whose others will fit.
    pub fn take_stock(&mut self, step: u32, free_bytes: impl Fn() -> u64) {
        // Those after the step were never checked.
        self.remove(|mark| mark > step);
        let first_lost = |store: &Self| {
            let is_lost = |path: &PathBuf| match fs::metadata(path) {
                Ok(file) => file.len() != store.file_bytes() as u64,
                Err(error) => error.kind() == ErrorKind::NotFound,
            };
            store.marks.iter().filter(|&&mark| mark <= step).map(|&mark| store.path(mark)).find(is_lost)
        };
        if let Some(lost) = first_lost(self) {
            // The others stay, in case that one is put back.
            self.lower_until(
                |lower| first_lost(lower).is_none(),
                &format!("{} is missing or cut short", lost.display()),
            );
        }
        let [needed, free] = [self.bytes_to_come(step), free_bytes()].map(text::bytes);
        let reason = format!("it needs {needed} in {}, where {free} are free", self.folder.display());
        let fits = |store: &Self| store.bytes_to_come(step) <= free_bytes();
        let fits_without_the_rest = |store: &Self| {
            store.remove_spare();
            fits(store)
        };
        self.lower_until(|lower| fits(lower) || fits_without_the_rest(lower), &reason);
    }

    fn lower_until(&mut self, is_low_enough: impl Fn(&Self) -> bool, reason: &str) {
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
    pub fn remove_spare(&self) {
        self.remove(|mark| self.marks.binary_search(&mark).is_err());
    }

    fn remove(&self, is_unwanted: impl Fn(u32) -> bool) {
        for file in fs::read_dir(&self.folder).into_iter().flatten().flatten() {
            if file
                .file_name()
                .to_str()
                .and_then(|name| name.strip_prefix(PREFIX)?.parse().ok())
                .is_some_and(&is_unwanted)
            {
                let _ = fs::remove_file(file.path());
            }
        }
    }

    pub fn next_mark(&self, after: u32) -> Option<u32> {
        self.marks.get(self.marks.partition_point(|&mark| mark <= after)).copied()
    }

    /// Does nothing if the power has come down so far that this number is not needed.
    pub fn keep(&self, State { step, residue }: &State) -> Result<()> {
        if !self.marks.contains(step) {
            return Ok(());
        }
        let (path, contents) = (self.path(*step), with_crc(&[&step.to_le_bytes(), residue.bytes()]));
        residue.ensure_intact()?;
        create_folder(&self.folder)?;
        storage::replace(&path, &contents, None).with_context(|| format!("cannot write {}", path.display()))
    }

    /// A file that is gone or damaged lowers the power until it is not needed, and gives `None`. Other trouble with
    /// the disk may pass, and is an error.
    pub fn load(&mut self, step: u32) -> Result<Option<Residue>> {
        let path = self.path(step);
        let decode = |bytes: Vec<u8>| {
            let (own_step, number) = without_crc(&bytes)?.split_first_chunk().context("it is cut short")?;
            ensure!(*own_step == step.to_le_bytes(), "it is for another step");
            Residue::from_bytes(self.exponent, number)
        };
        let decoded = match storage::read_plain_bytes(&path, self.file_bytes() as u64) {
            Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::FileTooLarge) => Err(error.into()),
            read => decode(
                read.with_context(|| format!("cannot read {} (delete it if it is beyond repair)", path.display()))?,
            ),
        };
        let give_up = |problem: &anyhow::Error| {
            self.lower_until(
                |lower| !lower.marks.contains(&step),
                &format!("{} cannot be used: {problem}", path.display()),
            );
        };
        Ok(decoded.inspect_err(give_up).ok())
    }
}

pub fn is_for_lack_of_room(problem: &anyhow::Error) -> bool {
    matches!(problem.downcast_ref().map(io::Error::kind), Some(ErrorKind::StorageFull | ErrorKind::QuotaExceeded))
}
