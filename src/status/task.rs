//! One task's state, rate and progress.

use super::{Assignments, Meter};
use crate::util::text;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use std::{
    fmt,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
};

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TaskState {
    /// The task has no work.
    #[default]
    Waiting,
    /// The task has work, but none of its devices is doing it yet.
    Queued,
    Working,
    Paused,
    Finished,
}

impl fmt::Display for TaskState {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(&text::name_of(self))
    }
}

/// How far a task with an end has come.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Progress {
    /// From 0 to 1.
    pub done: f64,
    pub seconds_left: Option<f64>,
}

impl Progress {
    /// Rounded down, so that 100% means the end.
    pub fn percent(&self) -> String {
        format!("{:.1}%", (1000.0 * self.done).floor() / 10.0)
    }
}

impl fmt::Display for Progress {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{} done", self.percent())?;
        self.seconds_left.map_or(Ok(()), |seconds| write!(f, ", {} left", text::seconds(seconds)))
    }
}

#[derive(Default)]
pub struct TaskStatus {
    pub name: String,
    /// As the config's `kind` writes it.
    pub kind: &'static str,
    pub state: Mutex<TaskState>,
    pub progress: Mutex<Option<Progress>>,
    pub assignments: Mutex<Option<Assignments>>,
    pub meter: Mutex<Meter>,
    pub is_one_of_several: AtomicBool,
}

impl TaskStatus {
    pub fn new(name: String, kind: &'static str) -> Arc<Self> {
        Arc::new(Self { name, kind, ..Self::default() })
    }

    /// The start of the task's log lines, which is empty if it is the only task.
    pub fn log_prefix(&self) -> String {
        if self.is_one_of_several.load(Relaxed) { format!("{}: ", self.name) } else { String::new() }
    }
}
