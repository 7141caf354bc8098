//! Measures a search's rate. A search may be refused for that rate, so only intervals of steady work count.

use super::task::Tally;
use crate::{rig::MAX_POLL_GAP, status::Rate};
use std::{
    mem,
    time::{Duration, Instant},
};

const INTERVAL: Duration = Duration::from_secs(2);

pub struct RateTimer {
    last_poll: Instant,
    steady_since: Instant,
    start: Option<Tally>,
    /// Easy prefixes and a slow disk only ever lower the rate.
    best: f64,
}

impl RateTimer {
    pub fn new(now: Instant) -> Self {
        Self { last_poll: now, steady_since: now, start: None, best: 0.0 }
    }

    /// `is_steady` says that every healthy device is working. Returns the best rate so far whenever an interval ends.
    pub fn poll(&mut self, now: Instant, is_steady: bool, tally: Tally) -> Option<Rate> {
        let was_suspended = now - mem::replace(&mut self.last_poll, now) > MAX_POLL_GAP;
        // An interval in which a prefix got its last result may have been spent mostly on writing results.
        if was_suspended || !is_steady || self.start.is_some_and(|start| start.open != tally.open) {
            (self.steady_since, self.start) = (now, None);
        }
        self.start = self.start.or(Some(tally).filter(|tally| tally.counted > self.steady_since));
        let start = self.start.take_if(|start| tally.counted - start.counted >= INTERVAL)?;
        self.best = self.best.max((tally.keys - start.keys) / (tally.counted - start.counted).as_secs_f64());
        Some(Rate(self.best))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_suspend_or_a_pause_does_not_pass_for_a_slow_machine() {
        for is_suspended in [true, false] {
            let began = Instant::now();
            let mut timer = RateTimer::new(began);
            let mut tally = Tally::new(began, 1, 1e9);
            // It tries 100 keys in each tenth of a second, except from 1 s to 60 s.
            let rate = (1..900).filter(|tenths| !is_suspended || !(10..600).contains(tenths)).find_map(|tenths| {
                let now = began + Duration::from_millis(100) * tenths;
                if !(10..602).contains(&tenths) {
                    (tally.keys, tally.counted) = (tally.keys + 100.0, now);
                }
                timer.poll(now, !(10..600).contains(&tenths), tally)
            });
            assert_eq!(rate, Some(Rate(1000.0)));
        }
    }
}
