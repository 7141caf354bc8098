//! Bitcoin's double SHA-256. The reference hash is in `pow`, and `cpu` and `gpu` have the searches.

mod cpu;
mod gpu;

use crate::{
    mining::{
        dialect::bitcoin::Bitcoin,
        pow::{Algorithm, AlgorithmSpec, Difficulty, Proof, Target, sha256d},
        search::AlgorithmImpl,
    },
    simd::dispatch::InstructionSet,
};

pub const ALGORITHM: Algorithm = Algorithm(&AlgorithmSpec {
    name: "sha256d",
    dialect: &Bitcoin,
    hash: |header| Proof::from_digest(sha256d(header.bytes())),
    schedule: None,
    unit: || Target::from_compact(0x1d00_ffff),
    easy_difficulty: Difficulty(0.002),
    rolls_version: true,
    has_stratum2: true,
    template_rules: &[],
});

pub static IMPL: AlgorithmImpl = AlgorithmImpl {
    algorithm: ALGORITHM,
    kernels: &gpu::Sha256dKernels,
    search_on_cpu: |instructions, scan| instructions.run(cpu::Search(scan)),
    best_instructions: InstructionSet::widest,
    known_nonces: 8192,
    may_lose_finds: false,
    large_launch: 1 << 28,
    hashes_per_bench_find: 1 << 26,
    light_cache: None,
    slow_hash: None,
    bound: None,
    baseline: None,
};
