//! Modular powers and a primality test, for numbers below 2^96.

use anyhow::{Result, bail};
use ruint::aliases::U128;

/// Miller-Rabin with these bases is proven up to 3.3 * 10^24. Above that a composite passes only if it was built to.
const BASES: [u128; 13] = [2, 3, 5, 7, 11, 13, 17, 19, 23, 29, 31, 37, 41];
const BASES_FOR_A_WORD: usize = 5;

pub fn power(base: u128, exponent: u128, modulus: u128) -> u128 {
    let Ok(word) = u32::try_from(modulus).map(u64::from) else {
        return U128::from(base).pow_mod(U128::from(exponent), U128::from(modulus)).to();
    };
    // Native words are many times faster, which matters for long work files and for sieving.
    let base = (base % modulus) as u64;
    let step = |x: u64, bit: u32| x * x % word * if exponent >> bit & 1 == 1 { base } else { 1 } % word;
    (0..=exponent.max(1).ilog2()).rev().fold(1, step).into()
}

pub fn is_prime(n: u128) -> bool {
    if n < 2 || BASES.iter().any(|&base| n.is_multiple_of(base)) {
        return BASES.contains(&n);
    }
    let twos = (n - 1).trailing_zeros();
    BASES.iter().take(if n >> 32 == 0 { BASES_FOR_A_WORD } else { BASES.len() }).all(|&base| {
        let first = power(base, (n - 1) >> twos, n);
        let mut squares = std::iter::successors(Some(first), |&x| Some(power(x, 2, n))).take(twos as usize);
        first == 1 || squares.any(|x| x == n - 1)
    })
}

pub fn ensure_prime(exponent: u32) -> Result<()> {
    if !is_prime(exponent.into()) {
        let divisor = (2..exponent).find(|&divisor| exponent.is_multiple_of(divisor)).unwrap_or(exponent);
        bail!("the exponent {exponent} is not prime: it is {divisor} * {}", exponent / divisor);
    }
    Ok(())
}
