//! Probable-prime tests of Mersenne numbers. `docs/prp.md` says what they do and how they are checked.
//!
//! `device` multiplies, `gerbicz` checks a stretch of squarings, and a `tester` decides how long the stretches are.
//! A task's `clerk` reads the work file and hands a `dossier` to each device that waits at the `desk`. There a
//! `worker` holds the `exam`, makes the `proof`, and hands the dossier back for its result.

mod assignment;
mod checkpoint;
mod clerk;
mod conclusion;
mod desk;
mod device;
mod dossier;
mod exam;
mod gerbicz;
mod lengths;
mod one_off;
mod orders;
mod post;
mod proof;
mod repair;
mod residue;
mod result;
mod store;
mod task;
mod tester;
#[cfg(test)]
mod tests;
mod worker;
mod workload;

pub use assignment::{Assignment, check_exponent};
pub use device::{KNOBS, MEASURE};
pub use one_off::{res64_at, verify_proof};
pub use proof::{MOST_POWER, Proof, check_power};
pub use task::{PRP_TESTS, of_one};
pub use workload::{Benchmark, ProbablePrimes, USUAL_EXPONENT, bench};
