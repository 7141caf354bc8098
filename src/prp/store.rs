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
use std::{fs, path::PathBuf};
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

    /// Settles on a power whose numbers up to this step are there, and whose others will fit.
    pub fn take_stock(&mut self, step: u32, free_bytes: impl Fn() -> u64) {
        while self.power > 0 {
            let has =
                |mark: u32| fs::metadata(self.path(mark)).is_ok_and(|file| file.len() == self.file_bytes() as u64);
            let missing = Vec::from_iter(self.marks.iter().copied().filter(|&mark| !has(mark)));
            let needed =
                (missing.len() + CHECKPOINTS) * self.file_bytes() + Proof::file_bytes(self.exponent, self.power);
            let (needed, free) = (needed as u64, free_bytes());
            match missing.first() {
                Some(&lost) if lost <= step => {
                    self.lower(&format!("{} is missing or cut short", self.path(lost).display()))
                }
                _ if needed > free => {
                    let [needed, free] = [needed, free].map(text::bytes);
                    self.lower(&format!("it needs {needed} in {}, where {free} are free", self.folder.display()));
                }
                _ => break,
            }
        }
    }

    /// Frees the files that only the higher power needs.
    pub fn lower(&mut self, reason: &str) {
        let (exponent, from) = (self.exponent, self.power);
        let lower = Self::new(self.folder.clone(), exponent, from.saturating_sub(1));
        match lower.power {
            0 => warn!("M{exponent} will have no proof, because {reason}"),
            to => warn!("the proof power of M{exponent} is lowered from {from} to {to}, because {reason}"),
        }
        for &mark in self.marks.iter().filter(|mark| lower.marks.binary_search(mark).is_err()) {
            let _ = fs::remove_file(self.path(mark));
        }
        *self = lower;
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

    /// A file that cannot be used lowers the power until it is not needed.
    pub fn load(&mut self, step: u32) -> Result<Residue> {
        let path = self.path(step);
        let read = || {
            let bytes = storage::read_plain_bytes(&path, self.file_bytes() as u64)?;
            let (own_step, number) = without_crc(&bytes)?.split_first_chunk().context("it is cut short")?;
            ensure!(*own_step == step.to_le_bytes(), "it is for another step");
            Residue::from_bytes(self.exponent, number)
        };
        read().inspect_err(|problem| {
            while self.marks.contains(&step) {
                self.lower(&format!("{} cannot be used: {problem}", path.display()));
            }
        })
    }
}
