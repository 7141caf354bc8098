//! Proofs of work as pure functions. These plain versions judge every faster one.

mod header;
mod target;

pub use header::Header;
pub use target::{Hash, Target};

use ruint::aliases::U256;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use std::fmt;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Algorithm {
    Rshash,
    Sha256d,
    Scrypt,
}

impl Algorithm {
    pub const ALL: [Self; 3] = [Self::Rshash, Self::Sha256d, Self::Scrypt];

    pub fn name(self) -> &'static str {
        match self {
            Self::Rshash => "rshash",
            Self::Sha256d => "sha256d",
            Self::Scrypt => "scrypt",
        }
    }

    /// The target that pools call difficulty 1.
    pub fn unit_target(self) -> Target {
        Target(match self {
            Self::Rshash => U256::from(0x7f_ffff) << 216,
            Self::Sha256d => U256::from(0xffff) << 208,
            Self::Scrypt => U256::from(0xffff) << 224,
        })
    }
}

impl fmt::Display for Algorithm {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(self.name())
    }
}

pub const SHA256_INITIAL_STATE: [u32; 8] =
    [0x6a09e667, 0xbb67ae85, 0x3c6ef372, 0xa54ff53a, 0x510e527f, 0x9b05688c, 0x1f83d9ab, 0x5be0cd19];

pub fn sha256d(data: &[u8]) -> [u8; 32] {
    Sha256::digest(Sha256::digest(data)).into()
}

/// Litecoin's scrypt: N=1024, r=1, p=1, with the header as both password and salt.
fn scrypt(header: &[u8]) -> [u8; 32] {
    let params = scrypt::Params::new(10, 1, 1).expect("the parameters are constant");
    let mut digest = [0; 32];
    scrypt::scrypt(header, header, &params, &mut digest).expect("the length is constant");
    digest
}

/// Reverses the bytes of each 4-byte word, as Stratum and classic getwork do on the wire.
pub fn swap_words(bytes: &mut [u8]) {
    bytes.chunks_exact_mut(4).for_each(<[u8]>::reverse);
}
