//! scrypt.

pub mod cpu;
pub mod gpu;
