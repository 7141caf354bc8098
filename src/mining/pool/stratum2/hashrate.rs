//! The hash rate that we declare, from which a pool chooses a channel's target.

use crate::mining::{pool::Pool, pow::Target};
use std::time::Instant;

/// About a small GPU. It is declared until the task has hashed for long enough.
pub const GUESS: f32 = 1e9;
const ENOUGH_SECONDS: f64 = 3.0;
/// V2 has no way to ask for a difficulty. The reference pool's examples aim at this time between shares.
const DEFAULT_SECONDS_PER_SHARE: f64 = 10.0;

/// The rate that `suggest_difficulty` stands for, or else the task's own, if it has been measured.
pub fn known(pool: &Pool, now: Instant) -> Option<f32> {
    let algorithm = pool.config.algorithm;
    let suggested = pool.config.suggest_difficulty.and_then(|suggested| Target::from_difficulty(algorithm, suggested));
    let measured = || {
        let throughput = pool.task.meter.lock().read(now);
        let is_reliable = throughput.measure == Some(algorithm.measure()) && throughput.seconds >= ENOUGH_SECONDS;
        // The other rates fall during a pause or an outage, after which the pool would be flooded.
        Some(throughput.peak.0).filter(|&rate| is_reliable && rate > 0.0)
    };
    let rate = suggested.map(|target| target.expected_hashes() / DEFAULT_SECONDS_PER_SHARE).or_else(measured);
    rate.map(|rate| (rate as f32).min(f32::MAX))
}
