//! The state of a task that works through a list of assignments.

use super::Progress;
use crate::util::text;
use serde::{Deserialize, Serialize};
use std::fmt;

/// GIMPS's word for each kind of work, and one for making a proof.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "UPPERCASE")]
pub enum Stage {
    Tf,
    Prp,
    Proof,
    Ll,
    Cert,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct AssignmentProgress {
    pub exponent: u32,
    pub stage: Stage,
    #[serde(flatten)]
    pub progress: Progress,
    /// The checks that have failed during this assignment.
    pub errors: u32,
}

/// The counts of results, factors and credit are since the start.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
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
    /// The work under way, each with its device, or with none if all the task's devices share it.
    #[serde(skip)]
    pub running: Vec<(Option<String>, AssignmentProgress)>,
    /// For the work under way and all that is queued.
    pub queue_seconds_left: Option<f64>,
    /// The size of all that is in the folder.
    pub disk_bytes: u64,
    pub ghz_days: f64,
    /// Whether the folder has no line that this task or another one could take.
    pub queue_empty: bool,
    pub skipped_lines: u64,
    /// Checkpoints, and their folders, for exponents that have no line.
    pub leftovers: u64,
    pub unsent_results: u64,
    /// A sentence with the cure for each of the four values above that needs one.
    pub warnings: Vec<String>,
}

impl Assignments {
    pub fn on_device(&self, id: &str) -> Option<AssignmentProgress> {
        self.running.iter().find(|(device, _)| device.as_ref().is_none_or(|own| own == id)).map(|&(_, work)| work)
    }

    pub fn totals(&self) -> String {
        let queue = self.queue_seconds_left.map(|seconds| format!("the queue takes {}, ", text::seconds(seconds)));
        let (disk, credit) = (text::bytes(self.disk_bytes), self.ghz_days);
        format!(
            "{}the folder holds {disk}, and the results have earned {credit:.1} GHz-days",
            queue.unwrap_or_default()
        )
    }
}

impl fmt::Display for Assignments {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "queued {}, results {}, ", self.queued, self.results)?;
        if self.unsent_results > 0 {
            write!(f, "UNSENT {}, ", self.unsent_results)?;
        }
        match self.probable_primes {
            None => write!(f, "factors {}", self.factors),
            Some(0) => write!(f, "probable primes 0"),
            Some(count) => write!(f, "PROBABLE PRIMES {count}"),
        }
    }
}
