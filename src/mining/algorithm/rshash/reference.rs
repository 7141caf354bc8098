//! RSHash, SolidCoin 2's proof of work, stage by stage as in `docs/rshash.md`.

pub use super::pad::{PAD_MASK, Pad, pad};

use sha2::{Digest as _, Sha256};
use std::num::Wrapping;

pub type Digest = [u8; 64];
pub type Scratch = [u8; 320];

pub fn hash(header: &[u8; 128]) -> [u8; 32] {
    let digest = blake512(header);
    let mut scratch = fill(header, &digest);
    walk(&digest, &mut scratch);
    finish(header, &digest, &scratch)
}

/// The SHA-3 finalist, which is not BLAKE2b.
pub fn blake512(header: &[u8; 128]) -> Digest {
    let mut digest = [0; 64];
    digest.copy_from_slice(&<blake_hash::Blake512 as blake_hash::Digest>::digest(header));
    digest
}

pub fn fill(header: &[u8; 128], digest: &Digest) -> Scratch {
    let mut scratch = [0; 320];
    scratch[0] = digest[15];
    for x in 1..320 {
        scratch[x - 1] ^= digest[x % 64];
        let byte = usize::from(scratch[x - 1]);
        scratch[x] = match byte {
            128.. => header[(x + byte) % 128],
            _ => digest[(x + byte) % 64],
        };
    }
    scratch
}

/// Where the walk's `q` starts, and the `x` at which the walk ends.
pub fn walk_bounds(scratch: &Scratch) -> (u64, usize) {
    let q = word_at(scratch, 314) << 32 | word_at(scratch, 310);
    let offset = q.wrapping_add(scratch[300].into()) as usize & PAD_MASK;
    (q, 512 + usize::from(pad()[offset] >> 3))
}

fn word_at(bytes: &[u8], at: usize) -> u64 {
    u32::from_le_bytes([bytes[at], bytes[at + 1], bytes[at + 2], bytes[at + 3]]).into()
}

pub fn walk(digest: &Digest, w: &mut Scratch) {
    let pad = pad();
    let offset = |base: u64, plus: u8| base.wrapping_add(plus.into()) as usize & PAD_MASK;
    let byte = |base, plus| u64::from(pad[offset(base, plus)]);
    let word = |base, plus| word_at(pad, offset(base, plus));
    let bump = |w: &mut Scratch, q: u64, mask: u64| {
        let cell = &mut w[(q % 320) as usize];
        *cell = cell.wrapping_add(u8::from(q & mask != 0));
    };

    let (start, end) = walk_bounds(w);
    let (mut q, mut x) = (Wrapping(start), 1);
    while x < end {
        q += word(q.0, 0);
        bump(w, q.0, 0x8787_8700);

        q -= byte(q.0, w[(q.0 % 160) as usize]);

        q += match q.0 & 0x8000_0000 {
            0 => word(q.0 & 0x20_fafb, 0),
            _ => byte(q.0 & 0xffff, 0),
        };

        q += word(q.0, w[(q.0 % 160) as usize]);
        bump(w, q.0, 0xf000_0000);

        q += word(word_at(w, (q.0 % 256) as usize), 0);
        w[x % 320] = digest[x % 64] ^ q.0 as u8;

        q += word(q.0 >> 32, w[x % 200]);
        let at = (q.0 % 316) as usize;
        let mixed = (word_at(w, at) ^ q.0 >> 24) as u32;
        w[at..at + 4].copy_from_slice(&mixed.to_le_bytes());
        x += usize::from(q.0 % 8 == 3);

        q -= byte((x * x) as u64, 0);
        x += 1 + usize::from(q.0 % 8 == 1);
    }
}

pub fn finish(header: &[u8; 128], digest: &Digest, scratch: &Scratch) -> [u8; 32] {
    let hasher = Sha256::new().chain_update(header).chain_update(digest);
    hasher.chain_update(scratch).finalize().into()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{mining::pow::Hash, testing::rshash_vectors};

    #[test]
    fn the_pad_has_its_published_checksum() {
        assert_eq!(
            hex::encode(Sha256::digest(pad())),
            "8673df8b2a9dd9cf1877673e5e2d822e9ea1bccb11dfaca8f83d7c0d36752900"
        );
    }

    #[test]
    fn every_stage_matches_the_vectors() {
        let vectors = rshash_vectors().hashes;
        assert_eq!(vectors.len(), 5);
        for vector in vectors {
            let header = hex::decode(vector.header).unwrap().try_into().unwrap();
            let digest = blake512(&header);
            assert_eq!(hex::encode(digest), vector.blake512);
            let mut scratch = fill(&header, &digest);
            assert_eq!(hex::encode(scratch), vector.scratch_after_fill);
            walk(&digest, &mut scratch);
            assert_eq!(hex::encode(scratch), vector.scratch_after_walk);
            assert_eq!(Hash::from_digest(hash(&header)).to_string(), vector.hash);
        }
    }
}
