//! Keeps a pool from flooding the log, however often it reconnects.

use std::time::{Duration, Instant};
use tracing::warn;

pub const WARNINGS_PER_MINUTE: u32 = 10;
const PERIOD: Duration = Duration::from_secs(60);

pub struct LogLimiter {
    limit: u32,
    lines: u32,
    since: Option<Instant>,
}

impl LogLimiter {
    pub fn per_minute(limit: u32) -> Self {
        Self { limit, lines: 0, since: None }
    }

    /// Whether one more line may be logged. `what` names the lines in the notice that they stop.
    pub fn allow(&mut self, pool: &str, what: &str) -> bool {
        if self.since.is_none_or(|since| since.elapsed() > PERIOD) {
            *self = Self { lines: 0, since: Some(Instant::now()), ..*self };
        }
        self.lines = self.lines.saturating_add(1);
        if self.lines == self.limit + 1 {
            warn!("{pool}: its further {what} are left out of the log for up to a minute");
        }
        self.lines <= self.limit
    }
}
