//! The state of a task that works through a list of assignments.

use serde::{Deserialize, Serialize};
use std::fmt;

/// The counts of a task that works through a list of assignments, since the start.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Assignments {
    /// The assignment that the task's progress refers to.
    pub current: Option<String>,
    /// The number of other assignments on the list.
    pub queued: u64,
    pub results: u64,
    pub factors: u64,
    /// `None` unless the task runs PRP tests.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub probable_primes: Option<u64>,
    /// Why the task cannot read or write its files.
    pub problem: Option<String>,
}

impl fmt::Display for Assignments {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "queued {}, results {}, ", self.queued, self.results)?;
        match self.probable_primes {
            None => write!(f, "factors {}", self.factors),
            Some(0) => write!(f, "probable primes 0"),
            Some(count) => write!(f, "PROBABLE PRIMES {count}"),
        }
    }
}
