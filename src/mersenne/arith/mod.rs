//! Arithmetic modulo 2^p - 1. PRP tests and their proofs use a device only through [`ModArith`].

pub mod fft;
pub mod gmp;
mod mod_arith;
pub mod residue;
mod self_test;
mod transform;

pub use mod_arith::{ModArith, Register};
pub use transform::{TYPICAL_EXPONENT, Transform, build, typical_exponent};
