//! What all proofs of work share: headers, hashes and targets.

mod algorithm;
mod dataset;
mod difficulty;
pub mod field;
mod header;
mod target;
mod template;

pub use algorithm::{Algorithm, AlgorithmSpec, Dialect};
pub use dataset::{DatasetKey, LAST_EPOCH, ROW_BYTES, Schedule};
pub use difficulty::Difficulty;
pub use header::Header;
pub use target::{Hash, Proof, Target};
pub use template::{Coinbase, Extranonce, Template, TimeRule};

use sha2::{Digest, Sha256};

pub fn sha256d(data: &[u8]) -> [u8; 32] {
    Sha256::digest(Sha256::digest(data)).into()
}

/// Reverses the bytes of each 4-byte word, as Stratum and classic getwork do on the wire.
pub fn swap_words(bytes: &mut [u8]) {
    bytes.chunks_exact_mut(4).for_each(<[u8]>::reverse);
}
