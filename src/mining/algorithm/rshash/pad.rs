//! The constant 4 MiB table that every RSHash walks over.

use super::keys::KEYS;
use memmap2::{Advice, MmapMut};
use std::sync::LazyLock;

pub const PAD_MASK: usize = (1 << 22) - 1;
/// A word may be read at the last offset, hence the extra bytes.
pub const PAD_BYTES: usize = PAD_MASK + 9;

pub type Pad = [u8; PAD_BYTES];

const HUGE_PAGE: usize = 2 << 20;

pub fn pad() -> &'static Pad {
    static PAD: LazyLock<&Pad> = LazyLock::new(|| {
        let pad = allocate();
        fill_with_cmwc(pad);
        apply_keys(pad);
        pad
    });
    &PAD
}

/// On huge pages, where the kernel grants them, random reads stop missing the TLB.
fn allocate() -> &'static mut Pad {
    let memory = MmapMut::map_anon(PAD_BYTES + HUGE_PAGE).expect("memory for the pad");
    let memory = Box::leak(Box::new(memory));
    let start = memory.as_ptr().align_offset(HUGE_PAGE);
    let _ = memory.advise_range(Advice::HugePage, start, PAD_MASK + 1);
    memory[start..].first_chunk_mut().expect("the mapping has room to align")
}

/// Complementary multiply-with-carry over a lag of 4,096 words.
fn fill_with_cmwc(pad: &mut Pad) {
    const PHI: u32 = 0x9e37_79b9;
    let mut lag = [0u32; 4096];
    for i in 0..lag.len() {
        lag[i] = match i {
            ..3 => PHI.wrapping_mul(i as u32).wrapping_add(0x6970_f271),
            _ => lag[i - 3] ^ lag[i - 2] ^ PHI ^ i as u32,
        };
    }
    let mut carry = 362_436u32;
    for (n, bytes) in pad.as_chunks_mut().0.iter_mut().enumerate() {
        let word = &mut lag[n % 4096];
        let product = 18_782 * u64::from(*word) + u64::from(carry);
        carry = (product >> 32) as u32;
        let (sum, overflowed) = (product as u32).overflowing_add(carry);
        carry += u32::from(overflowed);
        *word = 0xffff_fffeu32.wrapping_sub(sum + u32::from(overflowed));
        *bytes = word.to_le_bytes();
    }
}

fn apply_keys(pad: &mut Pad) {
    let keys = KEYS.map(|key| hex::decode(key).expect("the keys are hex"));
    let mut positions = [0; 4];
    for byte in pad {
        let choice = usize::from(*byte & 3);
        let (key, position) = (&keys[choice], &mut positions[choice]);
        *byte ^= key[*position];
        *position = if *position + 1 == key.len() { 0 } else { *position + 1 };
    }
}
