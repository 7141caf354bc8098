//! Ergo's Autolykos 2. `docs/autolykos2.md` explains the design.
//!
//! `reference` has the hash, and `cpu` computes its rows in vector lanes. On a device, `gpu` holds the `table` of one
//! height, and `table_build` fills the next. `kernels` has the sources and their tuning.

mod cpu;
mod gpu;
mod kernels;
mod reference;
mod table;
mod table_build;
#[cfg(test)]
mod tests;

use crate::{
    mining::{
        dialect::ergo::Ergo,
        pow::{Algorithm, AlgorithmSpec, Difficulty, Schedule, Target},
        search::{AlgorithmImpl, Bound, Operation},
    },
    simd::dispatch::InstructionSet,
};
use std::time::Duration;

const FIRST_ROWS: u32 = 1 << 26;
const FIRST_GROWTH_HEIGHT: u32 = 614_400;
const BLOCKS_PER_GROWTH: u32 = 51_200;
const GROWTHS: u32 = 71;

pub const ALGORITHM: Algorithm = Algorithm(&AlgorithmSpec {
    name: "autolykos2",
    dialect: &Ergo,
    hash: reference::hash,
    schedule: Some(Schedule {
        blocks_per_period: 1,
        epoch_at: |height| height.checked_sub(FIRST_GROWTH_HEIGHT).map_or(0, |since| since / BLOCKS_PER_GROWTH + 1),
        rows_in: |epoch| (0..epoch.min(GROWTHS)).fold(FIRST_ROWS, |rows, _| rows / 100 * 105),
        todays_height: 1_950_000,
        // It ends at height 8,294,399, around 2051.
        last_epoch: 150,
        row_bytes: size_of::<reference::Row>() as u64,
        has_table_per_period: true,
    }),
    unit: || Target::one_in(1),
    easy_difficulty: Difficulty(2000.0),
    rolls_version: false,
    has_stratum2: false,
    template_rules: &[],
});

pub static IMPL: AlgorithmImpl = AlgorithmImpl {
    algorithm: ALGORITHM,
    kernels: &kernels::AutolykosKernels,
    search_on_cpu: |instructions, scan| instructions.run(cpu::Search(scan)),
    best_instructions: InstructionSet::widest,
    known_nonces: 16,
    may_lose_finds: false,
    large_launch: 1 << 14,
    hashes_per_bench_find: 1 << 25,
    light_cache: None,
    slow_hash: Some(Duration::from_micros(600)),
    bound: Some(Bound {
        operation: Operation::RandomRead,
        per_hash: 1.0 + reference::SUMMED_ROWS as f64,
        per_second: table::rows_read_per_second,
    }),
    baseline: None,
};
