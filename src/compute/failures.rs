//! How many wrong answers a device may give before it is quarantined.

use crate::rig::Fault;
use std::time::{Duration, Instant};

/// A device that fails this many checks within the time below is quarantined.
const MAX_FAILURES: usize = 3;
const MEMORY_OF_FAILURES: Duration = Duration::from_secs(3600);

/// The device has answered, and wrongly.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct FailedCheck(pub String);

#[derive(Default)]
pub struct FailureCounter(Vec<Instant>);

impl FailureCounter {
    pub fn has_any(&self) -> bool {
        self.0.last().is_some_and(|failure| failure.elapsed() < MEMORY_OF_FAILURES)
    }

    /// Returns a fault if this is one too many.
    pub fn add(&mut self, cause: anyhow::Error) -> Result<(), Fault> {
        self.0.retain(|failure| failure.elapsed() < MEMORY_OF_FAILURES);
        self.0.push(Instant::now());
        if self.0.len() >= MAX_FAILURES {
            return Err(Fault::Device(cause.context(format!("it has failed {MAX_FAILURES} checks within an hour"))));
        }
        Ok(())
    }
}
