//! sha256d.

pub mod cpu;
pub mod gpu;
