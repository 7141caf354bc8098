//! When something that has failed may be tried again.

use crate::util::backoff::Backoff;
use std::time::{Duration, Instant};

const FIRST_WAIT: Duration = Duration::from_secs(60);
const MAX_WAIT: Duration = Duration::from_secs(3600);

/// The wait doubles with each failure that follows the last one closely.
pub struct RetryTimer {
    backoff: Backoff,
    until: Option<Instant>,
}

impl Default for RetryTimer {
    fn default() -> Self {
        Self { backoff: Backoff::new(FIRST_WAIT, MAX_WAIT), until: None }
    }
}

impl RetryTimer {
    /// Returns the time until the next try.
    pub fn fail(&mut self) -> Duration {
        if self.until.is_some_and(|until| until.elapsed() > MAX_WAIT) {
            self.backoff.reset();
        }
        let wait = self.backoff.next_wait();
        self.until = Some(Instant::now() + wait);
        wait
    }

    pub fn is_waiting(&self) -> bool {
        self.until.is_some_and(|until| Instant::now() < until)
    }
}
