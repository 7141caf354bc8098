//! Arithmetic modulo 2^p - 1. PRP tests and their proofs use a device only through [`ModArith`].
//!
//! `ibdwt` implements that trait, `transform` builds it with fallbacks, and `self_test` checks it against the CPU. The
//! host keeps each number as a `residue`, and `gmp` computes Jacobi symbols.

pub mod gmp;
pub mod ibdwt;
mod mod_arith;
pub mod residue;
mod self_test;
mod transform;

pub use mod_arith::{ModArith, Register};
pub use transform::{TYPICAL_EXPONENT, Transform, build, typical_exponent, variant_of};
