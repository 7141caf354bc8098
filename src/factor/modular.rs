//! Arithmetic on the CPU, for numbers below 2^96. It shares nothing with the kernels, whose results it checks.

use ruint::aliases::U128;

/// The strong test to these bases is proven up to 3.3 * 10^24. Above that a composite passes only if it was built to,
/// and no result depends on it.
const BASES: [u128; 13] = [2, 3, 5, 7, 11, 13, 17, 19, 23, 29, 31, 37, 41];
const BASES_FOR_A_WORD: usize = 5;

pub fn power(base: u128, exponent: u128, modulus: u128) -> u128 {
    let Ok(word) = u32::try_from(modulus).map(u64::from) else {
        return U128::from(base).pow_mod(U128::from(exponent), U128::from(modulus)).to();
    };
    // Many times faster, for each line of a long work file and each prime of a sieve.
    let base = (base % modulus) as u64;
    let step = |x: u64, bit: u32| x * x % word * if exponent >> bit & 1 == 1 { base } else { 1 } % word;
    (0..=exponent.max(1).ilog2()).rev().fold(1, step).into()
}

pub fn divides_mersenne(q: u128, exponent: u32) -> bool {
    q > 1 && power(2, exponent.into(), q) == 1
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

/// The prime factors of a divisor of 2^p - 1, in ascending order.
pub fn split(divisor: u128, exponent: u32) -> Vec<u128> {
    let parts = (!is_prime(divisor)).then(|| (1..100).find_map(|shift| rho(divisor, exponent, shift)));
    let Some(part) = parts.flatten() else { return vec![divisor] };
    let mut primes = [split(part, exponent), split(divisor / part, exponent)].concat();
    primes.sort_unstable();
    primes
}

/// Pollard's method. Each prime factor is 2kp + 1, so x^2p takes only k values modulo it, and the cycle is short.
fn rho(composite: u128, exponent: u32, shift: u128) -> Option<u128> {
    let next = |x| (power(x, 2 * u128::from(exponent), composite) + shift) % composite;
    let (mut slow, mut fast) = (3, 3);
    loop {
        (slow, fast) = (next(slow), next(next(fast)));
        match U128::from(slow.abs_diff(fast)).gcd(U128::from(composite)).to() {
            1 => {}
            common => return (common != composite).then_some(common),
        }
    }
}

/// Every prime from 13 up to the limit.
pub fn sieving_primes(limit: usize) -> Vec<u32> {
    let mut is_composite = vec![false; limit];
    let mut primes = Vec::new();
    for number in (3..limit).step_by(2) {
        if !is_composite[number] {
            (number * number..limit).step_by(2 * number).for_each(|multiple| is_composite[multiple] = true);
            primes.extend((number >= 13).then_some(number as u32));
        }
    }
    primes
}
