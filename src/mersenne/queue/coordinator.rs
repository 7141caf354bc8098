//! The thread that moves a task's assignments between its queue and its devices.
//!
//! It never waits for a lock, and every step can be tried again, so a full disk or a busy file only delays things.

use super::{ActiveAssignment, Busy, Running, WorkQueue, overview::Overview};
use anyhow::{Result, anyhow};
use std::{
    panic::{self, AssertUnwindSafe},
    sync::atomic::Ordering::Relaxed,
    time::{Duration, Instant},
};
use tracing::{error, info, warn};

const TICK: Duration = Duration::from_millis(100);
pub const RETRY_EVERY: Duration = Duration::from_secs(2);
/// Other programs often hold a lock for a moment, so only a longer wait is logged.
const LOCK_TIMEOUT: Duration = Duration::from_secs(3);

#[derive(Clone, Copy, PartialEq)]
pub enum RunMode {
    /// The task waits for more work, and tries again after a failure.
    Service,
    /// The task ends when there is no more work, or at a failure that leaves the devices none.
    Command,
}

/// A job's way of spreading assignments over its devices.
pub trait Dispatcher<A: ActiveAssignment>: Send + 'static {
    /// Saves what is due, and gives the queue what the devices have finished.
    fn collect(&mut self, queue: &mut WorkQueue<A>) -> Result<()>;

    /// Opens listed assignments as the devices need them, and withdraws those that are no longer listed. Returns every
    /// assignment that the dispatcher or its devices hold.
    fn assign(&mut self, queue: &mut WorkQueue<A>, listed: &[A::Assignment]) -> Result<Vec<A::Assignment>>;

    /// Brings the devices up to date, and returns what they work on.
    fn publish(&mut self) -> Vec<Running<A::Assignment>>;

    /// Whether the devices have work, which a command lets them finish after a failure.
    fn has_work(&self) -> bool;

    /// Takes the work from the devices, and sees that it is saved.
    fn stop(&mut self, queue: &mut WorkQueue<A>) -> Result<()>;
}

/// Runs until the task is closed, or a command has ended.
pub(super) fn run<A: ActiveAssignment>(
    mut queue: WorkQueue<A>,
    mut dispatcher: impl Dispatcher<A>,
    mode: RunMode,
) -> Result<()> {
    let mut overview = Overview::default();
    let worked = catch_panic(|| work(&mut queue, &mut dispatcher, &mut overview, mode));
    worked.and(catch_panic(|| {
        let mut stopped = dispatcher.publish();
        dispatcher.stop(&mut queue).inspect(|()| overview.close(&queue, &mut stopped))
    }))
}

fn catch_panic(call: impl FnOnce() -> Result<()>) -> Result<()> {
    panic::catch_unwind(AssertUnwindSafe(call)).unwrap_or_else(|_| Err(anyhow!("the thread for its files panicked")))
}

fn work<A: ActiveAssignment>(
    queue: &mut WorkQueue<A>,
    dispatcher: &mut impl Dispatcher<A>,
    overview: &mut Overview,
    mode: RunMode,
) -> Result<()> {
    let task = queue.task.clone();
    let (mut last_success, mut logged) = (Instant::now(), None);
    while !task.is_closing.load(Relaxed) {
        // All three calls are made even if one fails, so that a stuck result does not idle the devices.
        let result = dispatcher.collect(queue).and(queue.report_results()).and(queue.scan_if_due(dispatcher));
        let (mut running, prefix) = (dispatcher.publish(), task.status.log_prefix());
        overview.update(queue, &mut running);
        let device_problem = running.into_iter().find_map(|own| own.problem);
        let mut wait = TICK;
        match result {
            Ok(()) => {
                log_problem(&prefix, &mut logged, None);
                last_success = Instant::now();
                if let Some(outcome) = (mode == RunMode::Command).then(|| queue.outcome()).flatten() {
                    return outcome;
                }
            }
            Err(busy) if busy.is::<Busy>() && last_success.elapsed() <= LOCK_TIMEOUT => {}
            Err(busy) if busy.is::<Busy>() => log_problem(&prefix, &mut logged, Some(busy)),
            Err(problem) if mode == RunMode::Command && !dispatcher.has_work() => return Err(problem),
            Err(problem) => {
                log_problem(&prefix, &mut logged, Some(problem));
                wait = RETRY_EVERY;
            }
        }
        task.note(|assignments| assignments.problem = logged.clone().or(device_problem).or(queue.problem()));
        task.wait(wait);
    }
    Ok(())
}

/// Logs each problem once, and also its end.
fn log_problem(prefix: &str, logged: &mut Option<String>, problem: Option<anyhow::Error>) {
    let message = problem.as_ref().map(|problem| format!("{problem:#}"));
    match (&problem, &message) {
        _ if *logged == message => {}
        (Some(problem), Some(message)) if problem.is::<Busy>() => warn!("{prefix}{message}"),
        (_, Some(message)) => error!("{prefix}{message}; trying again every {} s", RETRY_EVERY.as_secs()),
        (_, None) => info!("{prefix}the files can be used again"),
    }
    *logged = message;
}
