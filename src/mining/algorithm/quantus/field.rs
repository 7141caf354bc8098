//! Arithmetic modulo the Goldilocks prime. Any 64-bit number stands for its residue.

pub const PRIME: u64 = 0xffff_ffff_0000_0001;
/// 2^64 modulo the prime. 2^96 is -1.
const WRAP: u64 = 0xffff_ffff;

#[inline(always)]
pub fn reduce(x: u128) -> u64 {
    let (low, high) = (x as u64, (x >> 64) as u64);
    let (difference, borrow) = low.overflowing_sub(high >> 32);
    let (sum, carry) = difference.wrapping_sub(WRAP * u64::from(borrow)).overflowing_add((high & WRAP) * WRAP);
    sum.wrapping_add(WRAP * u64::from(carry))
}

#[inline(always)]
pub fn add(a: u64, b: u64) -> u64 {
    reduce(u128::from(a) + u128::from(b))
}

pub fn subtract(a: u64, b: u64) -> u64 {
    add(a, PRIME - b % PRIME)
}

#[inline(always)]
pub fn multiply_add(a: u64, b: u64, c: u64) -> u64 {
    reduce(u128::from(a) * u128::from(b) + u128::from(c))
}

#[inline(always)]
pub fn multiply(a: u64, b: u64) -> u64 {
    multiply_add(a, b, 0)
}

#[inline(always)]
pub fn seventh_power(x: u64) -> u64 {
    let square = multiply(x, x);
    multiply(multiply(square, square), multiply(square, x))
}

/// By Fermat's little theorem.
pub fn invert(x: u64) -> u64 {
    (0..64)
        .rev()
        .fold(1, |power, bit| multiply(multiply(power, power), if (PRIME - 2) >> bit & 1 == 1 { x } else { 1 }))
}
