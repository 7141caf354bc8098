//! ProgPoW's primitives: FNV, Keccak and KISS99.

use keccak::Keccak;
use std::array;

pub const FNV_BASIS: u32 = 0x811c_9dc5;
const FNV_PRIME: u32 = 0x0100_0193;

#[inline(always)]
pub fn fnv1(a: u32, b: u32) -> u32 {
    a.wrapping_mul(FNV_PRIME) ^ b
}

#[inline(always)]
pub fn fnv1a(a: u32, b: u32) -> u32 {
    (a ^ b).wrapping_mul(FNV_PRIME)
}

/// Keccak with a digest of `OUT` words and the original padding, which SHA-3 changed. The message fits one block.
pub fn keccak<const IN: usize, const OUT: usize>(message: &[u32; IN]) -> [u32; OUT] {
    let mut state = [0u64; 25];
    for (lane, &[low, high]) in state.iter_mut().zip(message.as_chunks().0) {
        *lane = u64::from(high) << 32 | u64::from(low);
    }
    state[IN / 2] ^= 1;
    state[24 - OUT] ^= 1 << 63;
    Keccak::new().with_f1600(|permute| permute(&mut state));
    array::from_fn(|i| (state[i / 2] >> (i % 2 * 32)) as u32)
}

/// The bare permutation, on the 25 words of these parts.
pub fn keccak_f800(parts: &[&[u32]]) -> [u32; 25] {
    let mut state = [0; 25];
    state.copy_from_slice(&parts.concat());
    Keccak::new().with_f800(|permute| permute(&mut state));
    state
}

/// Marsaglia's KISS99 generator.
pub struct Kiss99([u32; 4]);

impl Kiss99 {
    pub fn new(seeds: [u32; 4]) -> Self {
        let mut chain = FNV_BASIS;
        Self(seeds.map(|seed| {
            chain = fnv1a(chain, seed);
            chain
        }))
    }

    pub fn draw(&mut self) -> u32 {
        let [z, w, j, c] = &mut self.0;
        *z = 36969 * (*z & 0xffff) + (*z >> 16);
        *w = 18000 * (*w & 0xffff) + (*w >> 16);
        *j ^= *j << 17;
        *j ^= *j >> 13;
        *j ^= *j << 5;
        *c = c.wrapping_mul(69069).wrapping_add(1_234_567);
        ((*z << 16).wrapping_add(*w) ^ *c).wrapping_add(*j)
    }
}
