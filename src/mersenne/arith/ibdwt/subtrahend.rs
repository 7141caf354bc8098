//! The power of two that `carry_fused` subtracts in an iteration of a Lucas-Lehmer test.

use super::{Arithmetic, TransformConfig};
use crate::opencl::Arg;

/// The kernel's last two arguments.
#[derive(Clone, Copy)]
pub struct Subtrahend {
    quad_index: [u32; 1],
    /// The four words of the quad, each in as many parts of 32 bits as the arithmetic gives it.
    parts: [u32; 8],
    parts_per_word: usize,
}

impl Subtrahend {
    pub fn none(arithmetic: Arithmetic) -> Self {
        Self { quad_index: [u32::MAX], parts: [0; 8], parts_per_word: arithmetic.word_bytes() / 4 }
    }

    /// 2^bit
    pub fn new(config: &TransformConfig, exponent: u32, bit: u32) -> Self {
        let (length, exponent, bit) = (config.length() as u64, u64::from(exponent), u64::from(bit));
        let word = bit * length / exponent;
        let bit_in_word = (bit - (word * exponent).div_ceil(length)) as usize;
        let mut own = Self { quad_index: [(word / 4) as u32], ..Self::none(config.arithmetic) };
        own.parts[word as usize % 4 * own.parts_per_word + bit_in_word / 32] = 1 << (bit_in_word % 32);
        own
    }

    pub fn args(&self) -> [Arg<'_>; 2] {
        [Arg::words(&self.quad_index), Arg::words(&self.parts[..4 * self.parts_per_word])]
    }
}
