//! A task's thread for files.
//!
//! No step of a clerk waits for a lock, and every step can be tried again, so a full disk or a busy file only delays
//! things.

use super::{Busy, TaskShared};
use anyhow::{Result, anyhow};
use std::{
    panic,
    panic::AssertUnwindSafe,
    sync::atomic::Ordering::Relaxed,
    time::{Duration, Instant},
};
use tracing::{error, info, warn};

const TICK: Duration = Duration::from_millis(100);
pub const SCAN_EVERY: Duration = Duration::from_secs(2);
pub const RETRY_EVERY: Duration = Duration::from_secs(2);
/// Other programs hold a lock for a moment all the time.
const LOCK_TIMEOUT: Duration = Duration::from_secs(3);

#[derive(Clone, Copy, PartialEq)]
pub enum RunMode {
    /// It waits for more work, and tries again after a failure.
    Service,
    /// It ends when there is no more work, or at a failure that leaves the devices none.
    Command,
}

pub trait Coordinator: Send {
    /// Does whatever is due.
    fn step(&mut self) -> Result<()>;
    /// Brings the devices and the status up to date, whether the step went well or not.
    fn present(&mut self);
    /// Whether the devices have work, which a command lets them finish after a failure.
    fn has_work(&self) -> bool;
    /// How a command ends, once there is no more to do.
    fn verdict(&self) -> Option<Result<()>>;
    /// Takes the work from the devices, and sees that it is saved.
    fn leave(&mut self) -> Result<()>;
}

/// Until the office closes, or a command has ended.
pub(super) fn serve(shared: &TaskShared, mut coordinator: Box<dyn Coordinator>, mode: RunMode) -> Result<()> {
    let mut guarded = |duty: &dyn Fn(&mut dyn Coordinator) -> Result<()>| {
        let ending = panic::catch_unwind(AssertUnwindSafe(|| duty(&mut *coordinator)));
        ending.unwrap_or_else(|_| Err(anyhow!("the thread for its files panicked")))
    };
    let worked = guarded(&|coordinator| work(shared, coordinator, mode));
    worked.and(guarded(&|coordinator| coordinator.leave()))
}

fn work(shared: &TaskShared, coordinator: &mut dyn Coordinator, mode: RunMode) -> Result<()> {
    let (mut last_success, mut last_problem) = (Instant::now(), None);
    while !shared.is_closing.load(Relaxed) {
        let stepped = coordinator.step();
        coordinator.present();
        let mut wait = TICK;
        match stepped {
            Ok(()) => {
                report(shared, &mut last_problem, None);
                last_success = Instant::now();
                if let Some(verdict) = (mode == RunMode::Command).then(|| coordinator.verdict()).flatten() {
                    return verdict;
                }
            }
            Err(problem) if !problem.is::<Busy>() && mode == RunMode::Command && !coordinator.has_work() => {
                return Err(problem);
            }
            Err(problem) if !problem.is::<Busy>() => {
                report(shared, &mut last_problem, Some(problem));
                wait = RETRY_EVERY;
            }
            Err(busy) if last_success.elapsed() > LOCK_TIMEOUT => report(shared, &mut last_problem, Some(busy)),
            Err(_) => {}
        }
        shared.wait(wait);
    }
    Ok(())
}

/// Logs each problem once, and shows it in the status for as long as it lasts.
fn report(shared: &TaskShared, last: &mut Option<String>, problem: Option<anyhow::Error>) {
    let (log_prefix, words) = (shared.status.log_prefix(), problem.as_ref().map(|problem| format!("{problem:#}")));
    match (&problem, &words) {
        _ if *last == words => {}
        (Some(problem), Some(words)) if problem.is::<Busy>() => warn!("{log_prefix}{words}"),
        (_, Some(words)) => error!("{log_prefix}{words}; trying again every {} s", RETRY_EVERY.as_secs()),
        (_, None) => info!("{log_prefix}the files can be used again"),
    }
    *last = words;
    let shown = last.clone().or_else(|| shared.other_problem.lock().clone());
    shared.note(|assignments| assignments.problem = shown);
}
