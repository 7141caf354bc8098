//! Sizes launches by time, which bounds stale work and the wait at shutdown.

use crate::mining::{pow::Target, search::FIND_CAPACITY};
use std::{
    ops::RangeInclusive,
    time::{Duration, Instant},
};

/// Launches overlap, so a single one says little. Each keeps this much weight at the next.
const MEMORY: f64 = 0.9;
const MAX_GROWTH: u32 = 4;

pub struct Pacer {
    sizes: RangeInclusive<u32>,
    period: Duration,
    hashes: f64,
    seconds: f64,
    largest: u32,
    last_finish: Option<Instant>,
}

impl Pacer {
    pub fn new(sizes: RangeInclusive<u32>, period: Duration) -> Self {
        Self { sizes, period, hashes: 0.0, seconds: 0.0, largest: 0, last_finish: None }
    }

    pub fn hashes_per_second(&self) -> f64 {
        self.hashes / self.seconds.max(1e-9)
    }

    pub fn next_count(&self, target: Target) -> u32 {
        let (least, most) = (*self.sizes.start(), *self.sizes.end());
        let by_time = (self.hashes_per_second() * self.period.as_secs_f64()) as u32;
        let count = by_time.min(self.largest.saturating_mul(MAX_GROWTH)).clamp(least, most);
        let by_finds = (target.expected_hashes() * f64::from(FIND_CAPACITY / 4)) as u32;
        (count - count % least).min(by_finds)
    }

    pub fn finished(&mut self, count: u32, queued: Instant, now: Instant) {
        let began = self.last_finish.replace(now).map_or(queued, |previous| previous.max(queued));
        // Launches that are still growing are mostly overhead, and best forgotten.
        let memory = if count / 2 > self.largest { 0.25 } else { MEMORY };
        self.hashes = self.hashes * memory + f64::from(count);
        self.seconds = self.seconds * memory + (now - began).as_secs_f64();
        self.largest = self.largest.max(count);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::seeded;
    use proptest::prelude::*;

    proptest! {
        #![proptest_config(seeded())]
        #[test]
        fn launches_settle_at_the_period_on_any_device(power in 4.0..10.0f64) {
            let (rate, period) = (10f64.powf(power), Duration::from_millis(25));
            let (mut pacer, mut now, mut took) = (Pacer::new(8..=u32::MAX, period), Instant::now(), Duration::ZERO);
            for _ in 0..80 {
                let count = pacer.next_count(Target::one_in(u64::MAX));
                took = Duration::from_secs_f64(f64::from(count) / rate + 0.001);
                prop_assert!(took < 2 * period);
                pacer.finished(count, now, now + took);
                now += took;
            }
            prop_assert!(took > period * 9 / 10);
            prop_assert!(pacer.next_count(Target::one_in(1)) <= FIND_CAPACITY / 4);
        }
    }
}
