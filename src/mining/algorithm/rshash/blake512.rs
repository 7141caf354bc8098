//! BLAKE-512 of 128-byte messages, one to a lane.

use super::reference::Digest;
use crate::simd::{
    blake::{INITIAL_STATE, PERMUTATIONS},
    transpose::{load_block, splat, store_digests},
    vector::Vector,
};

#[rustfmt::skip]
const PI: [u64; 16] = [
    0x243f6a8885a308d3, 0x13198a2e03707344, 0xa4093822299f31d0, 0x082efa98ec4e6c89,
    0x452821e638d01377, 0xbe5466cf34e90c6c, 0xc0ac29b7c97c50dd, 0x3f84d5b5b5470917,
    0x9216d5d98979fb1b, 0xd1310ba698dfb5ac, 0x2ffd72dbd01adfb7, 0xb8e1afed6a267e96,
    0xba7c9045f12c7f99, 0x24a19947b3916cf7, 0x0801f2e2858efc16, 0x636920d871574e69,
];
const PADDING: [u64; 16] = [1 << 63, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 1, 0, 1024];

/// Both slices have `V::LANES` items.
#[inline(always)]
pub fn digest<V: Vector<u64>>(messages: &[[u8; 128]], digests: &mut [Digest]) {
    let (mut state, mut block): ([V; 8], _) = (splat(INITIAL_STATE), load_block(messages, 0, u64::from_be_bytes));
    // A block of padding alone counts no bits.
    for bits_counted in [1024, 0] {
        compress(&mut state, &block, bits_counted);
        block = splat(PADDING);
    }
    store_digests(state, digests, u64::to_be_bytes);
}

#[inline(always)]
fn compress<V: Vector<u64>>(state: &mut [V; 8], block: &[V; 16], bits_counted: u64) {
    let mut v = [V::splat(0); 16];
    for i in 0..8 {
        v[i] = state[i];
        v[8 + i] = V::splat(PI[i] ^ if matches!(i, 4 | 5) { bits_counted } else { 0 });
    }
    for round in 0..16 {
        let pairs = PERMUTATIONS[round % 10].to_be_bytes();
        mix(&mut v, block, [0, 4, 8, 12], pairs[0]);
        mix(&mut v, block, [1, 5, 9, 13], pairs[1]);
        mix(&mut v, block, [2, 6, 10, 14], pairs[2]);
        mix(&mut v, block, [3, 7, 11, 15], pairs[3]);
        mix(&mut v, block, [0, 5, 10, 15], pairs[4]);
        mix(&mut v, block, [1, 6, 11, 12], pairs[5]);
        mix(&mut v, block, [2, 7, 8, 13], pairs[6]);
        mix(&mut v, block, [3, 4, 9, 14], pairs[7]);
    }
    for i in 0..8 {
        state[i] = state[i].xor(v[i]).xor(v[8 + i]);
    }
}

#[inline(always)]
fn mix<V: Vector<u64>>(v: &mut [V; 16], block: &[V; 16], [a, b, c, d]: [usize; 4], pair: u8) {
    let (i, j) = (usize::from(pair >> 4), usize::from(pair & 15));
    for (word, constant, rotate_d, rotate_b) in [(i, j, 32, 25), (j, i, 16, 11)] {
        v[a] = v[a].add(v[b]).add(block[word].xor(V::splat(PI[constant])));
        v[d] = v[d].xor(v[a]).rotate_right(rotate_d);
        v[c] = v[c].add(v[d]);
        v[b] = v[b].xor(v[c]).rotate_right(rotate_b);
    }
}

#[cfg(test)]
mod tests {
    use crate::{simd::vector::Single, testing::seeded};
    use proptest::prelude::*;

    proptest! {
        #![proptest_config(seeded())]
        #[test]
        fn it_agrees_with_two_libraries(message: [u8; 128]) {
            let mut digests = [[0; 64]];
            super::digest::<Single<u64>>(&[message], &mut digests);
            prop_assert_eq!(digests[0], crate::mining::algorithm::rshash::reference::blake512(&message));
            prop_assert_eq!(&digests[0][..], &<blake512_hash::Blake512 as blake512_hash::Digest>::digest(message)[..]);
        }
    }
}
