//! The host's arithmetic, against a library's.

use super::vectors;
use crate::{
    mersenne::{
        arith::{
            gmp::Jacobi,
            residue::{Residue, byte_length},
        },
        prp::{
            Assignment, Kind, Proof, check_power, credit,
            proof::{default_power, proof_points},
        },
    },
    testing::seeded,
};
use proptest::prelude::*;
use ruint::aliases::U512;

fn modulus(exponent: u32) -> U512 {
    (U512::ONE << exponent) - U512::ONE
}

fn value(residue: &Residue) -> U512 {
    U512::from_le_slice(residue.bytes())
}

fn sum_of(exponent: u32, words: &[i64]) -> U512 {
    let modulus = modulus(exponent);
    words.iter().enumerate().fold(U512::ZERO, |sum, (index, word)| {
        let size = (U512::from(word.unsigned_abs()) << (exponent as usize * index).div_ceil(words.len())) % modulus;
        sum.add_mod(if *word < 0 { modulus - size } else { size }, modulus)
    })
}

fn exponents() -> impl Strategy<Value = u32> {
    prop::sample::select(vec![137, 191, 251, 257, 283, 349])
}

proptest! {
    #![proptest_config(seeded())]
    #[test]
    fn any_words_give_their_sum(
        exponent in exponents(),
        words in prop::collection::vec(prop_oneof![Just(0), Just(-1), -200_000..200_000i64, -1i64 << 60..1 << 60], 16),
        is_sparse: bool,
    ) {
        let words = Vec::from_iter(words.iter().enumerate().map(|(index, &word)| if is_sparse && index > 0 { 0 } else { word }));
        let residue = Residue::from_words(exponent, words.iter().copied());
        prop_assert_eq!((value(&residue), residue.bytes().len()), (sum_of(exponent, &words), byte_length(exponent)));
    }

    #[test]
    fn a_residue_becomes_small_words_with_the_same_sum(exponent in exponents(), length in 8..=16u32, seed: u64) {
        let residue = Residue::random(exponent, seed);
        let words = residue.to_words(length as usize, |word| word);
        prop_assert_eq!(sum_of(exponent, &words), value(&residue));
        prop_assert!(words.iter().all(|word| word.unsigned_abs() <= 1 << (exponent / length)));
    }

    #[test]
    fn nine_times_the_result_is_the_last_residue(exponent in exponents(), seed: u64) {
        let last = Residue::random(exponent, seed);
        let result = value(&last.divided_by_nine());
        prop_assert!(result < modulus(exponent));
        prop_assert_eq!(result.mul_mod(U512::from(9), modulus(exponent)), value(&last));
    }

    #[test]
    fn a_shift_is_a_product_with_a_power_of_two(exponent in exponents(), shift in 0..1000u32, seed: u64) {
        let (residue, power) = (Residue::random(exponent, seed), U512::ONE << (shift % exponent));
        prop_assert_eq!(value(&residue.shifted(shift)), value(&residue).mul_mod(power, modulus(exponent)));
    }

    #[test]
    fn the_jacobi_symbol_over_a_prime_is_eulers(seed: u64) {
        let residue = Residue::random(127, seed);
        let is_square = value(&residue).pow_mod(modulus(127) >> 1, modulus(127)) == U512::ONE;
        prop_assert_eq!(Jacobi::load().unwrap().of(&residue), if is_square { 1 } else { -1 });
    }
}

#[test]
fn the_modulus_itself_is_zero_and_is_refused_from_outside() {
    let all_ones = Vec::from_iter((0..16).map(|index| if index == 0 { (1 << 9) - 1 } else { (1 << 8) - 1 }));
    assert!(Residue::from_words(129, all_ones.into_iter()).is_zero());
    for (bytes, cause) in [([0xff, 0x1f], "not below"), ([1, 0x20], "not below"), ([0, 0], "zero")] {
        assert!(Residue::from_bytes(13, &bytes).unwrap_err().to_string().contains(cause));
    }
    assert_eq!(Residue::from_bytes(13, &[0xfe, 0x1f]).unwrap().hex(32), "00001ffe");
}

#[test]
fn proofs_use_the_known_iterations_and_have_the_known_size() {
    for proof in vectors().proofs {
        assert_eq!(Proof::file_bytes(proof.p, proof.power), proof.file_bytes);
        let own = [proof_points(proof.p, proof.power), vec![proof.p]].concat();
        assert!(proof.stored_iterations.is_none_or(|known| known == own), "{}", proof.p);
    }
    assert_eq!(
        [10_007, 859_433, 59_999_999, 60_000_001, 239_999_999, 999_999_937].map(default_power),
        [3, 6, 9, 10, 10, 12]
    );
}

#[test]
fn every_power_that_is_allowed_has_distinct_proof_points_within_the_test() {
    for exponent in (10_001..70_000).step_by(998) {
        let power = (0..=13).rfind(|&power| check_power(exponent, power).is_ok()).unwrap();
        let proof_points = proof_points(exponent, power);
        assert!(
            power >= 9 && proof_points.is_sorted_by(|a, b| a < b) && proof_points.last() < Some(&exponent),
            "{exponent}"
        );
    }
}

#[test]
fn the_credit_for_a_test_follows_the_table_of_mersenne_ca() {
    let ghz_days = |exponent| credit::ghz_days(&Assignment { exponent, kind: Kind::LucasLehmer });
    assert_eq!([136_279_841, 77_936_863].map(|exponent| ghz_days(exponent).round()), [759.0, 220.0]);
    assert!(
        [10_007, 859_433, 20_996_011, 999_999_937].map(ghz_days).is_sorted_by(|less, more| 0.0 < *less && less < more)
    );
}
