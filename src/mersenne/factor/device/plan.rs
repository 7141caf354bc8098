//! How a level is searched: with which arithmetic, and how deep a sieve.

use super::{Arithmetic, KernelConfig};
use crate::mersenne::{
    factor::level::{Batch, Level},
    primes,
};

/// The six tiny primes that the kernel always uses, rounded up to its vectors of four.
const MIN_PRIMES: usize = 8;

pub struct Plan {
    pub level: Level,
    pub arithmetic: Arithmetic,
    /// How many of the table's primes the sieve uses.
    pub prime_count: usize,
    /// The share of the candidates that should survive the sieve.
    pub density: f64,
}

impl Plan {
    pub fn new(level: Level, config: &KernelConfig, primes: &[u32]) -> Self {
        let limits = [
            // A prime above 2p could itself be a factor, and p has no inverse modulo p.
            level.exponent.into(),
            // Past the cube root of q, the density is no longer the product below.
            1 << (level.bitlo / 3),
            // In a short class, computing a large prime's sieve offset would cost more than the prime saves.
            level.k_count / 4,
        ];
        let below_limits = primes.partition_point(|&prime| limits.iter().all(|&limit| u128::from(prime) < limit));
        let prime_count = (below_limits / 4 * 4).max(MIN_PRIMES);
        Self {
            arithmetic: config.arithmetic(level.bitlo),
            density: primes[..prime_count].iter().map(|&prime| 1.0 - 1.0 / f64::from(prime)).product(),
            prime_count,
            level,
        }
    }

    /// The candidate at a class and `k_index` that count from the start of the batch.
    pub fn candidate(&self, batch: &Batch, (class, k_index): (u32, u32)) -> u128 {
        self.level.candidate(batch.first_class + class, batch.first_index + u128::from(k_index))
    }

    /// Sieves one class on the CPU, by other means than the kernel's, and counts what is left.
    pub fn count_survivors(&self, batch: &Batch, primes: &[u32]) -> u32 {
        let first = self.candidate(batch, (0, 0));
        let stride = self.candidate(batch, (0, 1)) - first;
        let mut survives = vec![true; batch.k_count as usize];
        for &prime in &primes[..self.prime_count] {
            let prime = u128::from(prime);
            let first_index = (prime - first % prime) * primes::power(stride, prime - 2, prime) % prime;
            survives.iter_mut().skip(first_index as usize).step_by(prime as usize).for_each(|bit| *bit = false);
        }
        survives.into_iter().filter(|&survives| survives).count() as u32
    }
}
