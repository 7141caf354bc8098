//! RIPEMD-160 of SHA-256, one short message to a lane.

use super::{
    dispatch::InstructionSet,
    sha256::{SHA256_INITIAL_STATE, rounds},
    transpose::splat,
    vector::{MAX_LANES, Routine, Vector},
};

/// `N` big-endian words of each lane.
pub type Columns<const N: usize> = [[u32; MAX_LANES]; N];

/// For the left line and the right line, in each of five rounds: a hex digit for each step, the first step leftmost.
const WORDS: [[u64; 5]; 2] = [
    [0x0123456789abcdef, 0x74d1a6f3c0952eb8, 0x3ae49f812706db5c, 0x19ba08c4d37fe562, 0x40597c2ae138b6fd],
    [0x5e7092b4d6f81a3c, 0x6b370d5aef8c4912, 0xf5137e69b8c2a04d, 0x86413bf05c2d97ae, 0xcfa4158762de039b],
];
const ROTATIONS: [[u64; 5]; 2] = [
    [0xbefc5879bdef6798, 0x768db97f7cf9b7dc, 0xbd67e9dfe8d65c75, 0xbcefef989e56865c, 0x9f5b68dc5cdeb856],
    [0x899bdff5778beec6, 0x9df7c89b77c76fdb, 0x97fb866ecd5edd75, 0xf58bee6e69c9c5f8, 0x85c9c5e68d65fdbb],
];
const K: [[u32; 5]; 2] =
    [[0, 0x5a827999, 0x6ed9eba1, 0x8f1bbcdc, 0xa953fd4e], [0x50a28be6, 0x5c4dd124, 0x6d703ef3, 0x7a6d76e9, 0]];
const INITIAL_STATE: [u32; 5] = [0x67452301, 0xefcdab89, 0x98badcfe, 0x10325476, 0xc3d2e1f0];

/// Each message is the low `lead_bytes` of its `lead`, which are 1 to 3, and then up to 28 `words`.
pub fn hash160(set: InstructionSet, lead: [u32; MAX_LANES], lead_bytes: u32, words: &[[u32; MAX_LANES]]) -> Columns<5> {
    set.run(Hash160 { lead, lead_bytes, words })
}

struct Hash160<'a> {
    lead: [u32; MAX_LANES],
    lead_bytes: u32,
    words: &'a [[u32; MAX_LANES]],
}

impl Routine for Hash160<'_> {
    type Output = Columns<5>;

    #[inline(always)]
    fn run<V: Vector<u32>, U64: Vector<u64>, const OLDER_CORE: bool>(self) -> Columns<5> {
        let (mut digests, count, shift) = ([[0; MAX_LANES]; 5], self.words.len(), 8 * self.lead_bytes);
        for first in (0..MAX_LANES).step_by(V::LANES) {
            let (mut blocks, mut before) = ([[V::splat(0); 16]; 2], V::load(&self.lead[first..]));
            for index in 0..=count {
                let word = if index < count { V::load(&self.words[index][first..]) } else { V::splat(1 << 31) };
                blocks[index / 16][index % 16] = before.shift_left(32 - shift).or(word.shift_right(shift));
                before = word;
            }
            let last = (count + 2) / 16;
            blocks[last][15] = V::splat(32 * count as u32 + shift);
            let mut state: [V; 8] = splat(SHA256_INITIAL_STATE);
            for &block in &blocks[..=last] {
                let mixed = rounds(state, block);
                for (word, mixed) in state.iter_mut().zip(mixed) {
                    *word = word.add(mixed);
                }
            }
            for (word, digest) in ripemd160(state).into_iter().zip(&mut digests) {
                word.store(&mut digest[first..]);
            }
        }
        digests
    }
}

#[inline(always)]
fn swap_bytes<V: Vector<u32>>(word: V) -> V {
    word.rotate_right(8).and(V::splat(0xff00_ff00)).or(word.rotate_right(24).and(V::splat(0x00ff_00ff)))
}

/// RIPEMD-160 of a 32-byte message.
#[inline(always)]
fn ripemd160<V: Vector<u32>>(bytes: [V; 8]) -> [V; 5] {
    let mut message: [V; 16] = splat([0, 0, 0, 0, 0, 0, 0, 0, 0x80, 0, 0, 0, 0, 0, 32 * 8, 0]);
    for (word, bytes) in message.iter_mut().zip(bytes) {
        *word = swap_bytes(bytes);
    }
    let [mut left, mut right, mut digest]: [[V; 5]; 3] = [splat(INITIAL_STATE); 3];
    macro_rules! five_rounds {
        ($($round:literal)*) => { $(for digit in (0..16).rev() {
            left = step(left, &message, 0, $round, 4 * digit);
            right = step(right, &message, 1, $round, 4 * digit);
        })* };
    }
    five_rounds!(0 1 2 3 4);
    for (i, word) in digest.iter_mut().enumerate() {
        *word = swap_bytes(V::splat(INITIAL_STATE[(i + 1) % 5]).add(left[(i + 2) % 5]).add(right[(i + 3) % 5]));
    }
    digest
}

#[inline(always)]
fn step<V: Vector<u32>>([a, b, c, d, e]: [V; 5], message: &[V; 16], line: usize, round: usize, digit: u32) -> [V; 5] {
    let ones = V::splat(!0);
    let mixed = match if line == 0 { round } else { 4 - round } {
        0 => b.xor(c).xor(d),
        1 => c.xor(d).and(b).xor(d),
        2 => b.or(c.xor(ones)).xor(d),
        3 => b.xor(c).and(d).xor(c),
        _ => b.xor(c.or(d.xor(ones))),
    };
    let sum = a.add(message[(WORDS[line][round] >> digit & 15) as usize]).add(V::splat(K[line][round])).add(mixed);
    [e, sum.rotate_right(32 - (ROTATIONS[line][round] >> digit & 15) as u32).add(e), b, c.rotate_right(22), d]
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::seeded;
    use bitcoin::hashes::{Hash, hash160};
    use proptest::prelude::*;

    proptest! {
        #![proptest_config(seeded())]
        #[test]
        fn every_instruction_set_agrees_with_the_library(
            lead: [u32; MAX_LANES],
            lead_bytes in 1..=3u32,
            words in prop::collection::vec(any::<[u32; MAX_LANES]>(), 0..=28),
        ) {
            for set in InstructionSet::available() {
                let digests = super::hash160(set, lead, lead_bytes, &words);
                for lane in 0..MAX_LANES {
                    let mut message = lead[lane].to_be_bytes()[4 - lead_bytes as usize..].to_vec();
                    message.extend(words.iter().flat_map(|words| words[lane].to_be_bytes()));
                    let digest = digests.map(|words| words[lane].to_be_bytes()).concat();
                    prop_assert_eq!(&digest[..], hash160::Hash::hash(&message).to_byte_array(), "{}", set);
                }
            }
        }
    }
}
