//! Steers the demo pool's difficulty toward one share a second.

use super::chain::Counts;
use crate::mining::pow::{Algorithm, Difficulty};
use std::time::{Duration, Instant};

const ENOUGH_SHARES: u64 = 12;
const MAX_WINDOW: Duration = Duration::from_secs(15);

pub struct Vardiff {
    easiest: Difficulty,
    since: Instant,
    counts: Counts,
}

impl Vardiff {
    pub fn new(algorithm: Algorithm, now: Instant) -> Self {
        Self { easiest: Difficulty(algorithm.easy_difficulty.0 / 16.0), since: now, counts: Counts::default() }
    }

    /// The new difficulty, if the current one is off by more than chance explains.
    pub fn retarget(&mut self, Difficulty(current): Difficulty, counts: Counts, now: Instant) -> Option<Difficulty> {
        let (shares, span) = (counts.valid - self.counts.valid, now - self.since);
        if shares < ENOUGH_SHARES && span < MAX_WINDOW {
            return None;
        }
        let per_second = (counts.valid_difficulty.0 - self.counts.valid_difficulty.0) / span.as_secs_f64();
        (self.since, self.counts) = (now, counts);
        let wanted = per_second.max(current / 8.0).max(self.easiest.0);
        (!(0.5..2.0).contains(&(wanted / current))).then_some(Difficulty(wanted))
    }
}
