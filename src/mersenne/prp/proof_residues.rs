//! The residues that a test stores for its proof, one file for each. If the disk has too little room for them all, a
//! proof of a lower power needs only every second one.

use super::{
    Proof,
    checkpoint::{with_crc, without_crc},
    gerbicz::State,
    proof::{highest_power, proof_points},
    prpll::{self, PrpllFolder},
};
use crate::{
    mersenne::{
        arith::residue::{Residue, byte_length},
        queue::{create_folder, entries_of},
    },
    platform::storage,
    util::text,
};
use anyhow::{Context, Result, ensure};
use std::{
    collections::BTreeSet,
    fs,
    io::{self, ErrorKind},
    path::{Path, PathBuf},
};
use tracing::warn;

const PREFIX: &str = "step-";
/// The iteration before the residue, and the CRC-32 after it.
const EXTRA_BYTES: usize = 8;
/// The three copies of the checkpoint, and the one that is being written.
const CHECKPOINTS: usize = 4;

pub struct ProofResidues {
    folder: PathBuf,
    exponent: u32,
    /// 0 means that there will be no proof.
    pub power: u32,
    proof_points: Vec<u32>,
    /// The iterations that have a file, sound or not.
    stored: BTreeSet<u32>,
}

fn stored_in(folder: &Path) -> BTreeSet<u32> {
    entries_of(folder).filter_map(|path| path.file_name()?.to_str()?.strip_prefix(PREFIX)?.parse().ok()).collect()
}

/// The power that the files in this folder were stored for, if there are any.
pub fn stored_power(folder: &Path, exponent: u32) -> Option<u32> {
    power_of(&stored_in(folder), exponent)
}

pub fn power_of(stored: &BTreeSet<u32>, exponent: u32) -> Option<u32> {
    let count = |power| proof_points(exponent, power).iter().filter(|point| stored.contains(point)).count();
    (1..=highest_power(exponent)).rfind(|&power| count(power) > count(power - 1))
}

impl ProofResidues {
    pub fn new(folder: PathBuf, exponent: u32, power: u32) -> Self {
        Self { stored: stored_in(&folder), folder, exponent, power, proof_points: proof_points(exponent, power) }
    }

    fn path(&self, iteration: u32) -> PathBuf {
        self.folder.join(format!("{PREFIX}{iteration}"))
    }

    fn file_bytes(&self) -> usize {
        byte_length(self.exponent) + EXTRA_BYTES
    }

    fn missing(&self) -> impl Iterator<Item = u32> {
        self.proof_points.iter().copied().filter(|point| !self.stored.contains(point))
    }

    /// The last proof point that has a file, or else 0.
    pub fn last_stored(&self) -> u32 {
        self.proof_points.iter().copied().rfind(|point| self.stored.contains(point)).unwrap_or(0)
    }

    /// The bytes that a test at this iteration has still to write.
    pub fn bytes_pending(&self, iteration: u32) -> u64 {
        let files = self.missing().count() + if iteration == 0 { CHECKPOINTS } else { 1 };
        (files * self.file_bytes() + Proof::file_bytes(self.exponent, self.power)) as u64
    }

    /// Lowers the power until the disk has room. The residues up to this iteration were stored for `kept_power`, and
    /// none is recomputed just to go above that.
    pub fn fit_to_disk(&mut self, iteration: u32, kept_power: u32, free_bytes: impl Fn() -> u64) {
        let reached = iteration.max(self.last_stored());
        self.lower_until(
            |lower| lower.power <= kept_power || lower.missing().all(|point| point > reached),
            &format!("its residues so far were stored for power {kept_power}"),
        );
        let [needed, free] = [self.bytes_pending(iteration), free_bytes()].map(text::bytes);
        let reason = format!("it needs {needed} in {}, where {free} are free", self.folder.display());
        let fits = |residues: &Self| residues.bytes_pending(iteration) <= free_bytes();
        let fits_without_the_rest = |residues: &mut Self| {
            residues.remove_spare();
            fits(residues)
        };
        self.lower_until(|lower| fits(lower) || fits_without_the_rest(lower), &reason);
    }

    /// Lowers the power until the residues that are missing up to this iteration take at most an eighth of a test.
    pub fn limit_recomputing(&mut self, iteration: u32) {
        let is_quick =
            |lower: &mut Self| 8 * lower.missing().filter(|&point| point <= iteration).count() <= 1 << lower.power;
        self.lower_until(is_quick, "too many of its residues so far are missing");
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

    /// Lowers the power by one, but not below 1, and deletes the residues that this frees.
    pub fn make_room(&mut self, reason: &str) {
        let to = self.power.saturating_sub(1).max(1);
        self.lower_until(|lower| lower.power == to, reason);
        self.remove_spare();
    }

    /// Frees the files that only a higher power needs.
    pub fn remove_spare(&mut self) {
        let spare = self.stored.extract_if(.., |iteration| self.proof_points.binary_search(iteration).is_err());
        for iteration in Vec::from_iter(spare) {
            let _ = fs::remove_file(self.path(iteration));
        }
    }

    pub fn next_proof_point(&self, after: u32) -> Option<u32> {
        self.proof_points.get(self.proof_points.partition_point(|&point| point <= after)).copied()
    }

    /// Stores a residue, unless the power has come down so far that it is not needed.
    pub fn keep(&mut self, State { iteration, residue }: &State) -> Result<()> {
        if !self.proof_points.contains(iteration) {
            return Ok(());
        }
        let (path, contents) = (self.path(*iteration), with_crc(&[&iteration.to_le_bytes(), residue.bytes()]));
        residue.ensure_intact()?;
        create_folder(&self.folder)?;
        storage::replace(&path, &contents, None).with_context(|| format!("cannot write {}", path.display()))?;
        self.stored.insert(*iteration);
        Ok(())
    }

    /// The residues that PRPLL has stored, and that are needed here.
    pub fn missing_of(&self, folder: &PrpllFolder) -> Vec<u32> {
        let of_prpll = folder.stored_residues();
        self.missing().filter(|point| of_prpll.contains(point)).collect()
    }

    /// Takes PRPLL's files in their own format, if links are allowed. They need no room, and `keep` never writes
    /// through one.
    pub fn link_from(&mut self, folder: &PrpllFolder) {
        for iteration in self.missing_of(folder) {
            if fs::hard_link(folder.residue_path(iteration), self.path(iteration)).is_ok() {
                self.stored.insert(iteration);
            }
        }
    }

    pub fn load(&self, iteration: u32) -> Result<State> {
        self.load_from(self.path(iteration), iteration)
    }

    pub fn load_from(&self, path: PathBuf, iteration: u32) -> Result<State> {
        let read = || {
            let bytes = storage::read_plain_bytes(&path, self.file_bytes() as u64)?;
            // PRPLL's files are always shorter than ours.
            if bytes.len() == prpll::number_bytes(self.exponent) {
                return Ok(State { iteration, residue: prpll::decode_number(self.exponent, &bytes)? });
            }
            let (own_iteration, number) = without_crc(&bytes)?.split_first_chunk().context("it is cut short")?;
            ensure!(*own_iteration == iteration.to_le_bytes(), "it is for another iteration");
            Ok(State { iteration, residue: Residue::from_bytes(self.exponent, number)? })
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
