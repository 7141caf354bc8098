//! SHA-256, one message to a lane.

use super::{
    transpose::{load_block, splat, store_digests},
    vector::Vector,
};

pub const SHA256_INITIAL_STATE: [u32; 8] =
    [0x6a09e667, 0xbb67ae85, 0x3c6ef372, 0xa54ff53a, 0x510e527f, 0x9b05688c, 0x1f83d9ab, 0x5be0cd19];

#[rustfmt::skip]
const K: [u32; 64] = [
    0x428a2f98, 0x71374491, 0xb5c0fbcf, 0xe9b5dba5, 0x3956c25b, 0x59f111f1, 0x923f82a4, 0xab1c5ed5,
    0xd807aa98, 0x12835b01, 0x243185be, 0x550c7dc3, 0x72be5d74, 0x80deb1fe, 0x9bdc06a7, 0xc19bf174,
    0xe49b69c1, 0xefbe4786, 0x0fc19dc6, 0x240ca1cc, 0x2de92c6f, 0x4a7484aa, 0x5cb0a9dc, 0x76f988da,
    0x983e5152, 0xa831c66d, 0xb00327c8, 0xbf597fc7, 0xc6e00bf3, 0xd5a79147, 0x06ca6351, 0x14292967,
    0x27b70a85, 0x2e1b2138, 0x4d2c6dfc, 0x53380d13, 0x650a7354, 0x766a0abb, 0x81c2c92e, 0x92722c85,
    0xa2bfe8a1, 0xa81a664b, 0xc24b8b70, 0xc76c51a3, 0xd192e819, 0xd6990624, 0xf40e3585, 0x106aa070,
    0x19a4c116, 0x1e376c08, 0x2748774c, 0x34b0bcb5, 0x391c0cb3, 0x4ed8aa4a, 0x5b9cca4f, 0x682e6ff3,
    0x748f82ee, 0x78a5636f, 0x84c87814, 0x8cc70208, 0x90befffa, 0xa4506ceb, 0xbef9a3f7, 0xc67178f2,
];
const PADDING: [u32; 16] = [1 << 31, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 512 * 8];

/// Hashes 512-byte messages. Both slices have `V::LANES` items.
#[inline(always)]
pub fn digest<V: Vector<u32>>(messages: &[[u8; 512]], digests: &mut [[u8; 32]]) {
    let mut state: [V; 8] = splat(SHA256_INITIAL_STATE);
    for index in 0..=8 {
        let block = if index < 8 { load_block(messages, index, u32::from_be_bytes) } else { splat(PADDING) };
        let mixed = rounds(state, block);
        for (word, mixed) in state.iter_mut().zip(mixed) {
            *word = word.add(mixed);
        }
    }
    store_digests(state, digests, u32::to_be_bytes);
}

/// Unrolled, so that the compiler folds the block's constant words.
#[inline(always)]
pub fn rounds<V: Vector<u32>>(mut state: [V; 8], mut schedule: [V; 16]) -> [V; 8] {
    macro_rules! eight_rounds_from {
        ($($first:literal)*) => { $(eight_rounds_from!($first: 0 1 2 3 4 5 6 7);)* };
        ($first:literal: $($i:literal)*) => { $(state = round(state, &mut schedule, [$first, $i].iter().sum());)* };
    }
    eight_rounds_from!(0 8 16 24 32 40 48 56);
    state
}

#[inline(always)]
fn round<V: Vector<u32>>([a, b, c, d, e, f, g, h]: [V; 8], w: &mut [V; 16], i: usize) -> [V; 8] {
    if i >= 16 {
        w[i % 16] = next_word([w[i % 16], w[(i - 15) % 16], w[(i - 7) % 16], w[(i - 2) % 16]]);
    }
    let [new_a, new_e] = mix([a, b, c, d, e, f, g, h], w[i % 16], K[i]);
    [new_a, a, b, c, new_e, e, f, g]
}

#[inline(always)]
fn next_word<V: Vector<u32>>([oldest, far, middle, near]: [V; 4]) -> V {
    V::step(
        #[inline(always)]
        move || {
            let far = far.rotate_right(7).xor(far.rotate_right(18)).xor(far.shift_right(3));
            let near = near.rotate_right(17).xor(near.rotate_right(19)).xor(near.shift_right(10));
            oldest.add(middle).add(far).add(near)
        },
    )
}

#[inline(always)]
fn mix<V: Vector<u32>>([a, b, c, d, e, f, g, h]: [V; 8], word: V, constant: u32) -> [V; 2] {
    V::step(
        #[inline(always)]
        move || {
            let (choice, majority) = (f.xor(g).and(e).xor(g), a.and(b).or(a.or(b).and(c)));
            let sigma_e = e.rotate_right(6).xor(e.rotate_right(11)).xor(e.rotate_right(25));
            let sigma_a = a.rotate_right(2).xor(a.rotate_right(13)).xor(a.rotate_right(22));
            let sum = word.add(V::splat(constant)).add(h).add(choice).add(sigma_e);
            [sum.add(majority).add(sigma_a), d.add(sum)]
        },
    )
}

#[cfg(test)]
mod tests {
    use crate::{simd::vector::Single, testing::seeded};
    use proptest::prelude::*;
    use sha2::{Digest, Sha256};

    proptest! {
        #![proptest_config(seeded())]
        #[test]
        fn it_agrees_with_the_library(message: [u8; 512]) {
            let mut digests = [[0; 32]];
            super::digest::<Single<u32>>(&[message], &mut digests);
            prop_assert_eq!(&digests[0][..], &Sha256::digest(message)[..]);
        }
    }
}
