//! The files of a test that PRPLL began. They are only ever read.
//!
//! A checkpoint is one line of text and then a number, and a residue for the proof is only a number. A number is a
//! CRC-32, followed by as many little-endian words of 32 bits as p bits take.

use super::{Assignment, Kind, assignment::check_exponent};
use crate::{
    mersenne::{
        arith::residue::{Residue, byte_length},
        queue::{entries_of, number},
    },
    platform::storage,
};
use anyhow::{Context, Result, ensure};
use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
};

const LUCAS_LEHMER_PREFIX: &str = "ll-";
const MAX_HEADER_BYTES: usize = 256;
/// PRPLL keeps four by default.
const MAX_CHECKPOINTS: usize = 8;
/// Stands for the iteration of the checkpoint with this name, which is always the newest.
const UNVERIFIED: u64 = u64::MAX;
const MAX_BLOCK: u64 = 10_000;

pub struct PrpllFolder {
    path: PathBuf,
    exponent: u32,
    /// How the names of its checkpoints end.
    ending: &'static str,
}

pub struct PrpllCheckpoint {
    pub iteration: u32,
    /// The residue of a Lucas-Lehmer test, or else the product of Gerbicz's check.
    pub number: Residue,
    header: String,
}

/// The exponent of the test that a folder with this name belongs to.
pub fn exponent_of_folder(name: &str) -> Option<u32> {
    check_exponent(name.strip_prefix(LUCAS_LEHMER_PREFIX).unwrap_or(name).parse().ok()?).ok()
}

pub fn number_bytes(exponent: u32) -> usize {
    4 + byte_length(exponent).next_multiple_of(4)
}

pub fn decode_number(exponent: u32, bytes: &[u8]) -> Result<Residue> {
    let whole = bytes.split_first_chunk().filter(|_| bytes.len() == number_bytes(exponent));
    let (sum, words) = whole.context("its size is wrong")?;
    ensure!(crc32fast::hash(words).to_le_bytes() == *sum, "its checksum is wrong");
    Residue::from_bytes(exponent, &words[..byte_length(exponent)])
}

impl PrpllFolder {
    /// It need not exist. PRPLL saves nothing of a certification.
    pub fn of(home: &Path, &Assignment { exponent, ref kind }: &Assignment) -> Option<Self> {
        let (prefix, ending) = match kind {
            Kind::Prp(_) => ("", "prp"),
            Kind::LucasLehmer => (LUCAS_LEHMER_PREFIX, "ll"),
            Kind::Certification { .. } => return None,
        };
        Some(Self { path: home.join(format!("{prefix}{exponent}")), exponent, ending })
    }

    fn iteration_in_name(&self, path: &Path) -> Option<u64> {
        let name = path.file_name()?.to_str()?.strip_prefix(&format!("{}-", self.exponent))?;
        let name = name.strip_suffix(self.ending)?.strip_suffix('.')?;
        if name == "unverified" { Some(UNVERIFIED) } else { name.parse().ok() }
    }

    /// The newest first.
    pub fn checkpoints(&self) -> Vec<PathBuf> {
        let with_age = |path: PathBuf| Some((self.iteration_in_name(&path)?, path));
        let all = BTreeSet::from_iter(entries_of(&self.path).filter_map(with_age));
        all.into_iter().rev().take(MAX_CHECKPOINTS).map(|(_, path)| path).collect()
    }

    pub fn read(&self, path: &Path) -> Result<PrpllCheckpoint> {
        let bytes = storage::read_plain_bytes(path, (MAX_HEADER_BYTES + number_bytes(self.exponent)) as u64)?;
        let end = bytes.iter().position(|&byte| byte == b'\n').context("it has no first line")?;
        let header = String::from_utf8_lossy(&bytes[..end]).into_owned();
        let start = format!("OWL {} 13 N=1*2^{}-1 ", self.ending.to_uppercase(), self.exponent);
        ensure!(header.starts_with(&start), "it does not start with \"{}\"", start.trim());
        let iteration = number("iteration", field(&header, "k")?)?;
        // Neither the CRC nor any check of the number covers the iteration.
        let is_as_named = self.iteration_in_name(path).is_some_and(|named| [iteration, UNVERIFIED].contains(&named));
        ensure!(is_as_named, "its first line has another iteration than its name");
        let last = if self.ending == "ll" { self.exponent - 3 } else { self.exponent - 1 };
        ensure!(iteration <= last.into(), "it is at the end of the test, or past it");
        let number = decode_number(self.exponent, &bytes[end + 1..])?;
        Ok(PrpllCheckpoint { iteration: iteration as u32, number, header })
    }

    /// The iterations whose residues are stored for the proof.
    pub fn stored_residues(&self) -> BTreeSet<u32> {
        entries_of(&self.path.join("proof")).filter_map(|path| path.file_name()?.to_str()?.parse().ok()).collect()
    }

    pub fn residue_path(&self, iteration: u32) -> PathBuf {
        self.path.join("proof").join(iteration.to_string())
    }
}

fn field<'a>(header: &'a str, key: &str) -> Result<&'a str> {
    let value = header.split_whitespace().find_map(|field| field.strip_prefix(key)?.strip_prefix('='));
    value.with_context(|| format!("its first line has no {key}"))
}

/// Only a probable-prime test has these.
impl PrpllCheckpoint {
    /// The iterations between two factors of the product.
    pub fn block(&self) -> Result<u32> {
        let block = number("block", field(&self.header, "block")?)?;
        let is_possible = (1..=MAX_BLOCK).contains(&block) && u64::from(self.iteration).is_multiple_of(block);
        ensure!(is_possible, "its block of {block} iterations is impossible");
        Ok(block as u32)
    }

    pub fn res64(&self) -> Result<&str> {
        field(&self.header, "res64")
    }

    pub fn errors(&self) -> Result<u32> {
        Ok(number("count of errors", field(&self.header, "err")?)?.try_into()?)
    }
}
