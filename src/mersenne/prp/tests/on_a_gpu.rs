//! Tests that need a GPU, and run only on request.

use super::{check_residues, roundoff::check_largest_exponent, vectors};
use crate::{
    mersenne::arith::ibdwt::{TransformOptions, lengths},
    rig::params::Choices,
    testing::gpu,
};
use std::env;

#[test]
#[ignore = "needs a GPU"]
fn every_vector_matches() {
    for run in vectors().prp {
        check_residues(gpu(), run.p, TransformOptions::new(&gpu(), &Choices::default()), u32::MAX);
    }
}

/// Most of the time goes to the compiler, so `SHARE=3/16` takes only every sixteenth length, from the fourth.
#[test]
#[ignore = "needs a GPU"]
fn each_length_passes_the_check_at_its_largest_exponent() {
    let share = env::var("SHARE").unwrap_or("0/1".into());
    let options = TransformOptions::new(&gpu(), &Choices::default());
    let (first, every) = share.split_once('/').unwrap();
    for length in lengths::all().skip(first.parse().unwrap()).step_by(every.parse().unwrap()) {
        for has_small_tiles in [false, true] {
            check_largest_exponent(gpu(), TransformOptions { has_small_tiles, ..options }, length);
        }
    }
}
