//! Pietrzak's proof that a test was done right, in GIMPS's version 2.
//!
//! The claim that A^(2^s) = B is halved again and again. The prover gives the residue in the middle, and a hash of
//! everything so far merges the two halves into one claim. What is left is short enough to compute.
//!
//! `schedule` lists the residues that the `prover` needs, `file` has the format and the hashes, and the `verifier`
//! checks the last claim.

mod file;
mod prover;
mod schedule;
mod verifier;

pub use file::Proof;
pub use prover::prove;
pub use schedule::{MAX_POWER, check_power, default_power, highest_power, proof_points};
pub use verifier::{check_last_claim, verify};
