//! Assignments whose files cannot be used. They are passed over for a while, so that they hold up no other.

use std::{
    fmt,
    time::{Duration, Instant},
};
use tracing::error;

/// With so many stuck assignments, the cause is the folder, and no further one is begun.
pub const MAX_STUCK: usize = 32;
const RETRY_AFTER: Duration = Duration::from_secs(30);

struct Deferral<E> {
    assignment: E,
    reason: String,
    since: Instant,
}

pub struct Deferred<E>(Vec<Deferral<E>>);

impl<E: PartialEq + fmt::Display> Deferred<E> {
    pub fn new() -> Self {
        Self(Vec::new())
    }

    /// Logs the problem, unless it was the same at the last try.
    pub fn add(&mut self, log_prefix: &str, assignment: E, problem: &anyhow::Error) {
        let reason = format!("{assignment} is passed over for now: {problem:#}");
        let earlier = self.0.extract_if(.., |deferral| deferral.assignment == assignment).next();
        if earlier.is_none_or(|earlier| earlier.reason != reason) {
            error!("{log_prefix}{reason}");
        }
        self.0.push(Deferral { assignment, reason, since: Instant::now() });
    }

    pub fn contains(&self, assignment: &E) -> bool {
        self.0.iter().any(|deferral| deferral.assignment == *assignment)
    }

    pub fn may_try(&self, assignment: &E) -> bool {
        let deferral = self.0.iter().find(|deferral| deferral.assignment == *assignment);
        deferral.map_or(self.0.len() < MAX_STUCK, |deferral| deferral.since.elapsed() >= RETRY_AFTER)
    }

    pub fn retain(&mut self, stays: impl Fn(&E) -> bool) {
        self.0.retain(|deferral| stays(&deferral.assignment));
    }

    /// One of the reasons, if any assignment is deferred.
    pub fn reason(&self) -> Option<String> {
        self.0.first().map(|deferral| deferral.reason.clone())
    }
}
