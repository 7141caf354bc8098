//! The hash, written plainly.

use super::{
    constants::{DIAGONAL, FULL_CONSTANTS, PARTIAL_CONSTANTS, WIDTH},
    field::{PRIME, add, multiply_add, reduce, seventh_power},
};
use crate::mining::{
    dialect::quantus::nonce_of,
    pow::{Header, Proof},
};
use std::array;

pub type State = [u64; WIDTH];

pub const PADDING: State = [1, 1, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0];

/// The external layer: the circulant matrix (2, 3, 1, 1) on each group of four lanes, and then the groups' sum.
pub fn mix(state: State) -> State {
    let lane = |group: usize, i: usize| u128::from(state[group * 4 + i % 4]);
    let rows: [u128; WIDTH] =
        array::from_fn(|i| 2 * lane(i / 4, i) + 3 * lane(i / 4, i + 1) + lane(i / 4, i + 2) + lane(i / 4, i + 3));
    array::from_fn(|i| reduce(rows[i] + rows[i % 4] + rows[i % 4 + 4] + rows[i % 4 + 8]))
}

pub fn add_lanes(state: State, other: &State) -> State {
    array::from_fn(|i| add(state[i], other[i]))
}

fn full_round(state: State, constants: &State) -> State {
    mix(add_lanes(state, constants).map(seventh_power))
}

fn partial_round(mut state: State, constant: u64) -> State {
    state[0] = seventh_power(add(state[0], constant));
    let sum = reduce(state.iter().map(|&lane| u128::from(lane)).sum());
    array::from_fn(|i| multiply_add(state[i], DIAGONAL[i], sum))
}

pub fn permute(state: State) -> State {
    let (first, last) = FULL_CONSTANTS.split_at(4);
    let state = first.iter().fold(mix(state), full_round);
    last.iter().fold(PARTIAL_CONSTANTS.into_iter().fold(state, partial_round), full_round)
}

/// Adds a block of 32 bytes.
fn absorb(state: State, block: &[u8]) -> State {
    let words = block.as_chunks().0;
    add_lanes(state, &array::from_fn(|i| words.get(i).map_or(0, |&word| u32::from_le_bytes(word).into())))
}

fn squeeze(state: &State) -> [u8; 32] {
    array::from_fn(|i| ((state[i / 8] % PRIME) >> (i % 8 * 8)) as u8)
}

/// The state with the whole nonce added, before its third permutation.
pub fn absorbed(header: &Header) -> State {
    let nonce = nonce_of(header);
    let midstate = permute(absorb(permute(absorb([0; WIDTH], header.header_hash())), &nonce[..32]));
    absorb(midstate, &nonce[32..])
}

/// The hash's top half, and the state that it comes from.
pub fn finish(absorbed: State) -> (Proof, State) {
    let state = permute(add_lanes(permute(absorbed), &PADDING));
    (Proof::from_be_digest(squeeze(&state)), state)
}

pub fn hash(header: &Header) -> Proof {
    let (top, state) = finish(absorbed(header));
    Proof { low_half: Some(squeeze(&permute(state))), ..top }
}
