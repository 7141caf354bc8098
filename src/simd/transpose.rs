//! Moves words between each lane's own bytes and vectors that hold one word of every lane.

use super::vector::{MAX_LANES, Vector};

#[inline(always)]
pub fn splat<Word: Copy, V: Vector<Word>, const N: usize>(words: [Word; N]) -> [V; N] {
    let mut vectors = [V::splat(words[0]); N];
    for i in 1..N {
        vectors[i] = V::splat(words[i]);
    }
    vectors
}

/// Sixteen words of each of the `V::LANES` messages.
#[inline(always)]
pub fn load_block<Word: Copy + Default, V: Vector<Word>, const WORD_BYTES: usize, const BYTES: usize>(
    messages: &[[u8; BYTES]],
    block_index: usize,
    from_bytes: impl Fn([u8; WORD_BYTES]) -> Word,
) -> [V; 16] {
    let (mut block, mut lanes) = ([V::splat(Word::default()); 16], [Word::default(); MAX_LANES]);
    for (index, word) in block.iter_mut().enumerate() {
        for (lane, message) in lanes.iter_mut().zip(messages) {
            *lane = from_bytes(message.as_chunks().0[16 * block_index + index]);
        }
        *word = V::load(&lanes);
    }
    block
}

/// Writes each lane's state to its own of the `V::LANES` digests.
#[inline(always)]
pub fn store_digests<Word: Copy + Default, V: Vector<Word>, const WORD_BYTES: usize, const BYTES: usize>(
    state: [V; 8],
    digests: &mut [[u8; BYTES]],
    to_bytes: impl Fn(Word) -> [u8; WORD_BYTES],
) {
    let mut lanes = [Word::default(); MAX_LANES];
    for (index, word) in state.into_iter().enumerate() {
        word.store(&mut lanes);
        for (lane, digest) in lanes.iter().zip(&mut *digests) {
            digest.as_chunks_mut().0[index] = to_bytes(*lane);
        }
    }
}
