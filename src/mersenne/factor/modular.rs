//! Arithmetic on the CPU, for numbers below 2^96. It shares nothing with the kernels, whose results it checks.

use crate::mersenne::primes::{is_prime, power};
use ruint::aliases::U128;

pub fn divides_mersenne(q: u128, exponent: u32) -> bool {
    q > 1 && power(2, exponent.into(), q) == 1
}

/// The prime factors of a divisor of 2^p - 1, in ascending order.
pub fn split(divisor: u128, exponent: u32) -> Vec<u128> {
    let parts = (!is_prime(divisor)).then(|| (1..100).find_map(|shift| rho(divisor, exponent, shift)));
    let Some(part) = parts.flatten() else { return vec![divisor] };
    let mut primes = [split(part, exponent), split(divisor / part, exponent)].concat();
    primes.sort_unstable();
    primes
}

/// Pollard's rho. Each prime factor is 2kp + 1, so x^2p takes only k values modulo it, and the cycle is short.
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
