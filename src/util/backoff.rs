//! The waits between the tries of something that keeps failing.

use backon::{BackoffBuilder, ExponentialBackoff, ExponentialBuilder};
use std::time::Duration;

/// Doubles from a first wait up to a longest one, and never gives up.
pub struct Backoff {
    rule: ExponentialBuilder,
    waits: ExponentialBackoff,
}

impl Backoff {
    pub fn new(first: Duration, longest: Duration) -> Self {
        let rule = ExponentialBuilder::new().with_min_delay(first).with_max_delay(longest).without_max_times();
        Self { rule, waits: rule.build() }
    }

    pub fn next_wait(&mut self) -> Duration {
        self.waits.next().unwrap_or_default()
    }

    pub fn reset(&mut self) {
        self.waits = self.rule.build();
    }
}
