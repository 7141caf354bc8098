//! Proof-of-work mining, from a pool's job to its verdict on a share.

pub mod algorithm;
pub mod pool;
pub mod pow;
pub mod search;
pub mod shares;
pub mod task;
pub mod work;
