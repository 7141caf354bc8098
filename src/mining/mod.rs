//! Proof-of-work mining, from a pool's job to its verdict on a share.
//!
//! `pool` receives jobs in a coin's `dialect`, and `work` leases their nonces to devices. A `task` scans each lease
//! with a searcher from `search`, which runs the code of one `algorithm`. Finds are verified on the CPU, submitted, and
//! counted in `shares`. `pow` has the basic types. A module imports only from the groups above it in this list.

pub mod pow;

pub mod dialect;
pub mod search;
pub mod shares;

pub mod algorithm;
pub mod work;

pub mod pool;
mod task;

mod tasks;

pub use tasks::MiningTasks;
