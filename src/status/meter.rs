//! Rates over sliding windows. A meter begins anew when it is given work of another measure.

use super::{Measure, Rate};
use serde::{Deserialize, Serialize};
use std::{
    collections::VecDeque,
    time::{Duration, Instant},
};

const MAX_WINDOW: Duration = Duration::from_secs(15 * 60);
const SECOND: Duration = Duration::from_secs(1);

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Rates {
    pub last_10s: Rate,
    pub last_1m: Rate,
    pub last_5m: Rate,
    pub last_15m: Rate,
    /// Since the meter began.
    pub average: Rate,
}

impl Rates {
    pub fn show(&self, unit: &str) -> String {
        let [short, medium, long] = [self.last_10s, self.last_1m, self.last_15m].map(|rate| rate.show(unit));
        format!("{short} (1 min {medium}, 15 min {long})")
    }
}

/// What a meter reads.
#[derive(Clone, Copy, Default)]
pub struct Throughput {
    /// `None` before any work.
    pub measure: Option<Measure>,
    /// Since the meter began.
    pub seconds: f64,
    pub rates: Rates,
    /// The highest rate over about a second.
    pub peak: Rate,
    /// The work that others have confirmed, as a pool does by accepting a share.
    pub confirmed: f64,
    /// The work done since the meter began.
    pub units: u64,
}

#[derive(Default)]
pub struct Meter {
    measure: Option<Measure>,
    units: u64,
    /// The part of `units` that [`Self::take_new_work`] has returned.
    taken: u64,
    confirmed: f64,
    peak: Rate,
    first: Option<(Instant, u64)>,
    /// The running total, about once a second.
    samples: VecDeque<(Instant, u64)>,
}

impl Meter {
    /// Shows this measure's unit before there is any work.
    pub fn expect(&mut self, measure: Measure) {
        if self.measure != Some(measure) {
            *self = Self { measure: Some(measure), ..Self::default() };
        }
    }

    pub fn add(&mut self, measure: Measure, units: u64, now: Instant) {
        self.expect(measure);
        self.units += units;

        self.first.get_or_insert((now, self.units));
        if self.samples.back().is_none_or(|&(time, _)| now - time >= SECOND) {
            if let Some(&(time, total)) = self.samples.back() {
                self.peak.0 = self.peak.0.max((self.units - total) as f64 / (now - time).as_secs_f64());
            }
            self.samples.push_back((now, self.units));
        }
        while self.samples.get(1).is_some_and(|&(time, _)| now - time > MAX_WINDOW) {
            self.samples.pop_front();
        }
    }

    /// The work since the last call, if there was any.
    pub fn take_new_work(&mut self) -> Option<(Measure, u64)> {
        let units = self.units - std::mem::replace(&mut self.taken, self.units);
        Some((self.measure?, units)).filter(|_| units > 0)
    }

    /// Ignores a late confirmation of work that had a different measure.
    pub fn confirm(&mut self, measure: Measure, units: f64) {
        if self.measure == Some(measure) {
            self.confirmed += units;
        }
    }

    /// Measured up to `now`, so a device that stops decays to zero.
    pub fn read(&self, now: Instant) -> Throughput {
        let since = |total: u64, span: Duration| Rate((self.units - total) as f64 / span.as_secs_f64().max(1e-3));
        let over = |window: Duration| {
            let first_inside = self.samples.partition_point(|&(time, _)| now - time > window);
            let Some(&(time, total)) = self.samples.get(first_inside) else { return Rate::default() };
            // A gap before the first sample inside is idle time, and part of the window.
            let after_gap = first_inside > 0 && window - (now - time) > 2 * SECOND;
            since(total, if after_gap { window } else { now - time })
        };
        let rates = Rates {
            last_10s: over(10 * SECOND),
            last_1m: over(60 * SECOND),
            last_5m: over(300 * SECOND),
            last_15m: over(MAX_WINDOW),
            average: self.first.map(|(time, total)| since(total, now - time)).unwrap_or_default(),
        };
        let seconds = self.first.map_or(0.0, |(time, _)| (now - time).as_secs_f64());
        let &Self { measure, peak, confirmed, units, .. } = self;
        Throughput { measure, seconds, rates, peak, confirmed, units }
    }

    /// The rate in each whole second that the samples reach back, the newest first.
    pub fn history(&self, now: Instant) -> Vec<Rate> {
        let total_at = |moment: Instant| {
            let next = self.samples.partition_point(|&(time, _)| time <= moment);
            let (before, total) = *self.samples.get(next.checked_sub(1)?)?;
            let (after, later_total) = self.samples.get(next).copied().unwrap_or((now, self.units));
            let part = (moment - before).as_secs_f64() / (after - before).as_secs_f64().max(1e-9);
            Some(total as f64 + part * (later_total - total) as f64)
        };
        let moments = (0..=MAX_WINDOW.as_secs() as u32).map_while(|ago| now.checked_sub(ago * SECOND));
        let totals = Vec::from_iter(moments.map_while(total_at));
        totals.windows(2).map(|pair| Rate(pair[0] - pair[1])).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::status::HASHRATE_UNIT;

    const APPLES: Measure = Measure { name: "apples", unit: HASHRATE_UNIT };
    const PEARS: Measure = Measure { name: "pears", unit: "P/s" };

    #[test]
    fn rates_follow_a_start_a_stop_and_a_restart() {
        let start = Instant::now();
        let at = |tenths: u64| start + Duration::from_millis(100 * tenths);
        let mut meter = Meter::default();
        (0..=30).for_each(|t| meter.add(APPLES, 100, at(t)));
        assert_eq!(meter.read(at(30)).rates.last_15m, Rate(1000.0));

        (31..=20_000).for_each(|t| meter.add(APPLES, 100, at(t)));
        assert!(meter.samples.len() < 905);
        let stopped = meter.read(at(20_300)).rates;
        assert_eq!((stopped.last_10s, stopped.last_1m), (Rate(0.0), Rate(500.0)));

        (20_300..=20_350).for_each(|t| meter.add(APPLES, 100, at(t)));
        assert_eq!(meter.read(at(20_350)).rates.last_10s, Rate(500.0));
    }

    #[test]
    fn the_history_shows_each_second_and_begins_anew_with_another_measure() {
        let start = Instant::now();
        let at = |tenths: u64| start + Duration::from_millis(100 * tenths);
        let mut meter = Meter::default();
        (0..=40).for_each(|t| meter.add(APPLES, if t <= 20 { 100 } else { 300 }, at(t)));
        assert_eq!(meter.history(at(50)), [0.0, 3000.0, 3000.0, 1000.0, 1000.0].map(Rate));

        (50..=70).for_each(|t| meter.add(PEARS, 1, at(t)));
        meter.confirm(APPLES, 9.0);
        assert_eq!(meter.history(at(70)), [Rate(10.0); 2]);
        let read = meter.read(at(70));
        assert_eq!((read.rates.average, read.confirmed, read.units), (Rate(10.0), 0.0, 21));
    }
}
