//! The jobs for GIMPS, the Great Internet Mersenne Prime Search: trial factoring (`factor`) and primality tests
//! (`prp`). Both take their assignments from `queue`, and end their results with a `signature`. `arith` multiplies
//! modulo 2^p - 1 on a device.
//!
//! A module imports only from those in groups above it.

pub mod primes;
pub mod signature;

pub mod arith;
pub mod queue;

pub mod factor;
pub mod prp;
