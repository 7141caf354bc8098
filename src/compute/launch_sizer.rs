//! Sizes launches by time, which bounds stale work and the wait at shutdown.

use crate::status::Rate;
use std::{
    ops::RangeInclusive,
    time::{Duration, Instant},
};

/// Launches overlap, so a single one says little. Each keeps this much weight at the next.
const MEMORY: f64 = 0.9;
const MAX_GROWTH: u32 = 4;

pub struct LaunchSizer {
    sizes: RangeInclusive<u32>,
    units: f64,
    seconds: f64,
    largest: u32,
    last_finish: Option<Instant>,
}

impl LaunchSizer {
    pub fn new(sizes: RangeInclusive<u32>) -> Self {
        Self { sizes, units: 0.0, seconds: 0.0, largest: 0, last_finish: None }
    }

    pub fn rate(&self) -> Rate {
        Rate(self.units / self.seconds.max(1e-9))
    }

    pub fn size_for(&self, span: Duration) -> u32 {
        let (least, most) = (*self.sizes.start(), *self.sizes.end());
        let by_time = (self.rate().0 * span.as_secs_f64()) as u32;
        let count = by_time.min(self.largest.saturating_mul(MAX_GROWTH)).clamp(least, most);
        count - count % least
    }

    pub fn finished(&mut self, count: u32, queued: Instant, now: Instant) {
        let began = self.last_finish.replace(now).map_or(queued, |previous| previous.max(queued));
        // Launches that are still growing are mostly overhead, and best forgotten.
        let memory = if count / 2 > self.largest { 0.25 } else { MEMORY };
        self.units = self.units * memory + f64::from(count);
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
            let (mut sizer, mut now, mut took) = (LaunchSizer::new(8..=u32::MAX), Instant::now(), Duration::ZERO);
            for _ in 0..80 {
                let count = sizer.size_for(period);
                took = Duration::from_secs_f64(f64::from(count) / rate + 0.001);
                prop_assert!(took < 2 * period);
                sizer.finished(count, now, now + took);
                now += took;
            }
            prop_assert!(took > period * 9 / 10);
            let ratio = f64::from(sizer.size_for(3 * period)) / f64::from(sizer.size_for(period));
            prop_assert!((2.9..3.2).contains(&ratio) );
        }
    }
}
