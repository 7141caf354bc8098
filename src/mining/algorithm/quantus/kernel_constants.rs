//! Writes the kernels' constants as OpenCL C, in the forms that save them work.

use super::{
    constants::{DIAGONAL, FULL_CONSTANTS, PARTIAL_CONSTANTS, WIDTH},
    field::{PRIME, add, invert, multiply, subtract},
    reference::{PADDING, State},
};
use crate::mining::dialect::quantus::WALK_STEP;
use std::array;

/// What a step of the walk adds to the state.
pub fn walk_step() -> State {
    array::from_fn(|i| WALK_STEP.get(i).map_or(0, |&step| i128::from(step).rem_euclid(PRIME.into()) as u64))
}

/// The fast kernel adds a partial round's constant to the sum of the lanes, where it costs nothing. The other lanes
/// then run with known offsets. Returns those constants, and the first offsets, which are chosen so that the last are
/// the constants of the next full round.
fn partial_round_offsets() -> (Vec<u64>, State) {
    let (mut offsets, mut sum_constants, inverses) = (FULL_CONSTANTS[4], Vec::new(), DIAGONAL.map(invert));
    for constant in PARTIAL_CONSTANTS.into_iter().rev() {
        let added = offsets[0];
        offsets =
            array::from_fn(|i| if i == 0 { constant } else { multiply(subtract(offsets[i], added), inverses[i]) });
        sum_constants.insert(0, offsets[1..].iter().fold(added, |rest, &offset| subtract(rest, offset)));
    }
    (sum_constants, offsets)
}

/// The words x and y with x + y * 2^64 = number.
fn in_steps_of_2_64(number: u64) -> [u64; 2] {
    let number = number % PRIME;
    [number % 0xffff_ffff, number / 0xffff_ffff]
}

fn array_text(declaration: &str, numbers: impl IntoIterator<Item = u64>) -> String {
    let numbers = Vec::from_iter(numbers.into_iter().map(|number| format!("{:#x}UL", number % PRIME)));
    format!("__constant {declaration}[] = {{{}}};\n", numbers.join(", "))
}

pub fn diagonal_words() -> impl Iterator<Item = u64> {
    DIAGONAL.into_iter().flat_map(|entry| [entry, multiply(entry, 1 << 32)]).flat_map(in_steps_of_2_64)
}

/// `mix_bias` is what the fast kernel leaves out of each mix, in units of 2^32.
pub fn source(mix_bias: u64) -> String {
    let (sum_constants, offsets) = partial_round_offsets();
    let mut one_permutation = FULL_CONSTANTS;
    one_permutation[4] = offsets;
    let after_mixes = [&one_permutation[1..], &[PADDING], &one_permutation, &[[0; WIDTH]]].concat();
    let biased = after_mixes.as_flattened().iter().map(|&constant| add(constant, mix_bias << 32));
    [
        array_text("ulong FULL_CONSTANTS", FULL_CONSTANTS.concat()),
        array_text("ulong PARTIAL_CONSTANTS", PARTIAL_CONSTANTS),
        array_text("ulong DIAGONAL", DIAGONAL),
        array_text("ulong WALK_STEP", walk_step()),
        array_text("uint DIAGONAL_WORDS", diagonal_words()),
        array_text("ulong SUM_CONSTANTS", sum_constants),
        array_text("ulong MIX_CONSTANTS", biased),
    ]
    .concat()
}
