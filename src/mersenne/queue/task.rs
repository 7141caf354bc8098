//! Starts a task together with its clerk, and ends the two.

use super::Clerk;
use super::Office;
use super::Tenure;
use super::coordinator;
use crate::rig::POLL_INTERVAL;
use crate::rig::Task;
use crate::status::TaskStatus;
use crate::util::background;
use anyhow::Result;
use std::io;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::thread;
use std::time::Duration;
use std::time::Instant;
use tracing::error;

const HANDOVER_TIMEOUT: Duration = Duration::from_secs(2);

/// One of the jobs, as the config and the commands know it.
#[derive(Debug)]
pub struct JobKind {
    /// A task's `kind`.
    pub name: &'static str,
    /// What messages call it.
    pub title: &'static str,
    pub needs_opencl: &'static str,
    /// From a task's name.
    pub in_folder: fn(&str, &FolderWork) -> Job,
    /// How long a command waits for its work to be saved.
    pub stop_timeout: Duration,
}

#[derive(Clone, Debug, PartialEq)]
pub struct FolderWork {
    pub kind: &'static JobKind,
    pub folder: PathBuf,
    /// Only for a job that makes proofs.
    pub proof_power: Option<u32>,
}

impl FolderWork {
    pub fn job(&self, name: &str) -> Job {
        (self.kind.in_folder)(name, self)
    }
}

impl PartialEq for JobKind {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
    }
}

pub struct Job {
    pub office: Arc<Office>,
    pub task: Arc<dyn Task>,
    pub clerk: Box<dyn Clerk>,
}

/// Its clerk runs until it is closed or dropped.
pub struct RunningJob {
    office: Arc<Office>,
    pub task: Arc<dyn Task>,
}

impl Job {
    /// It lets the `leaving` jobs end first, to take over their work.
    pub fn start(self, tenure: Tenure, leaving: &[RunningJob]) -> io::Result<RunningJob> {
        let (Self { office, task, clerk }, began) = (self, Instant::now());
        let (own, leaving) = (office.clone(), Vec::from_iter(leaving.iter().map(|job| job.office.clone())));
        background::thread("clerk", move || {
            for office in leaving {
                while office.ending.lock().is_none() && began.elapsed() < HANDOVER_TIMEOUT {
                    thread::sleep(POLL_INTERVAL);
                }
            }
            let ending = coordinator::serve(&own, clerk, tenure);
            if let (Err(problem), Tenure::Service) = (&ending, tenure) {
                error!("{}{problem:#}", own.status.log_prefix());
            }
            *own.ending.lock() = Some(ending);
        })?;
        Ok(RunningJob { office, task })
    }
}

impl RunningJob {
    pub fn status(&self) -> &TaskStatus {
        &self.office.status
    }

    /// The work is saved, and then the clerk ends.
    pub fn close(&self) {
        self.office.is_closing.store(true, Relaxed);
        self.office.wake_clerk();
    }

    pub fn has_ended(&self) -> bool {
        self.office.ending.lock().is_some()
    }

    /// How the clerk ended, if it has.
    pub fn into_ending(self) -> Option<Result<()>> {
        self.office.ending.lock().take()
    }
}

impl Drop for RunningJob {
    fn drop(&mut self) {
        self.close();
    }
}
