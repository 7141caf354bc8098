//! Pietrzak's proof that a test was done right, in GIMPS's version 2.
//!
//! The claim that A^(2^s) = B is halved again and again. The prover gives the number in the middle, and a hash of
//! everything so far merges the two halves into one claim. What is left is short enough to compute.

mod file;
mod prover;
mod schedule;
mod verifier;

pub use file::Proof;
pub use prover::prove;
pub use schedule::{MAX_POWER, check_power, default_power, highest_power, proof_points};
pub use verifier::{check_last_claim, verify};
