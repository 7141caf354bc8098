//! Probable-prime tests of Mersenne numbers. `docs/prp.md` says what they do and how they are checked.
//!
//! `device` multiplies, `gerbicz` checks a stretch of squarings, and a `squarer` decides how long the stretches are.
//! A task's `coordinator` reads the work file and hands a `active` to each device that waits at the `shared`. There a
//! `worker` holds the `run`, makes the `proof`, and hands the dossier back for its result.

mod active;
mod assignment;
mod checkpoint;
mod context;
mod dispatcher;
mod finalize;
mod gerbicz;
mod one_off;
mod proof;
mod proof_residues;
mod repair;
mod result;
mod run;
mod shared;
mod squarer;
mod task;
#[cfg(test)]
mod tests;
mod worker;
mod workload;

pub use assignment::Assignment;
pub use one_off::{res64_at, verify_proof};
pub use proof::{MAX_POWER, Proof, check_power};
pub use task::{PRP_TESTS, of_one};
