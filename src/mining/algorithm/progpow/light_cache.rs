//! An epoch's light cache, from which any entry of its DAG can be computed.

use super::{
    epoch,
    primitives::{fnv1, keccak},
};
use memmap2::{Advice, MmapMut};
use std::{array, hint::black_box};

pub const ITEMS_PER_ENTRY: u32 = 4;
/// The DAG cache is the DAG's first 16 KiB, which the program reads at random.
pub const DAG_CACHE_ENTRIES: u32 = 64;
const CACHE_ROUNDS: usize = 3;
const PARENTS: u32 = 512;
/// While the cache is mixed, this many items have their random partners fetched together.
const PREFETCH_BATCH: usize = 16;

pub type Item = [u32; 16];
pub type Entry = [u32; 64];

pub struct LightCache {
    memory: MmapMut,
    pub dag_cache: Vec<u32>,
}

impl LightCache {
    /// Takes seconds. Each item needs the one before, so more cores would not help.
    pub fn build(epoch: u32) -> Self {
        let count = epoch::cache_items(epoch) as usize;
        let mut memory = MmapMut::map_anon(count * size_of::<Item>()).expect("memory for the cache");
        // On huge pages, where the kernel grants them, random reads stop missing the TLB.
        let _ = memory.advise(Advice::HugePage);
        let items: &mut [Item] = bytemuck::cast_slice_mut(&mut memory);
        items[0] = keccak(&epoch::seed_words(epoch));
        for i in 1..count {
            items[i] = keccak(&items[i - 1]);
        }
        (0..CACHE_ROUNDS).for_each(|_| rand_memo_hash(items));
        let mut cache = Self { memory, dag_cache: Vec::new() };
        cache.dag_cache = (0..DAG_CACHE_ENTRIES).flat_map(|entry| cache.entry(entry)).collect();
        cache
    }

    pub fn items(&self) -> &[Item] {
        bytemuck::cast_slice(&self.memory)
    }

    /// Computes a DAG entry. Its four items are computed side by side, so that their cache misses overlap.
    #[inline(always)]
    pub fn entry(&self, entry: u32) -> Entry {
        let items = self.items();
        let item_at = |number: u32| &items[(number % items.len() as u32) as usize];
        let numbers: [u32; ITEMS_PER_ENTRY as usize] = array::from_fn(|i| entry * ITEMS_PER_ENTRY + i as u32);
        let mut mixes: [Item; _] = numbers.map(|number| {
            let mut item = *item_at(number);
            item[0] ^= number;
            keccak(&item)
        });
        for k in 0..PARENTS {
            for (mix, number) in mixes.iter_mut().zip(numbers) {
                let parent = item_at(fnv1(number ^ k, mix[k as usize % 16]));
                for i in 0..16 {
                    mix[i] = fnv1(mix[i], parent[i]);
                }
            }
        }
        bytemuck::cast(mixes.map(|mix| -> Item { keccak(&mix) }))
    }
}

fn rand_memo_hash(items: &mut [Item]) {
    let count = items.len();
    let partner_of = |items: &[Item], i: usize| (items[i][0] % count as u32) as usize;
    for first in (0..count).step_by(PREFETCH_BATCH) {
        let batch = first..count.min(first + PREFETCH_BATCH);
        // This read only makes the cache misses overlap. Otherwise each would wait behind a hash.
        black_box(batch.clone().fold(0, |sum, i| sum ^ items[partner_of(items, i)][0]));
        for i in batch {
            let (previous, partner) = (&items[i.checked_sub(1).unwrap_or(count - 1)], &items[partner_of(items, i)]);
            let mixed: Item = array::from_fn(|word| previous[word] ^ partner[word]);
            items[i] = keccak(&mixed);
        }
    }
}
