//! The algorithms, each in a folder of its own.

pub mod rshash;
pub mod scrypt;
pub mod sha256d;
