//! The reference hash. It needs no DAG, because it computes its 64 entries from the light cache.

use super::{
    light_caches,
    primitives::{FNV_BASIS, Kiss99, fnv1a, keccak_f800},
    program::{REGISTERS, Value, program},
};
use crate::mining::pow::{Header, Proof};
use std::array;

pub const LANES: usize = 16;
pub const ROUNDS: usize = 64;

/// The words that pad the state of the first Keccak-f800 permutation, and of the last.
pub struct Padding {
    pub first: [u32; 15],
    pub last: [u32; 9],
}

#[inline(always)]
pub fn hash(header: &Header, padding: &Padding) -> Proof {
    let (dataset, nonce) = (header.dataset(), header.whole_nonce());
    let (cache, program) = (light_caches::get(dataset.epoch), program(dataset.period));
    let head = keccak_f800(&[&header.words()[..8], &[nonce as u32, (nonce >> 32) as u32], &padding.first]);

    let mut lanes: [[u32; REGISTERS]; LANES] = array::from_fn(|lane| {
        let mut random = Kiss99::new([head[0], head[1], lane as u32, lane as u32]);
        array::from_fn(|_| random.draw())
    });
    for round in 0..ROUNDS {
        let entry = cache.entry(lanes[round % LANES][0] % dataset.rows);
        for step in &program {
            for (lane, registers) in lanes.iter_mut().enumerate() {
                let value = match step.value {
                    Value::CacheLoad(at) => cache.dag_cache[registers[at] as usize % cache.dag_cache.len()],
                    Value::Math(math, a, b) => math.apply(registers[a], registers[b]),
                    Value::DagLoad(word) => entry[4 * ((lane ^ round) % LANES) + word],
                };
                registers[step.into] = step.merge.apply(registers[step.into], value);
            }
        }
    }
    let folds = lanes.map(|registers| registers.into_iter().fold(FNV_BASIS, fnv1a));
    let mix: [u32; 8] = array::from_fn(|i| fnv1a(fnv1a(FNV_BASIS, folds[i]), folds[i + 8]));

    let bytes = |words: &[u32]| -> [u8; 32] { array::from_fn(|i| words[i / 4].to_le_bytes()[i % 4]) };
    let mut result = bytes(&keccak_f800(&[&head[..8], &mix, &padding.last]));
    // Unlike Bitcoin's hashes, this one has its most significant byte first.
    result.reverse();
    Proof { mix: Some(bytes(&mix)), ..Proof::from_digest(result) }
}
