//! The proof points: the iterations whose residues a proof is made from.

use anyhow::{Result, ensure};
use std::iter;

pub const MAX_POWER: u32 = 12;
/// With a shorter span left after all the halving, proof points could coincide.
const MIN_SPAN: u32 = 16;

/// The length of the claim before each halving, and after the last.
pub fn spans(exponent: u32, power: u32) -> Vec<u32> {
    Vec::from_iter(iter::successors(Some(exponent), |span| Some(span.div_ceil(2))).take(power as usize + 1))
}

/// In ascending order, without the last iteration. The points of a lower power are among them, and power 0 has none.
pub fn proof_points(exponent: u32, power: u32) -> Vec<u32> {
    let mut sums = vec![0];
    for span in spans(exponent, power)[1..].iter().rev() {
        sums.extend(Vec::from_iter(sums.iter().map(|sum| sum + span)));
    }
    sums.remove(0);
    sums.sort_unstable();
    sums
}

/// What GIMPS's server expects: 10 from 60 million, and one more for each fourfold exponent.
pub fn default_power(exponent: u32) -> u32 {
    (10.0 + (f64::from(exponent) / 60e6).log(4.0)).floor().clamp(1.0, MAX_POWER.into()) as u32
}

pub fn highest_power(exponent: u32) -> u32 {
    (exponent / MIN_SPAN).ilog2().min(MAX_POWER)
}

pub fn check_power(exponent: u32, power: u32) -> Result<()> {
    let most = highest_power(exponent);
    ensure!(power <= most, "the proof power {power} is too high for M{exponent}: it may be at most {most}");
    Ok(())
}
