//! The lengths of the transform, in words, and the exponents that each can take.

const MIN_LENGTH: usize = 512;
const MAX_LENGTH: usize = 64 << 20;
/// Below this, the carries would outgrow the words that take them.
const MIN_BITS_PER_WORD: usize = 8;
/// The roundoff error grows fourfold with each bit in a word, and with a little more than the root of the length.
/// `docs/prp.md` says how these figures were measured.
const BITS_PER_WORD_AT_4M: f64 = 18.585;
/// Below 4M words, and above.
const BITS_LOST_PER_DOUBLING: [f64; 2] = [0.25, 0.30];
/// The rounded constant of the three-point transform errs in the same direction for every word.
const BITS_LOST_PER_THREE: f64 = 0.045;

/// Every length, in ascending order. Each is a number from 8 to 15 times a power of two.
pub fn all() -> impl Iterator<Item = usize> {
    let lengths = (0..).flat_map(|doublings| (8..16).map(move |factor| (factor * MIN_LENGTH / 8) << doublings));
    lengths.filter(|length| length % (MIN_LENGTH / 2) == 0).take_while(|&length| length <= MAX_LENGTH)
}

pub fn largest_exponent(length: usize) -> u32 {
    let doublings = (length as f64).log2() - 22.0;
    let bits = BITS_PER_WORD_AT_4M - doublings * BITS_LOST_PER_DOUBLING[usize::from(doublings > 0.0)];
    let threes = [3, 9].into_iter().filter(|&power| length.is_multiple_of(power)).count();
    ((bits - BITS_LOST_PER_THREE * threes as f64) * length as f64) as u32
}

/// The shortest length that takes this exponent and has at least so many words.
pub fn for_exponent(exponent: u32, at_least: usize) -> Option<usize> {
    let length = all().find(|&length| length >= at_least && largest_exponent(length) >= exponent);
    length.filter(|length| length * MIN_BITS_PER_WORD <= exponent as usize)
}

/// As GIMPS writes it, such as 7.5M.
pub fn name(length: usize) -> String {
    let (unit, letter) =
        [(1 << 20, "M"), (1 << 10, "K")].into_iter().find(|&(unit, _)| length >= unit).unwrap_or((1, ""));
    format!("{}{letter}", length as f64 / unit as f64)
}
