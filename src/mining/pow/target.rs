//! Hashes and targets as 256-bit numbers. Of a longer hash or target, they are the most significant bits.

use super::{Algorithm, Difficulty};
use ruint::aliases::{U256, U512};
use std::{array, fmt};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Hash(U256);

/// The largest hash that counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Target(pub(super) U256);

/// All that hashing a header yields.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Proof {
    pub hash: Hash,
    /// The mix hash, which ProgPoW pools want with each share.
    pub mix: Option<[u8; 32]>,
    /// The rest of a 512-bit hash, most significant byte first.
    pub low_half: Option<[u8; 32]>,
}

impl Proof {
    pub fn from_digest(digest: [u8; 32]) -> Self {
        Self { hash: Hash::from_digest(digest), mix: None, low_half: None }
    }

    /// From a hash that is read as a big-endian number.
    pub fn from_be_digest(mut digest: [u8; 32]) -> Self {
        digest.reverse();
        Self::from_digest(digest)
    }

    /// The whole hash, most significant digit first.
    pub fn hex(&self) -> String {
        format!("{}{}", self.hash, self.low_half.map(hex::encode).unwrap_or_default())
    }
}

impl Hash {
    /// From its bytes, least significant first.
    pub fn from_digest(digest: [u8; 32]) -> Self {
        Self(U256::from_le_bytes(digest))
    }

    pub fn meets(self, target: Target) -> bool {
        self.0 <= target.0
    }

    /// The hardest target that this hash meets.
    pub fn as_target(self) -> Target {
        Target(self.0)
    }
}

impl Target {
    pub fn from_le_bytes(bytes: [u8; 32]) -> Self {
        Self(U256::from_le_bytes(bytes))
    }

    pub fn from_be_bytes(bytes: [u8; 32]) -> Self {
        Self(U256::from_be_bytes(bytes))
    }

    /// For a chain whose hashes must be below their limit, and may not equal it.
    pub fn below(limit: U256) -> Option<Self> {
        limit.checked_sub(U256::ONE).map(Self)
    }

    /// The exact product, rounded down. The factor must be positive.
    pub fn times(self, factor: f64) -> Self {
        let (numerator, denominator) = as_fraction(factor.clamp(2f64.powi(-256), 2f64.powi(255)));
        Self((U512::from(self.0) * numerator / denominator).saturating_to())
    }

    /// The target that one hash in `hashes` meets.
    pub fn one_in(hashes: u64) -> Self {
        Self(U256::MAX / U256::from(hashes.max(1)))
    }

    /// Bitcoin's compact form. A negative or overflowing one is invalid, and nothing meets it.
    pub fn from_compact(bits: u32) -> Self {
        let (size, mantissa) = (bits as usize >> 24, U256::from(bits & 0x7f_ffff));
        Self(match size {
            _ if bits & 0x80_0000 != 0 => U256::ZERO,
            ..3 => mantissa >> (8 * (3 - size)),
            _ => mantissa.checked_shl(8 * (size - 3)).unwrap_or_default(),
        })
    }

    /// The exact quotient, rounded down. `None` unless the difficulty is positive and finite.
    pub fn from_difficulty(algorithm: Algorithm, Difficulty(difficulty): Difficulty) -> Option<Self> {
        if !(difficulty.is_finite() && difficulty > 0.0) {
            return None;
        }
        // Beyond these bounds the quotient is saturated or zero anyway.
        let (numerator, denominator) = as_fraction(difficulty.clamp(2f64.powi(-64), 2f64.powi(257)));
        Some(Self((U512::from(algorithm.unit_target().0) * denominator / numerator).saturating_to()))
    }

    pub fn difficulty(self, algorithm: Algorithm) -> Difficulty {
        let quotient = f64::from(algorithm.unit_target().0) / f64::from(self.0).max(1.0);
        // Its last digit is noise, which would show a pool's 100000 as 99999.99999999999.
        Difficulty(format!("{quotient:.14e}").parse().unwrap_or(quotient))
    }

    /// How many hashes it takes, on average, to meet this target once.
    pub fn expected_hashes(self) -> f64 {
        2f64.powi(256) / (f64::from(self.0) + 1.0)
    }

    pub fn to_le_bytes(self) -> [u8; 32] {
        self.0.to_le_bytes()
    }

    /// Least significant first.
    pub fn words(self) -> [u32; 8] {
        array::from_fn(|i| (self.0.as_limbs()[i / 2] >> (i % 2 * 32)) as u32)
    }
}

/// The numerator and the denominator of a positive, normal number.
fn as_fraction(number: f64) -> (U512, U512) {
    let bits = number.to_bits();
    let (mantissa, exponent) = (U512::from(bits & ((1 << 52) - 1) | 1 << 52), (bits >> 52) as isize - 1075);
    (mantissa << exponent.max(0) as usize, U512::ONE << (-exponent).max(0) as usize)
}

impl fmt::Display for Hash {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.as_target().fmt(f)
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&hex::encode(self.0.to_be_bytes::<32>()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{RSHASH, SCRYPT, SHA256D, seeded};
    use proptest::prelude::*;

    #[test]
    fn fractional_difficulties_match_exact_rational_arithmetic() {
        // From Python: int((0xffff << 208) / Fraction(difficulty)).
        let expected = [
            (0.001, "000003e7fc17fffffffa2405dc00000008c9f735fffffff2d10d2f00000013c6"),
            (2.5, "0000000066660000000000000000000000000000000000000000000000000000"),
            (1024.0, "00000000003fffc0000000000000000000000000000000000000000000000000"),
            (1e-4, "0000270fd8efffffff791d46e3400001d1c6e73746fff9b79d29951ed415b1f5"),
        ];
        for (difficulty, target) in expected {
            let computed = Target::from_difficulty(SHA256D, Difficulty(difficulty)).unwrap();
            assert_eq!(computed.to_string(), target);
        }
    }

    #[test]
    fn extreme_difficulties_saturate_or_are_refused() {
        let target = |difficulty| Target::from_difficulty(SCRYPT, Difficulty(difficulty));
        assert_eq!(target(5e-324), Some(Target::one_in(1)));
        assert_eq!(target(f64::MAX), Some(Target(U256::ZERO)));
        for bad in [0.0, -1.0, f64::NAN, f64::INFINITY] {
            assert_eq!(target(bad), None);
        }
    }

    #[test]
    fn compact_targets() {
        assert_eq!(Target::from_compact(0x1e7fffff), RSHASH.unit_target());
        assert_eq!(Target::from_compact(0x02123456).0, U256::from(0x1234));
        assert_eq!(Target::from_compact(0xff123456).0, U256::ZERO);
        assert_eq!(Target::from_compact(0x04923456).0, U256::ZERO);
    }

    proptest! {
        #![proptest_config(seeded())]
        #[test]
        fn difficulty_survives_a_round_trip(power in -15.0..80.0f64) {
            for algorithm in crate::mining::algorithm::all() {
                // No target is easier than the one that every hash meets.
                let power = power.max(Target::one_in(1).difficulty(algorithm).0.log2());
                let target = Target::from_difficulty(algorithm, Difficulty(power.exp2())).unwrap();
                prop_assert!((target.difficulty(algorithm).0 / power.exp2() - 1.0).abs() < 1e-12);
            }
        }

        #[test]
        fn a_hash_meets_itself_and_nothing_harder(digest: [u8; 32]) {
            let hash = Hash::from_digest(digest);
            prop_assert!(hash.meets(hash.as_target()));
            prop_assert!(!hash.meets(Target(hash.0 - U256::ONE)));
        }
    }
}
