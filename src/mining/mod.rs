//! Proof-of-work mining, from a pool's job to its verdict on a share.
//!
//! A module imports only from those in groups above it.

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
