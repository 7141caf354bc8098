//! An estimate of the credit for a test. Only GIMPS's server knows the real one.

use super::Assignment;
use crate::mersenne::arith::ibdwt::{Arithmetic, lengths};

/// For an FFT of so many times 2^20 words, the seconds of one squaring on GIMPS's notional core of 1 GHz. The figures
/// are those of mersenne.ca.
const SECONDS: [(f64, f64); 11] = [
    (1.0, 0.05592),
    (2.0, 0.11376),
    (3.0, 0.18312),
    (4.0, 0.2436),
    (5.0, 0.31296),
    (6.0, 0.3792),
    (7.0, 0.4584),
    (7.5, 0.4812),
    (8.0, 0.504),
    (16.0, 1.08),
    (32.0, 2.3832),
];

/// Any other length costs as much for each word as the next longer one in the table, or else the longest.
pub fn ghz_days(assignment: &Assignment) -> f64 {
    let words =
        lengths::for_exponent(Arithmetic::Doubles, assignment.exponent, 0).unwrap_or(0) as f64 / f64::from(1 << 20);
    let (known, seconds) = SECONDS[SECONDS.partition_point(|&(known, _)| known < words).min(SECONDS.len() - 1)];
    f64::from(assignment.last_iteration()) * seconds * words / known / 86_400.0
}
