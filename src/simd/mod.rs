//! Hashing in the lanes of the CPU's vectors.

pub mod dispatch;
pub mod hash160;
pub mod sha256;
pub mod transpose;
pub mod vector;
#[cfg(target_arch = "x86_64")]
mod x86;
