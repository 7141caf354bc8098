//! What all proofs of work share: headers, templates, hashes, targets, and the traits of a dialect.

mod algorithm;
mod dataset;
pub mod dialect;
mod difficulty;
pub mod field;
mod header;
mod target;
mod template;

pub use algorithm::{Algorithm, AlgorithmSpec};
pub use dataset::{DatasetKey, Schedule};
pub use difficulty::Difficulty;
pub use header::{Header, Layout};
pub use target::{Hash, Proof, Target};
pub use template::{Coinbase, Extranonce, Template, TimeRule};

use sha2::{Digest, Sha256};

pub fn sha256d(data: &[u8]) -> [u8; 32] {
    Sha256::digest(Sha256::digest(data)).into()
}
