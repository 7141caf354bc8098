//! Hashing in the lanes of the CPU's vectors.
//!
//! A hash is written once, as a `Routine` over the traits in `vector`. `dispatch` runs it in the widest instruction set
//! of the CPU, whose vector types are in `x86`. The other modules are shared building blocks.

pub mod blake;
pub mod dispatch;
pub mod hash160;
pub mod sha256;
pub mod transpose;
pub mod vector;
#[cfg(target_arch = "x86_64")]
mod x86;
