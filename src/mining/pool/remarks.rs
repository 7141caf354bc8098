//! Keeps a pool from flooding the log, however often it reconnects.

use std::time::{Duration, Instant};
use tracing::warn;

const LINES_PER_PERIOD: u32 = 10;
const PERIOD: Duration = Duration::from_secs(60);

#[derive(Default)]
pub struct Remarks {
    lines: u32,
    since: Option<Instant>,
}

impl Remarks {
    /// Whether one more line may be logged. `what` names the lines in the notice that they stop.
    pub fn allow(&mut self, pool: &str, what: &str) -> bool {
        if self.since.is_none_or(|since| since.elapsed() > PERIOD) {
            *self = Self { lines: 0, since: Some(Instant::now()) };
        }
        self.lines = self.lines.saturating_add(1);
        if self.lines == LINES_PER_PERIOD + 1 {
            warn!("{pool}: its further {what} go unlogged for up to a minute");
        }
        self.lines <= LINES_PER_PERIOD
    }
}
