//! Probable-prime tests of Mersenne numbers. `docs/prp.md` says what they do and how they are checked.
//!
//! `device` multiplies, `gerbicz` checks a stretch of squarings, and a `tester` decides how long the stretches are.
//! A task's `clerk` reads the work file and hands a `dossier` to each device that waits at the `desk`. There a
//! `worker` holds the `exam`, makes the `proof`, and hands the dossier back for its result.

mod active;
mod assignment;
mod checkpoint;
mod context;
mod dispatcher;
mod finalize;
mod gerbicz;
mod one_off;
mod orders;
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

pub use super::arith::fft::MEASURE;
pub use super::arith::fft::PARAMS;
pub use assignment::Assignment;
pub use assignment::check_exponent;
pub use one_off::res64_at;
pub use one_off::verify_proof;
pub use proof::MAX_POWER;
pub use proof::Proof;
pub use proof::check_power;
pub use task::PRP_TESTS;
pub use task::of_one;
pub use workload::Benchmark;
pub use workload::DEFAULT_EXPONENT;
pub use workload::ProbablePrimes;
pub use workload::bench;
