//! Primality tests of Mersenne numbers. `docs/prp.md` says what they do and how they are checked.
//!
//! The queue's coordinator thread runs the `dispatcher`, which offers a locked assignment (`active`) to each device
//! that waits in its slot in `shared`. That device's `worker` does the `run`, and hands the assignment back for its
//! `result`.
//!
//! A run squares through the `squarer`, which decides when to do the `gerbicz` check. It saves a `checkpoint` after
//! each check, and stores `proof_residues`, which `repair` can recompute. `finalize` makes and verifies the `proof`,
//! and judges a `cofactor`. A `lucas_lehmer` test has its own iterations and checks.
//! `takeover` resumes from the files of `prpll`, and `problem` is what the tuner times.

mod active;
mod assignment;
mod checkpoint;
mod cofactor;
mod context;
mod credit;
mod dispatcher;
mod finalize;
mod gerbicz;
mod known_factors;
mod lucas_lehmer;
mod one_off;
mod problem;
mod proof;
mod proof_residues;
mod prpll;
mod repair;
mod result;
mod run;
mod shared;
mod squarer;
mod takeover;
mod task;
#[cfg(test)]
mod tests;
mod worker;
mod workload;

pub use assignment::{Assignment, Kind, ResidueType};
pub use one_off::{res64_at, verify_proof};
pub use proof::{MAX_POWER, Proof, check_power};
pub use task::{PRP_TESTS, task};
