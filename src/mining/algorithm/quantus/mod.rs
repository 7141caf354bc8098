//! Quantus's proof of work, which is Poseidon2 over the Goldilocks field. `docs/quantus.md` explains the design.
//!
//! `reference` has the hash, on the arithmetic of `field`. `cpu` and `gpu` search along the dialect's walk, and
//! `kernel_constants` derives what the kernels need from `constants`.

mod ceiling;
mod constants;
mod cpu;
mod field;
mod gpu;
mod kernel_constants;
mod reference;
#[cfg(test)]
mod tests;

use crate::{
    mining::{
        dialect::quantus::Quantus,
        pow::{Algorithm, AlgorithmSpec, Difficulty, Target},
        search::AlgorithmImpl,
    },
    simd::dispatch::InstructionSet,
};

pub const ALGORITHM: Algorithm = Algorithm(&AlgorithmSpec {
    name: "quantus",
    dialect: &Quantus,
    hash: reference::hash,
    schedule: None,
    unit: || Target::one_in(1),
    easy_difficulty: Difficulty(50_000.0),
    rolls_version: false,
    has_stratum2: false,
    template_rules: &[],
});

pub static IMPL: AlgorithmImpl = AlgorithmImpl {
    algorithm: ALGORITHM,
    kernels: &gpu::QuantusKernels,
    search_on_cpu: |_, scan| cpu::search(scan),
    best_instructions: InstructionSet::portable,
    known_nonces: 256,
    may_lose_finds: true,
    large_launch: 1 << 22,
    hashes_per_bench_find: 1 << 25,
    light_cache: None,
    slow_hash: None,
    bound: Some(ceiling::BOUND),
    baseline: None,
};
