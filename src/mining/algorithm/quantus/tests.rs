//! The hash against its makers' crate, and the searches against the hash.

use super::{IMPL, constants::WIDTH, field::*, kernel_constants, reference::mix};
use crate::{
    mining::{
        algorithm::tests::{Searchers, check_exact_hash, every_searcher, main_searchers},
        dialect::quantus::{STEPS_PER_LEG, nonce_of},
        pow::{Header, Target},
        search::{Scan, Searcher, gpu::GpuSearcher},
    },
    testing::{QUANTUS, fast_config, opencl_device, seeded},
};
use proptest::prelude::*;
use ruint::aliases::U512;
use std::array;

fn makers_hash(header: &Header) -> String {
    hex::encode(qp_poseidon_core::hash_squeeze_twice(&[header.header_hash(), &nonce_of(header)].concat()))
}

fn header_with(message: [u8; 32], nonce: U512) -> Header {
    QUANTUS.dialect.header_from_parts().unwrap()(Header::zeroed(QUANTUS).with_bytes(0, &message), nonce).unwrap()
}

/// Mostly the numbers at which a carry or a borrow is rare.
fn residues() -> impl Strategy<Value = u64> {
    let near = |edge: u64| (-2..=2i64).prop_map(move |offset| edge.wrapping_add_signed(offset));
    prop_oneof![near(0), near(1 << 32), near(PRIME), near(1 << 48), any::<u64>()]
}

proptest! {
    #![proptest_config(seeded())]
    #[test]
    fn the_field_agrees_with_division(a in residues(), b in residues(), c in residues()) {
        let ([a_wide, b_wide, c_wide], prime) = ([a, b, c].map(u128::from), u128::from(PRIME));
        prop_assert_eq!(u128::from(multiply_add(a, b, c) % PRIME), (a_wide * b_wide + c_wide) % prime);
        prop_assert_eq!(u128::from(add(a, b) % PRIME), (a_wide + b_wide) % prime);
        prop_assert_eq!(add(subtract(a, b), b) % PRIME, a % PRIME);
        prop_assert_eq!(multiply(a, invert(a)) % PRIME, u64::from(a % PRIME != 0));
    }

    #[test]
    fn any_nonce_has_the_hash_that_the_makers_give(message: [u8; 32], halves: [[u8; 32]; 2]) {
        let header = header_with(message, U512::from_be_slice(halves.as_flattened()));
        prop_assert_eq!(&nonce_of(&header)[..], halves.as_flattened());
        prop_assert_eq!(header.proof().hex(), makers_hash(&header));
    }

    #[test]
    fn no_two_places_on_the_walk_share_a_nonce_and_none_touches_the_extranonce(a: u32, flipped_bit in 0..32u32) {
        let header = Header::from_seed(QUANTUS, 1);
        let [first, second] = [a, a ^ (1u32 << flipped_bit)].map(|place| nonce_of(&header.with_nonce(place)));
        prop_assert_ne!(first, second);
        prop_assert_eq!(&first[..28], &header.bytes()[32..60]);
    }
}

/// The value is from the tests of the makers' miner.
#[test]
fn a_published_hash_is_reproduced() {
    assert_eq!(
        header_with(array::from_fn(|i| i as u8), U512::from(0x1234_5678_90ab_cdef_u64)).proof().hex(),
        "7f6c410ce62e7fc54811ad3b8b92664ac0f8b1d2cd6eb163129251146e7ee34d\
         27794aaae1b31eaaeb98ab835bae6a2b9ac4ad6f08c95903e1423f0b865816ff"
    );
}

#[test]
fn the_constants_are_as_the_fast_kernel_assumes() {
    let mut change = [0; WIDTH];
    (change[3], change[7]) = (35, PRIME - 35);
    assert_eq!(mix(kernel_constants::walk_step()).map(|lane| lane % PRIME), change);
    // Such a product leaves room for a sum of a few words.
    assert!(kernel_constants::diagonal_words().all(|word| word < (1 << 32) - 4));
}

#[test]
fn the_main_searchers_give_the_makers_hashes() {
    check_against_the_makers(main_searchers(QUANTUS));
}

#[test]
#[ignore = "slow: tests/run --full"]
fn full_every_searcher_gives_the_makers_hashes() {
    check_against_the_makers(every_searcher(QUANTUS));
}

/// The scan crosses from one leg of the walk to the next, and no find may be missing from it.
fn check_against_the_makers(searchers: Searchers) {
    let (header, first_nonce, count) = (Header::from_seed(QUANTUS, 1), 5 * STEPS_PER_LEG - 300, 700);
    let hash = |nonce| makers_hash(&header.with_nonce(nonce));
    let finds = Vec::from_iter((first_nonce..first_nonce + count).filter(|&nonce| hash(nonce).as_str() < "8"));
    for mut searcher in searchers {
        let scan = Scan { header, target: Target::one_in(2), first_nonce, count };
        assert_eq!(searcher.scan(&scan).unwrap(), finds, "{}", searcher.describe());
        for nonce in [0, STEPS_PER_LEG - 1, u32::MAX] {
            check_exact_hash(searcher.as_mut(), header, nonce, &hash(nonce)[..64]);
        }
    }
}

#[test]
fn a_kernel_refuses_a_nonce_that_is_off_the_walk() {
    let info = opencl_device();
    let scan = Scan { header: header_with([0; 32], U512::ONE), target: Target::one_in(1), first_nonce: 0, count: 1 };
    let refusal = GpuSearcher::new(&info, &fast_config(&info, QUANTUS)).unwrap().scan(&scan).unwrap_err();
    assert!(refusal.to_string().contains("no nonces on the walk"), "{refusal}");
}

#[test]
fn a_check_excuses_one_lost_nonce_but_no_other_nor_one_at_an_edge_nor_a_wrong_find() {
    let [whole, _, edge, _] = IMPL.known_answers(QUANTUS.into()).edges();
    let [of_whole, of_edge] = [&whole, &edge].map(|known| super::cpu::search(&known.scan));
    assert!(whole.check(&of_whole[1..]).is_ok() && edge.check(&of_edge).is_ok());
    assert!(whole.check(&of_whole[2..]).is_err() && edge.check(&of_edge[1..]).is_err());
    assert!(whole.check(&of_whole[1..]).is_ok() && whole.check(&of_whole[..of_whole.len() - 1]).is_err());
    assert!(whole.check(&[&of_whole[..], &[u32::MAX]].concat()).is_err());
}

#[test]
fn the_ceiling_is_measured_only_on_a_gpu() {
    let rates = [false, true].map(|is_gpu| {
        let mut info = opencl_device();
        info.is_gpu = is_gpu;
        (IMPL.bound.unwrap().per_second)(&crate::rig::Device::OpenCl(info), QUANTUS.into()).unwrap()
    });
    assert!(matches!(rates, [None, Some(1.0..f64::INFINITY)]), "{rates:?}");
}
