//! What the rest of the miner may know about an algorithm. Nothing asks which one it has.

use super::{Difficulty, Header, Proof, Schedule, Target, dialect::Dialect};
use crate::status::{HASHRATE_UNIT, Measure};
use serde::{Serialize, Serializer};
use std::{fmt, hash, ops::Deref};

pub struct AlgorithmSpec {
    /// As the config, the command line and `tuning.json` write it.
    pub name: &'static str,
    pub dialect: &'static dyn Dialect,
    /// The reference code, against which every faster version is checked.
    pub hash: fn(&Header) -> Proof,
    /// For an algorithm with a DAG or a table.
    pub schedule: Option<Schedule>,
    /// The target that pools call difficulty 1.
    pub unit: fn() -> Target,
    /// A difficulty at which one CPU core finds a few shares a second.
    pub easy_difficulty: Difficulty,
    /// Whether its pools are asked for BIP 310 unless the config says otherwise.
    pub rolls_version: bool,
    /// Whether Stratum V2 covers it.
    pub has_stratum2: bool,
    /// What `getblocktemplate` must be told that we know, besides Bitcoin's own rules.
    pub template_rules: &'static [&'static str],
}

/// Algorithms compare by name.
#[derive(Clone, Copy)]
pub struct Algorithm(pub &'static AlgorithmSpec);

impl Algorithm {
    pub fn measure(self) -> Measure {
        Measure { name: self.name, unit: HASHRATE_UNIT }
    }

    pub fn unit_target(self) -> Target {
        (self.unit)()
    }
}

impl Deref for Algorithm {
    type Target = AlgorithmSpec;

    fn deref(&self) -> &AlgorithmSpec {
        self.0
    }
}

impl PartialEq for Algorithm {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
    }
}

impl Eq for Algorithm {}

impl hash::Hash for Algorithm {
    fn hash<H: hash::Hasher>(&self, hasher: &mut H) {
        self.name.hash(hasher);
    }
}

impl fmt::Display for Algorithm {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(self.name)
    }
}

impl fmt::Debug for Algorithm {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(self.name)
    }
}

impl Serialize for Algorithm {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.name)
    }
}
