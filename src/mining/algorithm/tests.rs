//! Every searcher against the published vectors and the plain code.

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
    simd::dispatch::InstructionSet,
    testing::{RSHASH, SCRYPT, SHA256D, opencl_device, rshash_vectors},
};
use hex::FromHex;

pub fn every_searcher(algorithm: Algorithm) -> impl Iterator<Item = Box<dyn Searcher>> {
    let native = InstructionSet::available()
        .map(move |set| Box::new(CpuSearcher::new(implementation(algorithm), 2, 0, set).unwrap()) as _);
    let kernels = KernelConfig::variants(&opencl_device(), implementation(algorithm).kernels).into_iter();
    native.chain(kernels.map(move |config| Box::new(GpuSearcher::new(&opencl_device(), &config).unwrap()) as _))
}

#[test]
fn every_rshash_searcher_gives_the_vectors() {
    let vectors = rshash_vectors();
    let header = |text: &str| Header::new(RSHASH, &hex::decode(text).unwrap()).unwrap();
    let target = |text: &str| Target::from_be_bytes(FromHex::from_hex(text.trim_start_matches("0x")).unwrap());
    for mut searcher in every_searcher(RSHASH) {
        let variant = searcher.describe();
        for vector in &vectors.scans {
            let (first_nonce, count) = (vector.first_nonce, vector.count);
            let scan = Scan { header: header(&vector.header), target: target(&vector.target), first_nonce, count };
            assert_eq!(searcher.scan(&scan).unwrap(), vector.nonces, "{variant}");
        }
        // A hash that meets itself but not the next lower target is right in every bit.
        for vector in &vectors.hashes {
            let (header, hash) = (header(&vector.header), target(&vector.hash));
            let scan = Scan { header, target: hash, first_nonce: header.words()[27], count: 1 };
            assert_eq!(searcher.scan(&scan).unwrap(), [scan.first_nonce], "{variant}");
            let lower = ruint::aliases::U256::from_le_bytes(hash.to_le_bytes()) - ruint::aliases::U256::ONE;
            let scan = Scan { target: Target::from_le_bytes(lower.to_le_bytes()), ..scan };
            assert_eq!(searcher.scan(&scan).unwrap(), [0; 0], "{variant}");
        }
    }
}

#[test]
fn every_searcher_passes_the_self_test() {
    for algorithm in crate::mining::algorithm::all() {
        for mut searcher in every_searcher(algorithm) {
            let result = selftest::quick(searcher.as_mut(), implementation(algorithm));
            assert!(result.is_ok(), "{algorithm}, {}: {result:?}", searcher.describe());
        }
    }
}

#[test]
fn no_find_is_lost_when_the_buffer_overflows_with_two_launches_queued() {
    for mut searcher in every_searcher(SHA256D) {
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
