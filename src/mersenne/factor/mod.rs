//! Trial factoring of Mersenne numbers. `docs/factoring.md` says what it does and how it is checked.
//!
//! A task has one `coordinator`, a thread that does all its work with files, and a `worker` on each device. They meet at
//! the `shared`, where the clerk lays out one `search` at a time. Workers lease parts of it and give them to `device`.

mod active;
mod assignment;
mod checkpoint;
mod device;
mod dispatcher;
mod level;
mod mfaktc;
mod modular;
mod result;
mod search;
mod task;
#[cfg(test)]
mod tests;
mod worker;
mod workload;

pub use assignment::Assignment;
pub use device::TrialFactoring;
pub use task::{FACTORING, of_one};
