//! Litecoin's scrypt. The `scrypt` crate gives the reference hash, and `cpu` and `gpu` have the searches.

mod cpu;
mod gpu;

use crate::{
    mining::{
        dialect::bitcoin::Bitcoin,
        pow::{Algorithm, AlgorithmSpec, Difficulty, Proof, Target},
        search::AlgorithmImpl,
    },
    simd::dispatch::InstructionSet,
};

pub const ALGORITHM: Algorithm = Algorithm(&AlgorithmSpec {
    name: "scrypt",
    dialect: &Bitcoin,
    hash: |header| Proof::from_digest(hash(header.bytes())),
    schedule: None,
    unit: || Target::from_compact(0x1f00_ffff),
    easy_difficulty: Difficulty(0.1),
    rolls_version: false,
    has_stratum2: false,
    template_rules: &["mweb"],
});

pub static IMPL: AlgorithmImpl = AlgorithmImpl {
    algorithm: ALGORITHM,
    kernels: &gpu::ScryptKernels,
    search_on_cpu: |instructions, scan| instructions.run(cpu::Search(scan)),
    best_instructions: InstructionSet::widest,
    known_nonces: 192,
    may_lose_finds: false,
    large_launch: 1 << 17,
    hashes_per_bench_find: 1 << 17,
    light_cache: None,
    slow_hash: None,
    bound: None,
    baseline: None,
};

/// N=1024, r=1, p=1, with the header as both password and salt.
fn hash(header: &[u8]) -> [u8; 32] {
    let params = scrypt::Params::new(10, 1, 1).expect("the parameters are constant");
    let mut digest = [0; 32];
    scrypt::scrypt(header, header, &params, &mut digest).expect("the length is constant");
    digest
}
