//! Starts and stops a task's coordinator thread.

use super::{ActiveAssignment, Dispatcher, RunMode, TaskShared, WorkQueue, coordinator};
use crate::{
    mersenne::signature::Attribution,
    rig::{POLL_INTERVAL, Task},
    status::TaskStatus,
    util::background,
};
use anyhow::Result;
use std::{
    collections::BTreeSet,
    io,
    path::PathBuf,
    sync::{Arc, atomic::Ordering::Relaxed},
    thread,
    time::{Duration, Instant},
};
use tracing::error;

const HANDOVER_TIMEOUT: Duration = Duration::from_secs(2);

/// One of the jobs, as the config and the commands know it.
#[derive(Debug)]
pub struct GimpsKind {
    /// A task's `kind`.
    pub name: &'static str,
    /// What messages call it.
    pub title: &'static str,
    /// The words that start its lines in a work file.
    pub line_kinds: &'static [&'static str],
    pub needs_opencl: &'static str,
    /// Creates a task with this name.
    pub in_folder: fn(&str, &FolderWork) -> GimpsTask,
    /// How long a command waits for its work to be saved.
    pub stop_timeout: Duration,
}

#[derive(Clone, Debug, PartialEq)]
pub struct FolderWork {
    pub kind: &'static GimpsKind,
    pub folder: PathBuf,
    /// Only for a job that makes proofs.
    pub proof_power: Option<u32>,
    /// Only for trial factoring.
    pub stop_after_factor: bool,
    /// It has no ID, since that belongs to a line.
    pub attribution: Attribution,
    /// The kinds of line that other tasks take from this folder.
    pub left_to_others: BTreeSet<&'static str>,
}

impl FolderWork {
    pub fn new(kind: &'static GimpsKind, folder: PathBuf) -> Self {
        Self {
            kind,
            folder,
            proof_power: None,
            stop_after_factor: true,
            attribution: Attribution::default(),
            left_to_others: BTreeSet::new(),
        }
    }
}

impl PartialEq for GimpsKind {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
    }
}

/// A task whose coordinator has not started yet.
pub struct GimpsTask {
    shared: Arc<TaskShared>,
    task: Arc<dyn Task>,
    coordinator: Box<dyn FnOnce(RunMode) -> Result<()> + Send>,
}

/// A task whose coordinator runs until this is closed or dropped.
pub struct RunningTask {
    shared: Arc<TaskShared>,
    pub task: Arc<dyn Task>,
}

impl GimpsTask {
    pub fn new<A: ActiveAssignment>(task: Arc<dyn Task>, queue: WorkQueue<A>, dispatcher: impl Dispatcher<A>) -> Self {
        Self {
            shared: queue.task.clone(),
            task,
            coordinator: Box::new(|mode| coordinator::run(queue, dispatcher, mode)),
        }
    }

    /// The coordinator first waits for the `leaving` tasks to end, so that it can take over their assignments.
    pub fn start(self, mode: RunMode, leaving: &[RunningTask]) -> io::Result<RunningTask> {
        let (Self { shared, task, coordinator }, began) = (self, Instant::now());
        let (own, leaving) = (shared.clone(), Vec::from_iter(leaving.iter().map(|other| other.shared.clone())));
        background::thread("coordinator", move || {
            for shared in leaving {
                while shared.outcome.lock().is_none() && began.elapsed() < HANDOVER_TIMEOUT {
                    thread::sleep(POLL_INTERVAL);
                }
            }
            let outcome = coordinator(mode);
            if let (Err(problem), RunMode::Service) = (&outcome, mode) {
                error!("{}{problem:#}", own.status.log_prefix());
            }
            *own.outcome.lock() = Some(outcome);
        })?;
        Ok(RunningTask { shared, task })
    }
}

impl RunningTask {
    pub fn status(&self) -> &TaskStatus {
        &self.shared.status
    }

    /// Asks the coordinator to save the work and end.
    pub fn close(&self) {
        self.shared.is_closing.store(true, Relaxed);
        self.shared.wake_coordinator();
    }

    pub fn has_ended(&self) -> bool {
        self.shared.outcome.lock().is_some()
    }

    /// How the coordinator ended, if it has.
    pub fn into_outcome(self) -> Option<Result<()>> {
        self.shared.outcome.lock().take()
    }
}

impl Drop for RunningTask {
    fn drop(&mut self) {
        self.close();
    }
}
