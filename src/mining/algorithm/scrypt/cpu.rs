//! scrypt, one nonce to a lane.

use crate::{
    mining::{pow::Hash, search::Scan},
    simd::vector::{MAX_LANES, Routine, Vector},
};
use pbkdf2::pbkdf2_hmac_array;
use sha2::Sha256;
use std::cell::Cell;

const BLOCKS: usize = 1024;

/// One lane's block. Kept whole, it is two cache lines; kept in vectors, it would touch 32.
type LaneBlock = [u32; 32];
/// Every lane's block, word by word.
type Words = [[u32; MAX_LANES]; 32];

thread_local! {
/// The scratchpads take megabytes, so they are kept from one scan to the next.
static SCRATCHPADS: Cell<Vec<LaneBlock>> = const { Cell::new(Vec::new()) };
}

pub struct Search<'a>(pub &'a Scan);

impl Routine for Search<'_> {
    type Output = Vec<u32>;

    #[inline(always)]
    fn run<U32: Vector<u32>, U64: Vector<u64>, const OLDER_CORE: bool>(self) -> Vec<u32> {
        let mut scratchpads = SCRATCHPADS.take();
        let finds = search::<U32>(self.0, &mut scratchpads);
        SCRATCHPADS.set(scratchpads);
        finds
    }
}

#[inline(always)]
fn search<V: Vector<u32>>(scan: &Scan, scratchpads: &mut Vec<LaneBlock>) -> Vec<u32> {
    scratchpads.resize(BLOCKS * V::LANES, [0; 32]);
    let (mut words, mut finds) = ([[0; MAX_LANES]; 32], Vec::new());
    for done in (0..scan.count).step_by(V::LANES) {
        let nonces = (0..V::LANES).map(|lane| (lane, (scan.first_nonce + done).wrapping_add(lane as u32)));
        for (lane, nonce) in nonces.clone() {
            let header = scan.header.with_nonce(nonce);
            let expanded = pbkdf2_hmac_array::<Sha256, 128>(header.bytes(), header.bytes(), 1);
            for (word, bytes) in words.iter_mut().zip(expanded.as_chunks().0) {
                word[lane] = u32::from_le_bytes(*bytes);
            }
        }
        romix::<V>(&mut words, scratchpads);
        for (lane, nonce) in nonces {
            let salt = words.map(|word| word[lane].to_le_bytes());
            let digest = pbkdf2_hmac_array::<Sha256, 32>(scan.header.with_nonce(nonce).bytes(), salt.as_flattened(), 1);
            if Hash::from_digest(digest).meets(scan.target) {
                finds.push(nonce);
            }
        }
    }
    finds
}

#[inline(always)]
fn romix<V: Vector<u32>>(words: &mut Words, scratchpads: &mut [LaneBlock]) {
    for blocks in scratchpads.chunks_exact_mut(V::LANES) {
        for (lane, block) in blocks.iter_mut().enumerate() {
            for i in 0..32 {
                block[i] = words[i][lane];
            }
        }
        block_mix::<V>(words);
    }
    let mut wanted = [[0; 32]; MAX_LANES];
    for _ in 0..BLOCKS {
        // All lanes are fetched first, so that their cache misses overlap.
        for lane in 0..V::LANES {
            wanted[lane] = scratchpads[words[16][lane] as usize % BLOCKS * V::LANES + lane];
        }
        for (i, word) in words.iter_mut().enumerate() {
            for lane in 0..V::LANES {
                word[lane] ^= wanted[lane][i];
            }
        }
        block_mix::<V>(words);
    }
}

/// Each half in turn becomes Salsa20/8 of both halves' XOR.
#[inline(always)]
fn block_mix<V: Vector<u32>>(words: &mut Words) {
    for half in [0, 16] {
        let mut input = [V::splat(0); 16];
        for (i, word) in input.iter_mut().enumerate() {
            *word = V::load(&words[i]).xor(V::load(&words[16 + i]));
        }
        let mut v = input;
        for _ in 0..4 {
            quarter_round(&mut v, [0, 4, 8, 12]);
            quarter_round(&mut v, [5, 9, 13, 1]);
            quarter_round(&mut v, [10, 14, 2, 6]);
            quarter_round(&mut v, [15, 3, 7, 11]);
            quarter_round(&mut v, [0, 1, 2, 3]);
            quarter_round(&mut v, [5, 6, 7, 4]);
            quarter_round(&mut v, [10, 11, 8, 9]);
            quarter_round(&mut v, [15, 12, 13, 14]);
        }
        for i in 0..16 {
            v[i].add(input[i]).store(&mut words[half + i]);
        }
    }
}

#[inline(always)]
fn quarter_round<V: Vector<u32>>(v: &mut [V; 16], [a, b, c, d]: [usize; 4]) {
    v[b] = v[b].xor(v[a].add(v[d]).rotate_right(32 - 7));
    v[c] = v[c].xor(v[b].add(v[a]).rotate_right(32 - 9));
    v[d] = v[d].xor(v[c].add(v[b]).rotate_right(32 - 13));
    v[a] = v[a].xor(v[d].add(v[c]).rotate_right(32 - 18));
}
