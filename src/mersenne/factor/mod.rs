//! Trial factoring of Mersenne numbers. `docs/factoring.md` says what it does and how it is checked.
//!
//! The queue's coordinator thread runs the `dispatcher`, which opens one assignment at a time (`active`), saves its
//! `findings` in a `checkpoint`, and publishes its `search`. A `worker` on each device leases batches of a bit `level`
//! from that search, and `device` runs and checks them. `modular` confirms each factor on the CPU. `problem` is what
//! the tuner and `bench` time.

mod active;
mod assignment;
mod checkpoint;
mod device;
mod dispatcher;
mod findings;
mod level;
mod mfaktc;
mod modular;
mod problem;
mod result;
mod search;
mod task;
#[cfg(test)]
mod tests;
mod worker;
mod workload;

pub use assignment::Assignment;
pub use device::TrialFactoring;
pub use task::{FACTORING, task};
