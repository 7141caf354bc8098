//! The jobs for GIMPS, the Great Internet Mersenne Prime Search, and what they share.
//!
//! A module imports only from those in groups above it.

pub mod primes;
mod signature;

pub mod arith;
pub mod queue;

pub mod factor;
pub mod prp;
