//! What a failed check costs a device, whatever the job.
//!
//! The failure is logged and counted, and the work since the last good check is done again. The third failure that
//! has not expired takes the device off that work.

use crate::rig::DeviceContext;
use std::time::{Duration, Instant};
use tracing::error;

pub const MAX_FAILURES: usize = 3;
const HOUR: Duration = Duration::from_secs(3600);

/// The device has answered, and wrongly.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct FailedCheck(pub String);

#[derive(Clone, Copy, PartialEq)]
pub enum Expiry {
    /// For work in which no error can reach a result, such as shares that the CPU verifies.
    AtNextPass,
    /// For work whose checks are only samples, so that a pass says little about the rest.
    AfterAnHour,
}

pub struct FailureCounter {
    expiry: Expiry,
    failures: Vec<Instant>,
}

impl FailureCounter {
    pub fn new(expiry: Expiry) -> Self {
        Self { expiry, failures: Vec::new() }
    }

    fn unexpired(&self) -> impl Iterator<Item = Instant> {
        self.failures.iter().copied().filter(|failure| self.expiry == Expiry::AtNextPass || failure.elapsed() < HOUR)
    }

    pub fn has_any(&self) -> bool {
        self.unexpired().next().is_some()
    }

    pub fn passed(&mut self) {
        if self.expiry == Expiry::AtNextPass {
            self.failures.clear();
        }
    }

    /// Returns an error if this failure is one too many.
    pub fn failed(&mut self) -> Result<(), FailedCheck> {
        self.failures = self.unexpired().chain([Instant::now()]).collect();
        let period = if self.expiry == Expiry::AtNextPass { "in a row" } else { "within an hour" };
        match self.failures.len() {
            ..MAX_FAILURES => Ok(()),
            count => Err(FailedCheck(format!("it has failed {count} checks {period}"))),
        }
    }
}

/// `recovery` tells the user what happens to the work.
pub fn report_failure(ctx: &DeviceContext, cause: &anyhow::Error, recovery: &str) {
    ctx.status().count_check(false);
    error!("{} failed a check: {cause:#}; {recovery}", ctx.device());
}
