//! The code that runs on the CPU.

use super::*;
use crate::{
    mining::{
        algorithm::progpow::epoch::LAST_EPOCH,
        algorithm::progpow::{
            epoch, light_caches,
            program::{Merge, Value, program},
        },
    },
    testing::{FIROPOW, seeded},
};
use proptest::prelude::*;
use sha2::{Digest, Sha256};
use std::collections::HashSet;

#[test]
fn seeds_and_sizes_match_the_vectors() {
    for SizeVector { algorithm, epoch, seed, cache_items, half_entries } in vectors().sizes {
        assert_eq!(epoch::epoch_of(&FromHex::from_hex(seed).unwrap()), Some(epoch));
        assert_eq!(epoch::cache_items(epoch), cache_items);
        assert_eq!(DatasetKey::in_epoch(named(&algorithm), 0, epoch).dag_bytes(), u64::from(half_entries - 1) * 128);
    }
}

#[test]
fn firo_has_a_fixed_epoch_since_height_1205100() {
    let epochs =
        [1299, 1300, 1_205_099, 1_205_100, u32::MAX].map(|height| DatasetKey::at(FIROPOW, height).unwrap().epoch);
    assert_eq!(epochs, [0, 1, 926, 650, 650]);
}

#[test]
fn an_absurd_height_is_refused_before_anything_is_allocated() {
    assert_eq!(DatasetKey::at(KAWPOW, 15_367_499).unwrap().later(1).epoch, LAST_EPOCH);
    let error = DatasetKey::at(KAWPOW, 15_367_500).unwrap_err().to_string();
    assert_eq!(error, "height 15367500 is in epoch 2049 of kawpow, and reaperd stops at epoch 2048");
}

#[test]
fn light_caches_dag_caches_and_items_match_the_vectors() {
    for vector in vectors().caches {
        let cache = light_caches::get(vector.epoch);
        let sha256 = |words: &[u32]| hex::encode(Sha256::digest(bytemuck::cast_slice(words)));
        assert_eq!(sha256(cache.items().as_flattened()), vector.cache_sha256);
        assert_eq!(sha256(&cache.dag_cache), vector.table_sha256);
        for (number, item) in vector.dag_items {
            assert_eq!(hex_of(&cache.entry(number / 4)[number as usize % 4 * 16..][..16]), item);
        }
    }
}

/// Each epoch needs a light cache, and a late one takes seconds to build.
#[test]
fn hashes_match_the_vectors_of_the_first_epochs_and_one_block_of_the_main_chain() {
    check_hashes(|vector| vector.height <= 1_220_400 && vector.algorithm == "kawpow");
}

#[test]
#[ignore = "slow: tests/run --full"]
fn full_hashes_match_the_vectors_and_the_main_chain() {
    check_hashes(|_| true);
}

fn check_hashes(is_wanted: fn(&HashVector) -> bool) {
    for vector in vectors().hashes.into_iter().filter(is_wanted) {
        let proof = vector.header().proof();
        assert_eq!([proof.hash.to_string(), hex::encode(proof.mix.unwrap())], [&*vector.result, &vector.mix_hash]);
    }
}

/// So the kernels' tests leave out no line that the generator can write.
#[test]
fn the_short_vectors_use_every_operation() {
    let short = vectors().hashes.into_iter().filter(|vector| vector.rows.is_some());
    let steps = short.flat_map(|vector| program(vector.header().dataset().period));
    let maths = steps.filter_map(|step| if let Value::Math(math, ..) = step.value { Some(math as u8) } else { None });
    assert_eq!(HashSet::<u8>::from_iter(maths).len(), 11);
}

proptest! {
    #![proptest_config(seeded())]
    #[test]
    fn a_program_merges_into_every_register_and_loads_from_the_dag_last(period: u32) {
        let steps = program(period);
        prop_assert_eq!(HashSet::<usize>::from_iter(steps.iter().map(|step| step.into)).len(), 32);
        prop_assert_eq!(steps.iter().position(|step| matches!(step.value, Value::DagLoad(_))), Some(29));
        prop_assert!(steps.iter().all(|step| !matches!(step.value, Value::Math(_, a, b) if a == b || b > 31)));
    }

    #[test]
    fn a_merge_that_rotates_left_is_written_as_one_to_the_right(draw: u32, register: u32, value: u32) {
        let expected = register.rotate_left((draw >> 16) % 31 + 1) ^ value;
        prop_assert_eq!(Merge::of(draw & !3 | 2).apply(register, value), expected);
    }

    #[test]
    fn a_header_keeps_what_its_job_said(height: u32, epoch in 0..=LAST_EPOCH, nonce: u64, hash: [u8; 32], bits: u32) {
        for algorithm in [KAWPOW, FIROPOW] {
            let dataset = DatasetKey::in_epoch(algorithm, height, epoch);
            let header = Header::of_progpow(dataset, height, &hash).with_whole_nonce(nonce).with_bits(bits);
            prop_assert_eq!((header.dataset(), header.height(), header.whole_nonce()), (dataset, Some(height.into()), nonce));
            prop_assert_eq!((header.header_hash(), header.bits()), (&hash[..], bits));
        }
    }

    #[test]
    fn the_next_dataset_is_that_of_a_later_height(epochs in 1..1000u32, before in 0..20u32, periods in 0..12u32) {
        for (algorithm, epoch_blocks, period_blocks) in [(KAWPOW, 7500, 3), (FIROPOW, 1300, 1)] {
            let height = epochs * epoch_blocks - before;
            let later = DatasetKey::at(algorithm, height + periods * period_blocks).unwrap();
            prop_assert_eq!(DatasetKey::at(algorithm, height).unwrap().later(periods), later);
            // A chain with a rule of its own.
            prop_assert_eq!(DatasetKey::in_epoch(algorithm, height, 2000).later(periods).epoch, 2000);
        }
    }
}
