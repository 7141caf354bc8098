//! What the CPU works out.

use super::{Factor, vectors};
use crate::{
    mersenne::{
        factor::{
            Assignment,
            assignment::credit,
            level::{LIVE_CLASSES, Level},
            modular,
        },
        primes,
    },
    testing::seeded,
};
use proptest::prelude::*;
use ruint::aliases::U128;

#[test]
fn each_listed_factor_divides_lies_in_its_class_and_is_split_into_primes() {
    for Factor { p, factor, prime, class_4620 } in vectors().factors {
        let (q, level) = (factor.0, Level::new(p, factor.0.ilog2(), 0));
        assert!(modular::divides_mersenne(q, p) && !modular::divides_mersenne(q + 2 * u128::from(p), p));
        let (class, k_index) = level.place_of(q).unwrap();
        assert_eq!((level.class_number(class), level.candidate(class, k_index)), (class_4620, q));
        let parts = modular::split(q, p);
        assert_eq!((parts.len() == 1, parts.iter().product::<u128>()), (prime, q));
        assert!(parts.iter().all(|&part| primes::is_prime(part) && modular::divides_mersenne(part, p)));
    }
    assert_eq!(modular::split(164_509_129_207, 101_399), [202_799, 811_193]);
}

#[test]
fn levels_cover_the_vectors_values_of_k() {
    for range in vectors().ranges {
        let (levels, twice_p) = (Level::all_of(range.assignment()), 2 * u128::from(range.window.p));
        let last = levels.last().unwrap();
        assert_eq!(levels[0].base(0) / twice_p, range.window.k_first.0);
        assert!(
            (last.base(last.k_count - 1) / twice_p..last.base(last.k_count) / twice_p).contains(&range.window.k_last.0)
        );
        assert!(levels.iter().all(|level| level.class_offsets.len() == LIVE_CLASSES as usize));
    }
}

#[test]
fn credit_is_that_of_the_other_programs() {
    assert!((credit(50_000_000, 69) / 86_400.0 - 2.391_276_729_139_2).abs() < 1e-12);
    assert!((credit(136_279_841, 76) / 86_400.0 - 112.2996).abs() < 1e-4);
    let weights = [61, 62, 63, 64].map(|bitlo| credit(1680, bitlo) / 86_400.0 / 2f64.powi(bitlo as i32 - 47));
    assert_eq!(weights.map(|weight| (weight * 1e6).round()), [11_160.0, 17_832.0, 17_832.0, 16_968.0]);
}

#[test]
fn impossible_assignments_are_refused_with_their_cause() {
    for (typed, cause) in [
        ("77936867 60 61", "not prime: it is 1447 * 53861"),
        ("99991 60 61", "at least 100000"),
        ("4294967311 60 61", "below 2^32"),
        ("100003 61 61", "is empty"),
        ("100003 62 61", "is empty"),
        ("100003 1 17", "no factor of M100003 is below 200007"),
        ("100003 94 96", "between 0 and 95"),
        ("100003 60.5 61", "\"60.5\" is not a whole number"),
        ("99999999999999999999999 60 61", "is too large"),
    ] {
        let [p, low, high] = Vec::from_iter(typed.split(' '))[..] else { unreachable!() };
        let refusal = Assignment::parse(p, low, high).unwrap_err().to_string();
        assert!(refusal.contains(cause), "{typed}: {refusal}");
    }
    assert!(Assignment::parse("M100003", "0", "18").is_ok() && Assignment::parse("4294967291", "94", "95").is_ok());
}

#[test]
fn strong_pseudoprimes_are_rejected() {
    assert!(!primes::is_prime(3_215_031_751) && !primes::is_prime(318_665_857_834_031_151_167_461));
    assert!(primes::is_prime((1 << 89) - 1));
}

proptest! {
    #![proptest_config(seeded())]
    #[test]
    fn primes_agree_with_trial_division(n in prop_oneof![0..3000u32, any::<u32>()]) {
        let is_prime = n > 1 && (2..=n.isqrt()).all(|divisor| n % divisor != 0);
        prop_assert_eq!(primes::is_prime(n.into()), is_prime);
        prop_assert_eq!(modular::sieving_primes(3000).contains(&n), is_prime && (13..3000).contains(&n));
    }

    #[test]
    fn powers_modulo_a_word_agree_with_a_big_integer_crate(base: u128, exponent: u32, modulus in 1..=u32::MAX) {
        let expected = U128::from(base).pow_mod(U128::from(exponent), U128::from(modulus));
        prop_assert_eq!(primes::power(base, exponent.into(), modulus.into()), expected.to::<u128>());
    }
}
