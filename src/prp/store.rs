//! The numbers that a test puts aside for its proof, one file for each. If they cannot all be had, a proof of a lower
//! power needs only every second one.

use super::{
    Proof,
    checkpoint::{with_crc, without_crc},
    gerbicz::State,
    proof::marks,
    residue::{Residue, byte_length},
};
use crate::plumbing::{storage, text};
use anyhow::{Context, Result, ensure};
use std::{fs, io::ErrorKind, path::PathBuf};
use tracing::warn;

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
        self.folder.join(format!("step-{step}"))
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
        // Those after the step were never checked, and their room would count as taken.
        self.remove(|mark| mark > step);
        while self.power > 0 {
            let is_lost = |path: &PathBuf| match fs::metadata(path) {
                Ok(file) => file.len() != self.file_bytes() as u64,
                Err(error) => error.kind() == ErrorKind::NotFound,
            };
            let lost = self.marks.iter().filter(|&&mark| mark <= step).map(|&mark| self.path(mark)).find(is_lost);
            let (needed, free) = (self.bytes_to_come(step), free_bytes());
            if let Some(lost) = lost {
                self.lower(&format!("{} is missing or cut short", lost.display()));
            } else if needed > free {
                let [needed, free] = [needed, free].map(text::bytes);
                self.lower(&format!("it needs {needed} in {}, where {free} are free", self.folder.display()));
            } else {
                break;
            }
        }
    }

    fn lower(&mut self, reason: &str) {
        let (exponent, from) = (self.exponent, self.power);
        match from - 1 {
            0 => warn!("M{exponent} will have no proof, because {reason}"),
            to => warn!("the proof power of M{exponent} is lowered from {from} to {to}, because {reason}"),
        }
        self.thin_out();
        *self = Self::new(self.folder.clone(), exponent, from - 1);
    }

    /// Frees the files that the next lower power can do without.
    pub fn thin_out(&self) {
        let kept = marks(self.exponent, self.power.saturating_sub(1));
        self.remove(|mark| kept.binary_search(&mark).is_err());
    }

    fn remove(&self, is_spare: impl Fn(u32) -> bool) {
        self.marks.iter().filter(|&&mark| is_spare(mark)).for_each(|&mark| _ = fs::remove_file(self.path(mark)));
    }

    pub fn next_mark(&self, after: u32) -> Option<u32> {
        self.marks.get(self.marks.partition_point(|&mark| mark <= after)).copied()
    }

    pub fn keep(&mut self, State { step, residue }: &State) {
        let (path, contents) = (self.path(*step), with_crc(&[&step.to_le_bytes(), residue.bytes()]));
        while self.marks.contains(step)
            && let Err(error) = storage::replace(&path, &contents, None)
        {
            self.lower(&format!("{} cannot be written: {error}", path.display()));
        }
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
            while self.marks.contains(&step) {
                self.lower(&format!("{} cannot be used: {problem}", path.display()));
            }
        };
        Ok(decoded.inspect_err(give_up).ok())
    }
}
