//! Tests that need a GPU, and run only on request.

use super::{check_residues, limits::check_largest_exponent, vectors};
use crate::{
    mersenne::arith::{
        TYPICAL_EXPONENT,
        ibdwt::{Arithmetic, TransformOptions, lengths},
    },
    rig::params::Choices,
    testing::gpu,
};
use std::env;

fn options(arithmetic: Arithmetic, has_small_tiles: bool) -> TransformOptions {
    TransformOptions { arithmetic, has_small_tiles, ..TransformOptions::new(&gpu(), &Choices::default()) }
}

#[test]
#[ignore = "needs a GPU"]
fn every_vector_matches() {
    for run in vectors().prp {
        for arithmetic in Arithmetic::ALL {
            check_residues(gpu(), run.p, options(arithmetic, false), u32::MAX);
        }
    }
}

#[test]
#[ignore = "needs a GPU"]
fn a_cache_policy_changes_no_residue() {
    for (arithmetic, percent) in [(Arithmetic::Doubles, 0), (Arithmetic::Integers, 50)] {
        let options = TransformOptions { cached_percent: Some(percent), ..options(arithmetic, false) };
        check_residues(gpu(), TYPICAL_EXPONENT, options, u32::MAX);
    }
}

/// Most of the time goes to the compiler, so `SHARE=3/16` takes only every sixteenth length, from the fourth.
fn check_each_length(options: TransformOptions) {
    let share = env::var("SHARE").unwrap_or("0/1".into());
    let (first, every) = share.split_once('/').unwrap();
    for length in lengths::all(options.arithmetic).skip(first.parse().unwrap()).step_by(every.parse().unwrap()) {
        check_largest_exponent(gpu(), options, length);
    }
}

#[test]
#[ignore = "needs a GPU"]
fn each_length_passes_with_doubles() {
    check_each_length(options(Arithmetic::Doubles, false));
}

#[test]
#[ignore = "needs a GPU"]
fn each_length_passes_with_integers() {
    check_each_length(options(Arithmetic::Integers, false));
}

#[test]
#[ignore = "needs a GPU"]
fn each_length_passes_with_small_tiles() {
    Arithmetic::ALL.into_iter().for_each(|arithmetic| check_each_length(options(arithmetic, true)));
}
