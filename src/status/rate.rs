//! Hashrates over sliding windows.

use crate::plumbing::text;
use serde::{Deserialize, Serialize};
use std::{
    collections::VecDeque,
    fmt,
    iter::Sum,
    time::{Duration, Instant},
};

const LONGEST_WINDOW: Duration = Duration::from_secs(15 * 60);

/// Hashes per second.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Rates {
    pub last_10s: f64,
    pub last_1m: f64,
    pub last_15m: f64,
    /// Since the first hash.
    pub average: f64,
}

impl fmt::Display for Rates {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let [short, medium, long] = [self.last_10s, self.last_1m, self.last_15m].map(text::hashrate);
        write!(f, "{short} (1 min {medium}, 15 min {long})")
    }
}

impl Sum for Rates {
    fn sum<I: Iterator<Item = Self>>(rates: I) -> Self {
        rates.fold(Self::default(), |a, b| Self {
            last_10s: a.last_10s + b.last_10s,
            last_1m: a.last_1m + b.last_1m,
            last_15m: a.last_15m + b.last_15m,
            average: a.average + b.average,
        })
    }
}

#[derive(Default)]
pub struct RateMeter {
    pub total: u64,
    first: Option<(Instant, u64)>,
    /// The running total, about once a second.
    samples: VecDeque<(Instant, u64)>,
}

impl RateMeter {
    pub fn add(&mut self, hashes: u64, now: Instant) {
        self.total += hashes;
        self.first.get_or_insert((now, self.total));
        if self.samples.back().is_none_or(|&(time, _)| now - time >= Duration::from_secs(1)) {
            self.samples.push_back((now, self.total));
        }
        while self.samples.get(1).is_some_and(|&(time, _)| now - time > LONGEST_WINDOW) {
            self.samples.pop_front();
        }
    }

    pub fn seconds(&self, now: Instant) -> f64 {
        self.first.map_or(0.0, |(time, _)| (now - time).as_secs_f64())
    }

    /// Measured up to `now`, so a device that stops decays to zero.
    pub fn rates(&self, now: Instant) -> Rates {
        let over = |window: Duration| {
            let first_inside = self.samples.partition_point(|&(time, _)| now - time > window);
            let Some(&(time, total)) = self.samples.get(first_inside) else { return 0.0 };
            // A gap before the first sample inside is idle time, and part of the window.
            let after_gap = first_inside > 0 && window - (now - time) > Duration::from_secs(2);
            per_second(self.total - total, if after_gap { window } else { now - time })
        };
        Rates {
            last_10s: over(Duration::from_secs(10)),
            last_1m: over(Duration::from_secs(60)),
            last_15m: over(LONGEST_WINDOW),
            average: self.first.map_or(0.0, |(time, total)| per_second(self.total - total, now - time)),
        }
    }
}

fn per_second(hashes: u64, span: Duration) -> f64 {
    hashes as f64 / span.as_secs_f64().max(1e-3)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rates_follow_a_start_a_stop_and_a_restart() {
        let start = Instant::now();
        let at = |tenths: u64| start + Duration::from_millis(100 * tenths);
        let mut meter = RateMeter::default();
        (0..=30).for_each(|t| meter.add(100, at(t)));
        assert_eq!(meter.rates(at(30)).last_15m, 1000.0);

        (31..=20_000).for_each(|t| meter.add(100, at(t)));
        assert!(meter.samples.len() < 905);
        let stopped = meter.rates(at(20_300));
        assert_eq!((stopped.last_10s, stopped.last_1m), (0.0, 500.0));

        (20_300..=20_350).for_each(|t| meter.add(100, at(t)));
        assert_eq!(meter.rates(at(20_350)).last_10s, 500.0);
    }
}
