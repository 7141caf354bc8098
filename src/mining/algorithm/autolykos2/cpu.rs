//! The search on a CPU. It has no table, and computes a hash's rows side by side, one to a lane.

use super::reference::{hash_of_sum, indexes, row_from};
use crate::{
    mining::search::Scan,
    simd::{
        blake::{INITIAL_STATE as IV, PERMUTATIONS},
        vector::{MAX_LANES, Routine, Vector},
    },
};
use ruint::aliases::U256;
use std::array;

/// A digest of 32 bytes, no key, and a fanout and a depth of 1.
const PARAMETERS: u64 = 0x0101_0020;
/// The index and the height, and the 1,024 numbers.
const MESSAGE_WORDS: u64 = 1025;

pub struct Search<'a>(pub &'a Scan);

impl Routine for Search<'_> {
    type Output = Vec<u32>;

    #[inline(always)]
    fn run<U32: Vector<u32>, U64: Vector<u64>, const OLDER_CORE: bool>(self) -> Vec<u32> {
        let (Self(scan), mut finds) = (self, Vec::new());
        for nonce in (0..scan.count).map(|offset| scan.first_nonce + offset) {
            let mut sum = U256::ZERO;
            for indexes in indexes(&scan.header.with_nonce(nonce)).chunks(U64::LANES) {
                sum += sum_of_rows::<U64>(indexes, scan.header.dataset().first_height());
            }
            if hash_of_sum(sum).hash.meets(scan.target) {
                finds.push(nonce);
            }
        }
        finds
    }
}

/// Takes one index for each lane.
#[inline(always)]
fn sum_of_rows<V: Vector<u64>>(indexes: &[u32], height: u32) -> U256 {
    let mut state = [V::splat(0); 8];
    for i in 0..8 {
        state[i] = V::splat(if i == 0 { IV[0] ^ PARAMETERS } else { IV[i] });
    }
    let starts = Vec::from_iter(indexes.iter().map(|&index| (u64::from(index) << 32 | u64::from(height)).swap_bytes()));
    for first in (0..MESSAGE_WORDS).step_by(16) {
        let mut block = [V::splat(0); 16];
        for (word, position) in block.iter_mut().zip(first..MESSAGE_WORDS) {
            *word = if position == 0 { V::load(&starts) } else { V::splat((position - 1).swap_bytes()) };
        }
        compress(&mut state, &block, 8 * MESSAGE_WORDS.min(first + 16), first + 16 >= MESSAGE_WORDS);
    }
    let mut words = [[0; MAX_LANES]; 4];
    for i in 0..4 {
        state[i].store(&mut words[i]);
    }
    (0..V::LANES).map(|lane| row_from(array::from_fn(|byte| words[byte / 8][lane].to_le_bytes()[byte % 8]))).sum()
}

#[inline(always)]
fn compress<V: Vector<u64>>(state: &mut [V; 8], block: &[V; 16], bytes_so_far: u64, is_last: bool) {
    let mut v = [V::splat(0); 16];
    for i in 0..8 {
        (v[i], v[8 + i]) = (state[i], V::splat(IV[i]));
    }
    v[12] = V::splat(IV[4] ^ bytes_so_far);
    v[14] = V::splat(if is_last { !IV[6] } else { IV[6] });
    for sigma in (0..12).map(|round| PERMUTATIONS[round % 10]) {
        g(&mut v, block, [0, 4, 8, 12], sigma >> 56);
        g(&mut v, block, [1, 5, 9, 13], sigma >> 48);
        g(&mut v, block, [2, 6, 10, 14], sigma >> 40);
        g(&mut v, block, [3, 7, 11, 15], sigma >> 32);
        g(&mut v, block, [0, 5, 10, 15], sigma >> 24);
        g(&mut v, block, [1, 6, 11, 12], sigma >> 16);
        g(&mut v, block, [2, 7, 8, 13], sigma >> 8);
        g(&mut v, block, [3, 4, 9, 14], sigma);
    }
    for i in 0..8 {
        state[i] = state[i].xor(v[i]).xor(v[8 + i]);
    }
}

/// The low two hex digits of `pair` choose its words of the block.
#[inline(always)]
fn g<V: Vector<u64>>(v: &mut [V; 16], block: &[V; 16], [a, b, c, d]: [usize; 4], pair: u64) {
    v[a] = v[a].add(v[b]).add(block[pair as usize >> 4 & 15]);
    v[d] = v[d].xor(v[a]).rotate_right(32);
    v[c] = v[c].add(v[d]);
    v[b] = v[b].xor(v[c]).rotate_right(24);
    v[a] = v[a].add(v[b]).add(block[pair as usize & 15]);
    v[d] = v[d].xor(v[a]).rotate_right(16);
    v[c] = v[c].add(v[d]);
    v[b] = v[b].xor(v[c]).rotate_right(63);
}
