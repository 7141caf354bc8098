//! The lengths of each arithmetic's transform, in words, and the exponents that each length can take.

use super::Arithmetic;
use std::ops::{Index, IndexMut};

const MIN_LENGTH: usize = 512;
/// Below this, the carries would outgrow the words that take them.
const MIN_BITS_PER_WORD: usize = 8;

/// `docs/prp.md` says how the figures on bits were measured.
struct Limits {
    /// Each length is one of these times a power of two.
    factors: &'static [usize],
    /// Every length is a multiple of this, so that it has enough factors of two for its columns and rows.
    granule: usize,
    max_length: usize,
    bits_per_word_at_4m: f64,
    /// Below 4M words, and above.
    bits_lost_per_doubling: [f64; 2],
    bits_lost_per_three: f64,
}

/// The roundoff error grows fourfold with each bit in a word, and with a little more than the root of the length. The
/// rounded constant of the three-point transform errs in the same direction for every word.
const FFT: Limits = Limits {
    factors: &[8, 9, 10, 11, 12, 13, 14, 15],
    granule: 256,
    max_length: 64 << 20,
    bits_per_word_at_4m: 18.585,
    bits_lost_per_doubling: [0.25, 0.30],
    bits_lost_per_three: 0.045,
};

/// A coefficient grows fourfold with each bit in a word, and with the root of the length. A longer test also has more
/// coefficients that could wrap.
const NTT: Limits = Limits {
    factors: &[8, 9, 12],
    granule: 64,
    max_length: 36 << 20,
    bits_per_word_at_4m: 39.42,
    bits_lost_per_doubling: [0.25, 0.27],
    bits_lost_per_three: 0.0,
};

fn limits(arithmetic: Arithmetic) -> &'static Limits {
    match arithmetic {
        Arithmetic::Doubles => &FFT,
        Arithmetic::Integers => &NTT,
    }
}

/// A length for each arithmetic.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Lengths([usize; 2]);

impl Index<Arithmetic> for Lengths {
    type Output = usize;

    fn index(&self, arithmetic: Arithmetic) -> &usize {
        &self.0[arithmetic as usize]
    }
}

impl IndexMut<Arithmetic> for Lengths {
    fn index_mut(&mut self, arithmetic: Arithmetic) -> &mut usize {
        &mut self.0[arithmetic as usize]
    }
}

/// Every length, in ascending order.
pub fn all(arithmetic: Arithmetic) -> impl Iterator<Item = usize> {
    let Limits { factors, granule, max_length, .. } = limits(arithmetic);
    let lengths = (0..).flat_map(|doublings| factors.iter().map(move |factor| (factor * MIN_LENGTH / 8) << doublings));
    lengths.filter(move |length| length % granule == 0).take_while(move |length| length <= max_length)
}

pub fn largest_exponent(arithmetic: Arithmetic, length: usize) -> u32 {
    let (limits, doublings) = (limits(arithmetic), (length as f64).log2() - 22.0);
    let bits = limits.bits_per_word_at_4m - doublings * limits.bits_lost_per_doubling[usize::from(doublings > 0.0)];
    let threes = [3, 9].into_iter().filter(|&power| length.is_multiple_of(power)).count();
    ((bits - limits.bits_lost_per_three * threes as f64) * length as f64) as u32
}

/// The shortest length that takes this exponent and has at least so many words.
pub fn for_exponent(arithmetic: Arithmetic, exponent: u32, at_least: usize) -> Option<usize> {
    let length = all(arithmetic).find(|&length| length >= at_least && largest_exponent(arithmetic, length) >= exponent);
    length.filter(|length| length * MIN_BITS_PER_WORD <= exponent as usize)
}

/// As GIMPS writes it, such as 7.5M.
pub fn name(length: usize) -> String {
    let (unit, letter) =
        [(1 << 20, "M"), (1 << 10, "K")].into_iter().find(|&(unit, _)| length >= unit).unwrap_or((1, ""));
    format!("{}{letter}", length as f64 / unit as f64)
}
