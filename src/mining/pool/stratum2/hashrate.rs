//! The hash rate that we declare, from which a pool chooses a channel's target.

use crate::mining::{pool::link::Pool, pow::Target};
use std::time::Instant;

/// About a small GPU. It stands until the task has hashed for long enough.
const GUESS: f32 = 1e9;
const ENOUGH_SECONDS: f64 = 3.0;
/// V2 has no way to ask for a difficulty. The reference pool's examples aim at this time between shares.
const USUAL_SECONDS_PER_SHARE: f64 = 10.0;

/// The rate that `suggest_difficulty` stands for, or else the task's own, if it has been measured.
pub fn known(pool: &Pool, now: Instant) -> Option<f32> {
    let algorithm = pool.config.algorithm;
    let suggested = pool.config.suggest_difficulty.and_then(|wish| Target::from_difficulty(algorithm, wish));
    let measured = || {
        let throughput = pool.task.meter.lock().read(now);
        let is_telling = throughput.measure == Some(algorithm.measure()) && throughput.seconds >= ENOUGH_SECONDS;
        // The recent rate is zero after an outage, and the average is slow to see a new card.
        is_telling.then(|| throughput.rates.last_10s.0.max(throughput.rates.average.0))
    };
    let rate = suggested.map(|target| target.expected_hashes() / USUAL_SECONDS_PER_SHARE).or_else(measured);
    rate.map(|rate| (rate as f32).min(f32::MAX))
}

pub fn declared(pool: &Pool, now: Instant) -> f32 {
    known(pool, now).unwrap_or(GUESS)
}
