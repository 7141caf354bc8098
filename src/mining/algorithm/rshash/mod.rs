//! RSHash, the proof of work of SolidCoin 2. `docs/rshash.md` specifies it.
//!
//! `reference` is the hash, over the `pad` that is made from `keys`. `cpu` vectorises it with `blake512`. `gpu` and
//! `device_pad` are the OpenCL host code, which `stages` tests. `baseline` and `ceiling` serve `reaperd bench`.

mod baseline;
mod blake512;
mod ceiling;
mod cpu;
mod device_pad;
mod gpu;
mod keys;
mod pad;
mod reference;
mod stages;

use crate::{
    mining::{
        dialect::solidcoin::SolidCoin,
        pow::{Algorithm, AlgorithmSpec, Difficulty, Proof, Target},
        search::AlgorithmImpl,
    },
    simd::dispatch::InstructionSet,
};

pub const ALGORITHM: Algorithm = Algorithm(&AlgorithmSpec {
    name: "rshash",
    dialect: &SolidCoin,
    hash: |header| Proof::from_digest(reference::hash(header.padded())),
    schedule: None,
    unit: || Target::from_compact(0x1e7f_ffff),
    easy_difficulty: Difficulty(0.5),
    rolls_version: false,
    has_stratum2: false,
    template_rules: &[],
});

pub static IMPL: AlgorithmImpl = AlgorithmImpl {
    algorithm: ALGORITHM,
    kernels: &gpu::RshashKernels,
    search_on_cpu: |instructions, scan| instructions.run(cpu::Search(scan)),
    // Without the SHA extensions, the walk is faster in AVX2.
    best_instructions: InstructionSet::widest_with_sha,
    known_nonces: 768,
    may_lose_finds: false,
    large_launch: 1 << 21,
    // This is the baseline kernel's fixed filter.
    hashes_per_bench_find: 1 << 17,
    light_cache: None,
    slow_hash: None,
    bound: Some(ceiling::BOUND),
    baseline: Some(baseline::BASELINE),
};
