//! KawPow and FiroPoW, which are ProgPoW 0.9.4 with different parameters. `docs/kawpow.md` explains the design.
//!
//! On the CPU, `reference` runs a period's `program`, and computes DAG entries from the epoch's `light_cache`. On a
//! device, `gpu` holds a `dag`, which `dag_build` fills, and the kernels of a few `periods`. Each `period` is compiled
//! from the output of `generator`, with the tuning in `params`.

mod ceiling;
mod cpu;
mod dag;
mod dag_build;
mod epoch;
mod generator;
mod gpu;
mod light_cache;
mod light_caches;
mod params;
mod period;
mod periods;
mod primitives;
mod program;
mod reference;
#[cfg(test)]
mod tests;

pub use epoch::{epoch_of, seed_of};

use crate::{
    mining::{
        dialect::progpow::ProgPow,
        pow::{Algorithm, AlgorithmSpec, Difficulty, Schedule, Target},
        search::AlgorithmImpl,
    },
    simd::dispatch::InstructionSet,
};
use params::ProgPowKernels;
use reference::Padding;
use std::time::Duration;

/// At the height where Firo would have left its last epoch, it went back to the fixed epoch for good.
const FIROS_LAST_EPOCH: u32 = 926;
const FIROS_FIXED_EPOCH: u32 = 650;

/// The lower-case first letter is no typo.
const KAWPOW_PADDING: Padding = Padding { first: ascii_words(b"rAVENCOINKAWPOW"), last: ascii_words(b"rAVENCOIN") };
const FIROPOW_PADDING: Padding = Padding {
    first: [1, 0, 0, 0, 0, 0, 0, 0, 0x8000_8081, 0, 0, 0, 0, 0, 0],
    last: [0, 1, 0, 0, 0, 0, 0, 0, 0x8000_8081],
};

const KAWPOW_SCHEDULE: Schedule = Schedule {
    blocks_per_period: 3,
    epoch_at: |height| height / 7500,
    rows_in: |epoch| epoch::dag_entries(1 << 30, epoch),
    todays_height: 4_689_000,
    last_epoch: epoch::LAST_EPOCH,
    row_bytes: size_of::<light_cache::Entry>() as u64,
    has_table_per_period: false,
};

pub const KAWPOW: Algorithm = Algorithm(&AlgorithmSpec {
    name: "kawpow",
    dialect: &ProgPow { seed_of, epoch_of },
    hash: |header| reference::hash(header, &KAWPOW_PADDING),
    schedule: Some(KAWPOW_SCHEDULE),
    unit: || Target::from_compact(0x1d00_ff00),
    // One share in 64 hashes.
    easy_difficulty: Difficulty(1.5e-8),
    rolls_version: false,
    has_stratum2: false,
    template_rules: &[],
});

pub const FIROPOW: Algorithm = Algorithm(&AlgorithmSpec {
    name: "firopow",
    hash: |header| reference::hash(header, &FIROPOW_PADDING),
    schedule: Some(Schedule {
        blocks_per_period: 1,
        epoch_at: |height| if height / 1300 > FIROS_LAST_EPOCH { FIROS_FIXED_EPOCH } else { height / 1300 },
        rows_in: |epoch| epoch::dag_entries(3 << 29, epoch),
        todays_height: 1_435_000,
        ..KAWPOW_SCHEDULE
    }),
    unit: || Target::from_compact(0x1d00_ffff),
    ..*KAWPOW.0
});

pub static KAWPOW_IMPL: AlgorithmImpl = AlgorithmImpl {
    algorithm: KAWPOW,
    kernels: &ProgPowKernels(&KAWPOW_PADDING),
    search_on_cpu: |instructions, scan| instructions.run(cpu::Search(scan, &KAWPOW_PADDING)),
    best_instructions: InstructionSet::widest,
    known_nonces: period::KNOWN_NONCES,
    may_lose_finds: false,
    large_launch: 1 << 13,
    hashes_per_bench_find: 1 << 24,
    light_cache: Some(light_caches::request_light_cache),
    slow_hash: Some(Duration::from_millis(7)),
    bound: Some(ceiling::BOUND),
    baseline: None,
};

pub static FIROPOW_IMPL: AlgorithmImpl = AlgorithmImpl {
    algorithm: FIROPOW,
    kernels: &ProgPowKernels(&FIROPOW_PADDING),
    search_on_cpu: |instructions, scan| instructions.run(cpu::Search(scan, &FIROPOW_PADDING)),
    ..KAWPOW_IMPL
};

/// One character in each word.
const fn ascii_words<const N: usize>(text: &[u8; N]) -> [u32; N] {
    let (mut words, mut i) = ([0; N], 0);
    while i < N {
        words[i] = text[i] as u32;
        i += 1;
    }
    words
}
