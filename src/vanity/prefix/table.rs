//! What a device looks a digest up in. `cl/vanity/ranges.cl` is the device's side.

use super::pattern::Pattern;
use crate::vanity::address::{Digest, Kind};
use num_traits::{AsPrimitive, PrimInt};

pub const REGION_BUCKETS: usize = 256;
/// With 2^9 buckets for each range, few keys get past the bitmap. Its size stays between 8 KiB and 16 MiB.
const SPARE_BITS: u32 = 9;
const BUCKET_BITS: (u32, u32) = (16, 27);

pub struct Table {
    /// Each range's first and last value of a digest's first 64 bits, sorted and apart.
    pub bounds: Vec<[u64; 2]>,
    /// A bit for each bucket that a range touches.
    pub buckets: Vec<u32>,
    pub bucket_bits: u32,
    /// If there are any, an address in the ranges must match one of them too.
    pub patterns: Vec<Pattern>,
}

pub fn leading_bits(digest: &Digest) -> u64 {
    u64::from_be_bytes(digest.as_chunks().0[0])
}

/// Sorts ranges that include both their ends, and joins those that overlap or touch.
pub fn merge<T: PrimInt>(ranges: &mut Vec<[T; 2]>) {
    ranges.sort_unstable();
    ranges.dedup_by(|&mut [first, last], [_, earlier_last]| {
        let is_joined = first <= earlier_last.saturating_add(T::one());
        *earlier_last = if is_joined { last.max(*earlier_last) } else { *earlier_last };
        is_joined
    });
}

/// The share of all values that lie in these merged ranges.
pub fn density<T: PrimInt + AsPrimitive<f64>>(ranges: &[[T; 2]]) -> f64 {
    ranges.iter().map(|&[first, last]| (last - first).as_() + 1.0).sum::<f64>() / T::max_value().as_()
}

impl Table {
    pub fn new(mut bounds: Vec<[u64; 2]>, patterns: Vec<Pattern>) -> Self {
        merge(&mut bounds);
        let bucket_bits = (bounds.len().next_power_of_two().ilog2() + SPARE_BITS).clamp(BUCKET_BITS.0, BUCKET_BITS.1);
        let mut buckets = vec![0; 1 << (bucket_bits - 5)];
        for [first, last] in bounds.iter().map(|range| range.map(|end| (end >> (64 - bucket_bits)) as usize)) {
            (first..=last).for_each(|bucket| buckets[bucket / 32] |= 1 << (bucket % 32));
        }
        Self { bounds, buckets, bucket_bits, patterns }
    }

    /// For each region and one more, the first range that does not end before it, or else the last range.
    pub fn region_starts(&self) -> Vec<u32> {
        let (region_bits, mut range) = (self.bucket_bits - REGION_BUCKETS.ilog2(), 0);
        let first = |region| {
            while range + 1 < self.bounds.len() && self.bounds[range][1] >> (64 - region_bits) < region {
                range += 1;
            }
            range as u32
        };
        (0..=1 << region_bits).map(first).collect()
    }

    /// A quick filter on a digest's first word, with no false negatives.
    pub fn may_hold(&self, word: u32) -> bool {
        let bucket = (word >> (32 - self.bucket_bits)) as usize;
        self.buckets[bucket / 32] >> (bucket % 32) & 1 == 1
    }

    pub fn holds(&self, kind: Kind, digest: &Digest) -> bool {
        let value = leading_bits(digest);
        let range = self.bounds.get(self.bounds.partition_point(|&[_, last]| last < value));
        range.is_some_and(|&[first, _]| first <= value)
            && (self.patterns.is_empty() || {
                let symbols = Vec::from_iter(kind.symbols(&kind.encode(digest)));
                self.patterns.iter().any(|pattern| pattern.matches(kind, &symbols))
            })
    }
}
