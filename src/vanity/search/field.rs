//! The CPU's arithmetic modulo the prime of secp256k1, p = 2^256 - 2^32 - 977. Operands and results are below p.

use std::ops::{Mul, Neg, Sub};

/// 2^256 modulo p.
const FOLD: u64 = (1 << 32) + 977;

/// Least significant word first.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Field(pub [u64; 4]);

/// Returns the carry too.
#[inline]
fn add_small(mut words: [u64; 4], addend: u128) -> ([u64; 4], bool) {
    let mut carry = false;
    for (word, part) in words.iter_mut().zip([addend as u64, (addend >> 64) as u64, 0, 0]) {
        (*word, carry) = word.carrying_add(part, carry);
    }
    (words, carry)
}

/// Returns the borrow too.
#[inline]
fn subtract(mut words: [u64; 4], subtrahend: [u64; 4]) -> ([u64; 4], bool) {
    let mut borrow = false;
    for (word, part) in words.iter_mut().zip(subtrahend) {
        (*word, borrow) = word.borrowing_sub(part, borrow);
    }
    (words, borrow)
}

impl Field {
    pub const ZERO: Self = Self([0; 4]);
    /// The cube root of 1 that multiplies a point's x as lambda multiplies its key.
    pub const BETA: Self = Self([0xc1396c28719501ee, 0x9cf0497512f58995, 0x6e64479eac3434e9, 0x7ae96a2b657c0710]);

    pub fn from_le_bytes(bytes: [u8; 32]) -> Self {
        Self(std::array::from_fn(|word| u64::from_le_bytes(bytes.as_chunks().0[word])))
    }

    /// By Fermat's little theorem: the power p - 2.
    pub fn inverse(self) -> Self {
        let low_bits = (FOLD + 2).wrapping_neg();
        (0..255).rev().fold(self, |power, bit| {
            let square = power * power;
            if bit >= 64 || low_bits >> bit & 1 == 1 { square * self } else { square }
        })
    }
}

impl Sub for Field {
    type Output = Self;

    #[inline]
    fn sub(self, other: Self) -> Self {
        let (difference, borrow) = subtract(self.0, other.0);
        Self(subtract(difference, [if borrow { FOLD } else { 0 }, 0, 0, 0]).0)
    }
}

impl Neg for Field {
    type Output = Self;

    fn neg(self) -> Self {
        Self::ZERO - self
    }
}

impl Mul for Field {
    type Output = Self;

    fn mul(self, other: Self) -> Self {
        let mut wide = [0; 8];
        for (i, a) in self.0.into_iter().enumerate() {
            let mut carry = 0;
            for (j, b) in other.0.into_iter().enumerate() {
                (wide[i + j], carry) = a.carrying_mul_add(b, carry, wide[i + j]);
            }
            wide[i + 4] = carry;
        }
        let (mut low, mut top) = ([0; 4], 0);
        for (i, word) in low.iter_mut().enumerate() {
            (*word, top) = wide[i + 4].carrying_mul_add(FOLD, top, wide[i]);
        }
        let (folded, carry) = add_small(low, u128::from(top) * u128::from(FOLD));
        let (reduced, reaches_p) = add_small(folded, FOLD.into());
        Self(if carry || reaches_p { reduced } else { folded })
    }
}
