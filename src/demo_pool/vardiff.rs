//! Steers the demo pool's difficulty toward one share a second.

use super::chain::Counts;
use crate::mining::pow::Algorithm;
use std::time::{Duration, Instant};

const ENOUGH_SHARES: u64 = 12;
const LONGEST_LOOK: Duration = Duration::from_secs(15);

pub struct Vardiff {
    easiest: f64,
    since: Instant,
    counts: Counts,
}

impl Vardiff {
    pub fn new(algorithm: Algorithm, now: Instant) -> Self {
        Self { easiest: algorithm.easy_difficulty / 16.0, since: now, counts: Counts::default() }
    }

    /// The new difficulty, if the current one is off by more than chance explains.
    pub fn retarget(&mut self, current: f64, counts: Counts, now: Instant) -> Option<f64> {
        let (shares, span) = (counts.valid - self.counts.valid, now - self.since);
        if shares < ENOUGH_SHARES && span < LONGEST_LOOK {
            return None;
        }
        let per_second = (counts.valid_difficulty - self.counts.valid_difficulty) / span.as_secs_f64();
        (self.since, self.counts) = (now, counts);
        let wanted = per_second.max(current / 8.0).max(self.easiest);
        (!(0.5..2.0).contains(&(wanted / current))).then_some(wanted)
    }
}
