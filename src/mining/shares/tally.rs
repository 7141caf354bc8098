//! The outcomes of finds, and their counts.

use crate::{mining::pow::Difficulty, util::text};
use ruint::aliases::U512;
use serde::{Deserialize, Serialize};
use std::{collections::HashMap, fmt};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    Accepted,
    Rejected,
    /// Its job had expired, according to us or to the pool.
    Stale,
    /// No verdict came.
    Lost,
    /// The CPU's hash does not meet the target that the device reported it for.
    HardwareError,
}

impl Outcome {
    pub const ALL: [Self; 5] = [Self::Accepted, Self::Rejected, Self::Stale, Self::Lost, Self::HardwareError];

    pub fn name(self) -> String {
        text::name_of(&self)
    }
}

/// In decimal. JSON has one of over 64 bits as text, because few readers take such a number.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Nonce {
    Short(u64),
    Long(String),
}

impl From<U512> for Nonce {
    fn from(nonce: U512) -> Self {
        u64::try_from(nonce).map_or_else(|_| Self::Long(nonce.to_string()), Self::Short)
    }
}

impl fmt::Display for Nonce {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Short(number) => number.fmt(f),
            Self::Long(digits) => digits.fmt(f),
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ShareRecord {
    /// Unix seconds.
    pub time: f64,
    pub outcome: Outcome,
    pub task: String,
    pub device: String,
    pub pool: String,
    pub algorithm: String,
    pub job: String,
    pub nonce: Nonce,
    pub hash: String,
    /// What the pool asked for.
    pub difficulty: Difficulty,
    /// What the hash would have met.
    pub hash_difficulty: Difficulty,
    /// The work that a share of its difficulty stands for.
    #[serde(skip)]
    pub hashes: f64,
    pub block: bool,
    #[serde(flatten)]
    pub found: Option<FoundBlock>,
    pub latency_ms: Option<f64>,
    pub reason: Option<String>,
}

/// A share that meets the network's target, and that was not stale before it could be sent.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct FoundBlock {
    pub block_id: String,
    pub height: Option<u64>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Tally {
    pub accepted: u64,
    pub rejected: u64,
    pub stale: u64,
    pub lost: u64,
    pub hardware_errors: u64,
    /// Accepted shares that met the network's target.
    pub blocks: u64,
    pub accepted_difficulty: Difficulty,
    pub rejected_difficulty: Difficulty,
    pub stale_difficulty: Difficulty,
    pub best_difficulty: Difficulty,
    /// Of the last accepted share.
    pub last_difficulty: Difficulty,
    /// The work that the accepted shares stand for.
    pub accepted_hashes: f64,
    /// Unix seconds.
    pub last_accepted: Option<f64>,
}

impl Tally {
    pub fn count(&mut self, record: &ShareRecord) {
        match record.outcome {
            Outcome::Accepted => {
                self.accepted += 1;
                self.blocks += u64::from(record.block);
                self.accepted_difficulty += record.difficulty;
                self.accepted_hashes += record.hashes;
                self.best_difficulty = self.best_difficulty.max(record.hash_difficulty);
                self.last_difficulty = record.difficulty;
                self.last_accepted = Some(record.time);
            }
            Outcome::Rejected => {
                self.rejected += 1;
                self.rejected_difficulty += record.difficulty;
            }
            Outcome::Stale => {
                self.stale += 1;
                self.stale_difficulty += record.difficulty;
            }
            Outcome::Lost => self.lost += 1,
            Outcome::HardwareError => self.hardware_errors += 1,
        }
    }

    pub fn of(&self, outcome: Outcome) -> u64 {
        match outcome {
            Outcome::Accepted => self.accepted,
            Outcome::Rejected => self.rejected,
            Outcome::Stale => self.stale,
            Outcome::Lost => self.lost,
            Outcome::HardwareError => self.hardware_errors,
        }
    }

    /// Of all shares that were judged.
    pub fn total_difficulty(&self) -> Difficulty {
        Difficulty(self.accepted_difficulty.0 + self.rejected_difficulty.0 + self.stale_difficulty.0)
    }

    pub fn total(&self) -> u64 {
        Outcome::ALL.into_iter().map(|outcome| self.of(outcome)).sum()
    }
}

/// For a task, a device or the whole daemon, which may mine several algorithms.
#[derive(Default)]
pub struct MixedTally {
    pub all: Tally,
    by_algorithm: HashMap<String, Tally>,
}

impl MixedTally {
    pub fn count(&mut self, record: &ShareRecord) {
        self.all.count(record);
        self.by_algorithm.entry(record.algorithm.clone()).or_default().count(record);
    }

    /// The counts of all shares, with the difficulties and hashes of one algorithm, since those cannot be added.
    pub fn for_algorithm(&self, algorithm: Option<&str>) -> Tally {
        let own = algorithm.and_then(|algorithm| self.by_algorithm.get(algorithm)).copied().unwrap_or_default();
        let Tally { accepted, rejected, stale, lost, hardware_errors, blocks, last_accepted, .. } = self.all;
        Tally { accepted, rejected, stale, lost, hardware_errors, blocks, last_accepted, ..own }
    }
}

impl fmt::Display for Tally {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Self { accepted, rejected, stale, lost, hardware_errors, .. } = self;
        write!(f, "accepted {accepted}, rejected {rejected}, stale {stale}, lost {lost}, ")?;
        write!(f, "hardware errors {hardware_errors}")
    }
}
