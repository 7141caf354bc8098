//! Arithmetic modulo 2^p - 1.

pub mod fft;
pub mod gmp;
pub mod residue;
