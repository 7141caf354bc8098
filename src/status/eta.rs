//! Estimates the time left from the recent speed. Pauses do not count towards the speed.

use super::Progress;
use std::time::Instant;

/// A change of speed takes about this many seconds of work to show.
const TIME_CONSTANT: f64 = 20.0;
/// There is no estimate until this many seconds of work have been seen.
const MIN_SECONDS: f64 = 1.0;

#[derive(Default)]
pub struct Eta {
    /// The last update while working: its time, the work done, and the total work.
    last: Option<(Instant, f64, f64)>,
    units: f64,
    seconds: f64,
}

impl Eta {
    /// Call it a few times per second.
    pub fn update(&mut self, done: f64, whole: f64, is_working: bool, now: Instant) -> Progress {
        let before = std::mem::replace(&mut self.last, is_working.then_some((now, done, whole)));
        // Other work, or work that has to be done again, says nothing about the speed.
        if let Some((then, done_then, _)) = before.filter(|&(_, earlier, own)| own == whole && earlier <= done) {
            let span = (now - then).as_secs_f64();
            let decay = (-span / TIME_CONSTANT).exp();
            self.units = self.units * decay + (done - done_then);
            self.seconds = self.seconds * decay + span;
        }
        let is_known = self.units > 0.0 && self.seconds >= MIN_SECONDS;
        Progress {
            done: if whole > 0.0 { done / whole } else { 1.0 },
            seconds_left: is_known.then(|| (whole - done) * self.seconds / self.units),
        }
    }

    /// Leaves the time until the next update out of the speed.
    pub fn skip_gap(&mut self) {
        self.last = None;
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::time::Duration;

    #[test]
    fn neither_a_pause_nor_a_rollback_changes_the_speed() {
        let (mut eta, start) = (Eta::default(), Instant::now());
        let mut left = |second, done, is_working| {
            eta.update(done, 100.0, is_working, start + Duration::from_secs(second)).seconds_left.map(f64::round)
        };
        assert_eq!([left(0, 0.0, true), left(5, 10.0, false)], [None, Some(45.0)]);
        assert_eq!(
            [left(500, 10.0, false), left(900, 10.0, true), left(905, 20.0, true)],
            [45.0, 45.0, 40.0].map(Some)
        );
        assert_eq!(left(906, 10.0, true), Some(45.0));
    }
}
