//! What a device's thread needs while it works on an assignment: stop requests, progress, and retries of file errors.

use super::{
    gerbicz::Observer,
    shared::{PrpShared, SlotProgress, WorkerSlot},
};
use crate::{
    mersenne::{
        arith::{ibdwt::Stopped, residue::HostMemoryError},
        queue::RETRY_EVERY,
    },
    rig::{DeviceContext, POLL_INTERVAL, RunState},
};
use anyhow::{Context, Result, ensure};
use std::{
    mem, thread,
    time::{Duration, Instant},
};
use tracing::{error, info};

/// How long a device waits for a file before it turns to other work.
const FILE_TIMEOUT: Duration = Duration::from_secs(10);

/// The assignment cannot go on until somebody fixes a problem with its files.
#[derive(Debug, thiserror::Error)]
#[error("its files cannot be used")]
pub struct Stuck;

#[derive(Clone, Copy)]
pub struct WorkerContext<'a> {
    pub ctx: &'a DeviceContext<'a>,
    pub shared: &'a PrpShared,
    pub slot: &'a WorkerSlot,
}

impl Observer for WorkerContext<'_> {
    fn has_reached(&mut self, _: u32) -> bool {
        self.slot.is_wanted()
    }
}

impl WorkerContext<'_> {
    pub fn with_progress<T>(&self, visit: impl FnOnce(&mut SlotProgress) -> T) -> Option<T> {
        self.slot.with_progress(visit)
    }

    pub fn task(&self) -> &str {
        &self.shared.task.status.name
    }

    pub fn log_prefix(&self) -> String {
        self.shared.task.status.log_prefix()
    }

    /// Fails with [`Stopped`] if the rig or the dispatcher has cancelled the work.
    pub fn check_stop(&self) -> Result<()> {
        ensure!(self.ctx.run_state() != RunState::Stop && self.slot.is_wanted(), Stopped);
        Ok(())
    }

    /// Logs each problem once, and shows it in the status for as long as it lasts.
    pub fn report_problem(&self, problem: Option<&anyhow::Error>, remedy: &str) {
        let problem = problem.map(|problem| format!("{problem:#}"));
        if self.with_progress(|progress| mem::replace(&mut progress.problem, problem.clone())).flatten() != problem {
            match problem {
                Some(problem) => error!("{}{problem}; {remedy}", self.log_prefix()),
                None => info!("{}the files can be used again", self.log_prefix()),
            }
        }
    }

    /// Retries a file operation until it succeeds, the work is cancelled, or it times out as [`Stuck`].
    pub fn retry<T>(&self, mut attempt: impl FnMut() -> Result<T>) -> Result<T> {
        let began = Instant::now();
        loop {
            let (outcome, tried) = (attempt(), Instant::now());
            if outcome.as_ref().is_err_and(|cause| cause.is::<HostMemoryError>()) {
                return outcome;
            }
            self.report_problem(outcome.as_ref().err(), &format!("trying again every {} s", RETRY_EVERY.as_secs()));
            if outcome.is_ok() || began.elapsed() >= FILE_TIMEOUT {
                return outcome.context(Stuck);
            }
            while tried.elapsed() < RETRY_EVERY {
                self.check_stop()?;
                thread::sleep(POLL_INTERVAL);
            }
        }
    }
}
