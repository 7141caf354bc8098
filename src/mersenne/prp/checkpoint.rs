//! A checkpoint: one line of JSON, the bytes of the last checked number, and the CRC-32 of both.
//!
//! The number is a plain integer, so any transform of any length on any device can go on from it.

use super::{
    Assignment, Kind, MAX_POWER, ResidueType, assignment::check_exponent, gerbicz::State, known_factors::KnownFactors,
};
use crate::mersenne::{
    arith::{
        ibdwt::{Arithmetic, lengths::Lengths},
        residue::Residue,
    },
    queue::{ResultState, parse_versioned},
};
use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

const VERSION: u64 = 1;
/// Room for the JSON line and the CRC.
pub const MAX_EXTRA_BYTES: u64 = 1 << 16;

#[derive(Clone, Debug, PartialEq)]
pub struct Checkpoint {
    pub assignment: Assignment,
    pub state: State,
    pub record: Record,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Record {
    /// The CRC-32 of the number that a certification started from.
    pub start: Option<u32>,
    /// The shift that a Lucas-Lehmer test began with. Only such a test has one, which may be 0.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub shift: Option<u32>,
    pub errors: u32,
    /// The shortest FFT length to use, in words. It is 0 unless a transform has proved too short.
    #[serde(rename = "least_length")]
    pub min_length: usize,
    /// The same for the NTT.
    #[serde(default, rename = "least_ntt_length", skip_serializing_if = "is_zero")]
    pub min_ntt_length: usize,
    /// The power that was asked for.
    pub proof_power: u32,
    /// The power that residues have been stored for, if it is lower.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub lowered_power: Option<u32>,
    /// Whether the stored residues have yet to be checked and repaired, because they are PRPLL's, or because two
    /// lengths gave the same wrong proof.
    #[serde(rename = "refuted")]
    pub are_residues_in_doubt: bool,
    /// The lowest 2,048 bits of the residue before the last, in hex, which a result of type 4 reports.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub type_4_residue: Option<String>,
    /// Set when the test and its proof are finished.
    pub outcome: Option<Outcome>,
    #[serde(flatten)]
    pub result: ResultState,
}

fn is_zero(length: &usize) -> bool {
    *length == 0
}

impl Record {
    pub fn min_lengths(&self) -> Lengths {
        let mut lengths = Lengths::default();
        (lengths[Arithmetic::Doubles], lengths[Arithmetic::Integers]) = (self.min_length, self.min_ntt_length);
        lengths
    }

    /// Remembers each length that has grown since `first`.
    pub fn keep_longer(&mut self, first: Lengths, now: Lengths) {
        let kept = [(Arithmetic::Doubles, &mut self.min_length), (Arithmetic::Integers, &mut self.min_ntt_length)];
        for (arithmetic, min_length) in kept {
            if now[arithmetic] > first[arithmetic] {
                *min_length = now[arithmetic];
            }
        }
    }

    pub fn kept_power(&self) -> u32 {
        self.lowered_power.unwrap_or(self.proof_power)
    }

    pub fn set_kept_power(&mut self, power: u32) {
        self.lowered_power = (power < self.proof_power).then_some(power);
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Outcome {
    pub length: usize,
    pub proof: Option<ProofSummary>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub is_cofactor_prp: Option<bool>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ProofSummary {
    pub power: u32,
    pub md5: String,
}

#[derive(Serialize, Deserialize)]
pub struct Head {
    version: u64,
    #[serde(flatten)]
    work: StoredWork,
    #[serde(rename = "step")]
    iteration: u32,
    #[serde(flatten)]
    pub record: Record,
}

#[derive(Default, Serialize, Deserialize)]
struct StoredWork {
    exponent: u32,
    squarings: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    residue_type: Option<u64>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    known_factors: Vec<String>,
}

impl StoredWork {
    fn of(assignment: &Assignment) -> Self {
        let plain = Self { exponent: assignment.exponent, ..Self::default() };
        match &assignment.kind {
            Kind::Prp(ResidueType::One) | Kind::LucasLehmer => plain,
            Kind::Prp(other) => {
                let known_factors = assignment.known_factors().list().into();
                Self { residue_type: Some(other.number()), known_factors, ..plain }
            }
            Kind::Certification { squarings } => Self { squarings: Some(*squarings), ..plain },
        }
    }
}

impl Head {
    pub fn assignment(&self) -> Result<Assignment> {
        let StoredWork { exponent, squarings, residue_type, ref known_factors } = self.work;
        let exponent = check_exponent(exponent.into())?;
        let kind = match squarings {
            Some(squarings) => Kind::Certification { squarings },
            None if self.record.shift.is_some() => Kind::LucasLehmer,
            None => Kind::Prp(ResidueType::new(residue_type, KnownFactors::parse(exponent, known_factors)?)?),
        };
        Ok(Assignment { exponent, kind })
    }
}

pub fn with_crc(parts: &[&[u8]]) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(parts.iter().map(|part| part.len()).sum::<usize>() + 4);
    parts.iter().for_each(|part| bytes.extend_from_slice(part));
    bytes.extend(crc32fast::hash(&bytes).to_le_bytes());
    bytes
}

pub fn without_crc(bytes: &[u8]) -> Result<&[u8]> {
    let sound = bytes.split_last_chunk().filter(|(body, sum)| crc32fast::hash(body).to_le_bytes() == **sum);
    Ok(sound.context("its checksum is wrong")?.0)
}

pub fn encode(assignment: &Assignment, state: &State, record: &Record) -> Result<Vec<u8>> {
    let head = serde_json::to_vec(&Head {
        version: VERSION,
        work: StoredWork::of(assignment),
        iteration: state.iteration,
        record: record.clone(),
    })?;
    let bytes = with_crc(&[&head, b"\n", state.residue.bytes()]);
    state.residue.ensure_intact().map(|()| bytes)
}

/// Parses the JSON line at the start of a file, and returns the bytes after it too.
pub fn decode_head(bytes: &[u8]) -> Result<(Head, &[u8])> {
    let end = bytes.iter().position(|&byte| byte == b'\n').context("it has no first line")?;
    Ok((parse_versioned(&bytes[..end], VERSION)?, &bytes[end + 1..]))
}

/// A checkpoint of a probable-prime test serves every residue type of its exponent.
pub fn decode(wanted: &Assignment, bytes: &[u8]) -> Result<Checkpoint> {
    let (head, number) = decode_head(without_crc(bytes)?)?;
    let (assignment, Head { iteration, record, .. }) = (head.assignment()?, head);
    let is_same_test = assignment.exponent == wanted.exponent && assignment.is_prp() && wanted.is_prp();
    ensure!(is_same_test || assignment == *wanted, "it is for {assignment}");
    let is_possible = iteration <= assignment.last_iteration()
        && record.proof_power <= MAX_POWER
        && (record.outcome.is_none() || iteration == assignment.last_iteration());
    ensure!(is_possible, "its iteration or its proof power is impossible");
    let is_prime = assignment.kind == Kind::LucasLehmer
        && iteration == assignment.last_iteration()
        && number == Residue::small(assignment.exponent, 0).bytes();
    let residue = match is_prime {
        true => Residue::small(assignment.exponent, 0),
        false => Residue::from_bytes(assignment.exponent, number).context("its number is impossible")?,
    };
    Ok(Checkpoint { assignment, state: State { iteration, residue }, record })
}
