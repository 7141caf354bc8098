//! RSHash for many nonces at once.
//!
//! One hash is a chain of reads that each wait for the last. Taking every step for all lanes before
//! the next keeps many reads under way, and lets the compiler do the arithmetic in vectors.

// The lanes are parallel arrays, which one index walks.
#![allow(clippy::needless_range_loop)]

use super::{
    blake512, reference as rshash,
    reference::{Digest, PAD_MASK, Pad, Scratch},
};
use crate::{
    mining::{pow::Hash, search::Scan},
    simd::{
        sha256,
        vector::{Routine, Vector},
    },
};

/// Each step ends by waiting for its last read, and more lanes share that wait. Over 64 gain nothing. On Zen 3, 32
/// lanes gain 6% on a quiet host, and lose 10% on a shared core.
pub const LANES: usize = 64;

/// Longer than the scratch, so that a masked index needs no bounds check. The odd number of cache
/// lines spreads the lanes over the cache's sets.
type ScratchRow = [u8; 576];
const ROW_MASK: usize = 511;

#[repr(align(64))]
struct Lanes {
    headers: [[u8; 128]; LANES],
    digests: [Digest; LANES],
    w: [ScratchRow; LANES],
    q: [u64; LANES],
    x: [u32; LANES],
    end: [u32; LANES],
}

pub struct Search<'a>(pub &'a Scan);

impl Routine for Search<'_> {
    type Output = Vec<u32>;

    #[inline(always)]
    fn run<U32: Vector<u32>, U64: Vector<u64>, const OLDER_CORE: bool>(self) -> Vec<u32> {
        search::<U32, U64, OLDER_CORE>(self.0)
    }
}

/// An `OLDER_CORE` may lack the SHA extensions, so SHA-256 is vectorised across lanes. Its reorder buffer is also too
/// small to overlap many reads, so each read is prefetched.
#[inline(always)]
fn search<U32: Vector<u32>, U64: Vector<u64>, const OLDER_CORE: bool>(scan: &Scan) -> Vec<u32> {
    let mut lanes = Lanes {
        headers: [[0; 128]; LANES],
        digests: [[0; 64]; LANES],
        w: [[0; _]; LANES],
        q: [0; LANES],
        x: [0; LANES],
        end: [0; LANES],
    };
    let (pad, mut finds) = (rshash::pad(), Vec::new());
    // Step g's bytes, gathered into a few cache lines.
    let squares: [u8; 1024] = std::array::from_fn(|x| pad[x * x]);
    let (mut messages, mut hashes) = ([[0; 512]; LANES], [[0; 32]; LANES]);
    for done in (0..scan.count).step_by(LANES) {
        let first_nonce = scan.first_nonce + done;
        for lane in 0..LANES {
            lanes.headers[lane] = *scan.header.with_nonce(first_nonce.wrapping_add(lane as u32)).padded();
        }
        for (headers, digests) in lanes.headers.chunks(U64::LANES).zip(lanes.digests.chunks_mut(U64::LANES)) {
            blake512::digest::<U64>(headers, digests);
        }
        lanes.fill();

        // A lane that has ended keeps running, which is cheaper than masking it.
        let mut walking = LANES;
        while walking > 0 {
            lanes.round::<OLDER_CORE>(pad, &squares);
            while let Some(lane) = lanes.ended() {
                (lanes.end[lane], walking) = (u32::MAX, walking - 1);
                let (header, digest, scratch) = (&lanes.headers[lane], &lanes.digests[lane], scratch(&lanes.w[lane]));
                if OLDER_CORE {
                    messages[lane][..128].copy_from_slice(header);
                    messages[lane][128..192].copy_from_slice(digest);
                    messages[lane][192..].copy_from_slice(scratch);
                } else {
                    hashes[lane] = rshash::finish(header, digest, scratch);
                }
            }
        }
        if OLDER_CORE {
            for (messages, hashes) in messages.chunks(U32::LANES).zip(hashes.chunks_mut(U32::LANES)) {
                sha256::digest::<U32>(messages, hashes);
            }
        }
        for lane in 0..LANES {
            if Hash::from_digest(hashes[lane]).meets(scan.target) {
                finds.push(first_nonce.wrapping_add(lane as u32));
            }
        }
    }
    finds
}

fn scratch(row: &ScratchRow) -> &Scratch {
    &row.as_chunks().0[0]
}

#[inline(always)]
fn word_at<const N: usize>(bytes: &[u8; N], at: usize) -> u32 {
    u32::from_le_bytes([bytes[at], bytes[at + 1], bytes[at + 2], bytes[at + 3]])
}

#[inline(always)]
fn pad_word(pad: &Pad, offset: u32) -> u64 {
    word_at(pad, offset as usize & PAD_MASK).into()
}

#[inline(always)]
fn prefetch<const WANTED: bool>(pad: &Pad, offset: u32) {
    if WANTED {
        crate::simd::vector::prefetch(&pad[offset as usize & PAD_MASK]);
    }
}

/// From three 22-bit limbs, because vectors have no 64-bit remainder or high product.
#[inline(always)]
fn remainders<const M: u32>(q: &[u64; LANES]) -> [u32; LANES] {
    let mut remainders = [0; LANES];
    for lane in 0..LANES {
        let (low, high) = (q[lane] as u32, (q[lane] >> 32) as u32);
        let middle = (low >> 22 | high << 10) & 0x3f_ffff;
        let folded = (low & 0x3f_ffff) + middle * ((1 << 22) % M) + (high >> 12) * ((1 << 44) % u64::from(M)) as u32;
        remainders[lane] = folded % M;
    }
    remainders
}

impl Lanes {
    #[inline(always)]
    fn fill(&mut self) {
        // The digest twice and then the header, so that a byte's top bit picks between them without a branch.
        let mut sources = [[0; 256]; LANES];
        for lane in 0..LANES {
            sources[lane][..128].copy_from_slice([self.digests[lane]; 2].as_flattened());
            sources[lane][128..].copy_from_slice(&self.headers[lane]);
            self.w[lane][0] = self.digests[lane][15];
        }
        for x in 1..320 {
            for lane in 0..LANES {
                let byte = self.w[lane][x - 1] ^ sources[lane][x % 64];
                self.w[lane][x - 1] = byte;
                self.w[lane][x] = sources[lane][usize::from(byte & 128 | byte.wrapping_add(x as u8) & 127)];
            }
        }
        for lane in 0..LANES {
            let (q, end) = rshash::walk_bounds(scratch(&self.w[lane]));
            (self.q[lane], self.x[lane], self.end[lane]) = (q, 1, end as u32);
        }
    }

    #[inline(always)]
    fn ended(&self) -> Option<usize> {
        let mut mask = 0u64;
        for lane in 0..LANES {
            mask |= u64::from(self.x[lane] >= self.end[lane]) << lane;
        }
        (mask != 0).then_some(mask.trailing_zeros() as usize)
    }

    /// Step letters are those of `docs/rshash.md`. Reads of the pad have loops of their own, which
    /// are short enough for the CPU to start many of them at once.
    #[inline(always)]
    fn round<const PREFETCH: bool>(&mut self, pad: &Pad, squares: &[u8; 1024]) {
        let Self { digests, w, q, x, .. } = self;
        let cell = |at: u32| at as usize & ROW_MASK;

        for lane in 0..LANES {
            q[lane] = q[lane].wrapping_add(pad_word(pad, q[lane] as u32)); // a
        }
        let at = remainders::<320>(q);
        let mut offsets = [0; LANES];
        for lane in 0..LANES {
            let (w, low) = (&mut w[lane], q[lane] as u32);
            w[cell(at[lane])] = w[cell(at[lane])].wrapping_add(u8::from(low & 0x8787_8700 != 0));
            offsets[lane] = low.wrapping_add(w[cell(at[lane].min(at[lane].wrapping_sub(160)))].into());
            prefetch::<PREFETCH>(pad, offsets[lane]);
        }
        for lane in 0..LANES {
            q[lane] = q[lane].wrapping_sub(pad[offsets[lane] as usize & PAD_MASK].into()); // b
        }
        for lane in 0..LANES {
            let wants_byte = (q[lane] as i32 >> 31) as u32;
            let offset = q[lane] as u32 & (0x20_fafb ^ wants_byte & (0x20_fafb ^ 0xffff));
            q[lane] = q[lane].wrapping_add(pad_word(pad, offset) & u64::from(!wants_byte | 255)); // c
        }
        let at = remainders::<160>(q);
        for lane in 0..LANES {
            offsets[lane] = (q[lane] as u32).wrapping_add(w[lane][cell(at[lane])].into());
            prefetch::<PREFETCH>(pad, offsets[lane]);
        }
        for lane in 0..LANES {
            q[lane] = q[lane].wrapping_add(pad_word(pad, offsets[lane])); // d
        }
        let at = remainders::<320>(q);
        for lane in 0..LANES {
            let (w, low) = (&mut w[lane], q[lane] as u32);
            w[cell(at[lane])] = w[cell(at[lane])].wrapping_add(u8::from(low & 0xf000_0000 != 0));
        }
        for lane in 0..LANES {
            offsets[lane] = word_at(&w[lane], q[lane] as usize & 255);
            prefetch::<PREFETCH>(pad, offsets[lane]);
        }
        for lane in 0..LANES {
            q[lane] = q[lane].wrapping_add(pad_word(pad, offsets[lane])); // e
        }
        let (mut written, mut read) = ([0; LANES], [0; LANES]);
        for lane in 0..LANES {
            (written[lane], read[lane]) = (u32::from(x[lane] as u16 % 320), u32::from(x[lane] as u16 % 200));
        }
        for lane in 0..LANES {
            w[lane][cell(written[lane])] = digests[lane][x[lane] as usize % 64] ^ q[lane] as u8;
            offsets[lane] = ((q[lane] >> 32) as u32).wrapping_add(w[lane][cell(read[lane])].into());
            prefetch::<PREFETCH>(pad, offsets[lane]);
        }
        for lane in 0..LANES {
            q[lane] = q[lane].wrapping_add(pad_word(pad, offsets[lane])); // f
        }
        let at = remainders::<316>(q);
        for lane in 0..LANES {
            let mixed = word_at(&w[lane], cell(at[lane])) ^ (q[lane] >> 24) as u32;
            w[lane][cell(at[lane])..][..4].copy_from_slice(&mixed.to_le_bytes());
        }
        for lane in 0..LANES {
            x[lane] += u32::from(q[lane] % 8 == 3);
            q[lane] = q[lane].wrapping_sub(squares[x[lane] as usize % 1024].into()); // g
            x[lane] += 1 + u32::from(q[lane] % 8 == 1);
            prefetch::<PREFETCH>(pad, q[lane] as u32);
        }
    }
}
