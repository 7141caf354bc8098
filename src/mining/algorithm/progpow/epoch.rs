//! An epoch's seed, and the sizes of its light cache and DAG.

use super::primitives::keccak;
use std::{iter, sync::LazyLock};

/// This epoch's DAG has 17 GiB and its cache 272 MiB. Ravencoin gets there in the 2040s.
pub const LAST_EPOCH: u32 = 2048;

static SEEDS: LazyLock<Vec<[u32; 8]>> =
    LazyLock::new(|| iter::successors(Some([0; 8]), |seed| Some(keccak(seed))).take(LAST_EPOCH as usize + 1).collect());

pub fn seed_words(epoch: u32) -> [u32; 8] {
    SEEDS[epoch as usize]
}

/// The seed hash, as a pool's job gives it.
pub fn seed_of(epoch: u32) -> [u8; 32] {
    bytemuck::cast(seed_words(epoch).map(u32::to_le))
}

/// `None` for a seed that is made up, or past [`LAST_EPOCH`].
pub fn epoch_of(seed: &[u8; 32]) -> Option<u32> {
    (0..=LAST_EPOCH).find(|&epoch| seed_of(epoch) == *seed)
}

pub fn cache_items(epoch: u32) -> u32 {
    largest_prime_up_to(((1 << 24) + (epoch << 17)) / 64)
}

/// The DAG is a prime number of half entries long, so its last half entry is never read.
pub fn dag_entries(first_epochs_bytes: u64, epoch: u32) -> u32 {
    largest_prime_up_to(((first_epochs_bytes + (u64::from(epoch) << 23)) / 128) as u32) / 2
}

fn largest_prime_up_to(limit: u32) -> u32 {
    (2..=limit).rev().find(|&n| (2..=n.isqrt()).all(|divisor| n % divisor != 0)).unwrap_or(2)
}
