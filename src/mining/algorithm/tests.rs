//! Every searcher against the published vectors and the reference code.

use super::implementation;
use crate::{
    mining::{
        pow::{Algorithm, Header, Target},
        search::{
            cpu::CpuSearcher,
            gpu::{GpuSearcher, KernelConfig},
            *,
        },
    },
    opencl::DeviceInfo,
    simd::dispatch::InstructionSet,
    testing::{RSHASH, SCRYPT, SHA256D, fast_config, opencl_device, rshash_vectors, variants},
};
use hex::FromHex;
use ruint::aliases::U256;

pub type Searchers = Box<dyn Iterator<Item = Box<dyn Searcher>>>;

fn cpu_searchers_and(algorithm: Algorithm, kernels: Vec<KernelConfig>) -> Searchers {
    let native = InstructionSet::available()
        .map(move |set| Box::new(CpuSearcher::new(implementation(algorithm), 2, 0, set).unwrap()) as _);
    let kernels = kernels.into_iter().map(|config| Box::new(GpuSearcher::new(&opencl_device(), &config).unwrap()) as _);
    Box::new(native.chain(kernels))
}

pub fn every_config(info: &DeviceInfo, algorithm: Algorithm) -> Vec<KernelConfig> {
    variants(implementation(algorithm), info, |choices| {
        KernelConfig::new(info, implementation(algorithm).kernels, choices)
    })
}

pub fn every_searcher(algorithm: Algorithm) -> Searchers {
    cpu_searchers_and(algorithm, every_config(&opencl_device(), algorithm))
}

/// Only the fast kernel at its defaults, since PoCL takes many seconds to compile each variant.
pub fn main_searchers(algorithm: Algorithm) -> Searchers {
    cpu_searchers_and(algorithm, vec![fast_config(&opencl_device(), algorithm)])
}

/// A hash that meets itself but not the next lower target is right in every bit.
pub fn check_exact_hash(searcher: &mut dyn Searcher, header: Header, first_nonce: u32, hash: &str) {
    let number = U256::from_str_radix(hash.trim_start_matches("0x"), 16).unwrap();
    for (target, finds) in [(number, &[first_nonce][..]), (number - U256::ONE, &[])] {
        let scan = Scan { header, target: Target::from_le_bytes(target.to_le_bytes()), first_nonce, count: 1 };
        assert_eq!(searcher.scan(&scan).unwrap(), finds, "{}: {hash}", searcher.describe());
    }
}

#[test]
fn the_main_rshash_searchers_give_the_vectors() {
    check_rshash_vectors(main_searchers(RSHASH), 1);
}

#[test]
#[ignore = "slow: tests/run --full"]
fn full_every_rshash_searcher_gives_the_vectors() {
    check_rshash_vectors(every_searcher(RSHASH), usize::MAX);
}

/// The long scans take most of the time, so only the first `scanning` searchers do them.
fn check_rshash_vectors(searchers: Searchers, scanning: usize) {
    let vectors = rshash_vectors();
    let header = |text: &str| Header::new(RSHASH, &hex::decode(text).unwrap()).unwrap();
    let target = |text: &str| Target::from_be_bytes(FromHex::from_hex(text.trim_start_matches("0x")).unwrap());
    for (index, mut searcher) in searchers.enumerate() {
        let variant = searcher.describe();
        for vector in vectors.scans.iter().filter(|_| index < scanning) {
            let (first_nonce, count) = (vector.first_nonce, vector.count);
            let scan = Scan { header: header(&vector.header), target: target(&vector.target), first_nonce, count };
            assert_eq!(searcher.scan(&scan).unwrap(), vector.nonces, "{variant}");
        }
        for vector in &vectors.hashes {
            let header = header(&vector.header);
            check_exact_hash(searcher.as_mut(), header, header.words()[27], &vector.hash);
        }
    }
}

#[test]
fn the_main_searchers_pass_the_self_test() {
    check_self_test(main_searchers);
}

#[test]
#[ignore = "slow: tests/run --full"]
fn full_every_searcher_passes_the_self_test() {
    check_self_test(every_searcher);
}

fn check_self_test(searchers: fn(Algorithm) -> Searchers) {
    for algorithm in crate::mining::algorithm::all() {
        for mut searcher in searchers(algorithm) {
            let result = selftest::quick(searcher.as_mut(), implementation(algorithm));
            assert!(result.is_ok(), "{algorithm}, {}: {result:?}", searcher.describe());
        }
    }
}

#[test]
fn no_find_is_lost_when_the_buffer_overflows_with_two_launches_queued() {
    check_overflow(main_searchers(SHA256D));
}

#[test]
#[ignore = "slow: tests/run --full"]
fn full_no_searcher_loses_a_find_when_the_buffer_overflows() {
    check_overflow(every_searcher(SHA256D));
}

fn check_overflow(searchers: Searchers) {
    for mut searcher in searchers {
        let count = 3 * FIND_CAPACITY + 5;
        let (header, target) = (Header::from_seed(SHA256D, 1), Target::one_in(1));
        for first_nonce in [0, count.wrapping_neg()] {
            searcher.start(&Scan { header, target, first_nonce, count }).unwrap();
        }
        assert_eq!(searcher.finish().unwrap(), Vec::from_iter(0..count));
        assert_eq!(searcher.finish().unwrap(), Vec::from_iter(count.wrapping_neg()..=u32::MAX));
    }
}

#[test]
fn an_easy_target_keeps_launches_small() {
    assert_eq!(max_nonces_at(Target::one_in(1)), FIND_CAPACITY / 4);
}

#[test]
fn impossible_finds_are_faults() {
    let scan = Scan { header: Header::zeroed(SCRYPT), target: Target::one_in(1), first_nonce: 10, count: 5 };
    assert_eq!(scan.sort_and_check(vec![14, 10]).unwrap(), [10, 14]);
    for finds in [vec![9], vec![15], vec![11, 11]] {
        assert!(scan.sort_and_check(finds).is_err());
    }
}
