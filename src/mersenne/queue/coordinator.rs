//! A task's thread for files.
//!
//! No step of a clerk waits for a lock, and every step can be tried again, so a full disk or a busy file only delays
//! things.

use super::Busy;
use super::Office;
use anyhow::Result;
use anyhow::anyhow;
use std::panic;
use std::panic::AssertUnwindSafe;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;
use std::time::Instant;
use tracing::error;
use tracing::info;
use tracing::warn;

const TICK: Duration = Duration::from_millis(100);
pub const SURVEY_EVERY: Duration = Duration::from_secs(2);
pub const RETRY_EVERY: Duration = Duration::from_secs(2);
/// Other programs hold a lock for a moment all the time.
const LOCK_TIMEOUT: Duration = Duration::from_secs(3);

#[derive(Clone, Copy, PartialEq)]
pub enum Tenure {
    /// It waits for more work, and tries again after a failure.
    Service,
    /// It ends when there is no more work, or at a failure that leaves the devices none.
    Command,
}

pub trait Clerk: Send {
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
pub(super) fn serve(office: &Office, mut clerk: Box<dyn Clerk>, tenure: Tenure) -> Result<()> {
    let mut guarded = |duty: &dyn Fn(&mut dyn Clerk) -> Result<()>| {
        let ending = panic::catch_unwind(AssertUnwindSafe(|| duty(&mut *clerk)));
        ending.unwrap_or_else(|_| Err(anyhow!("the thread for its files panicked")))
    };
    let worked = guarded(&|clerk| work(office, clerk, tenure));
    worked.and(guarded(&|clerk| clerk.leave()))
}

fn work(office: &Office, clerk: &mut dyn Clerk, tenure: Tenure) -> Result<()> {
    let (mut last_success, mut last_problem) = (Instant::now(), None);
    while !office.is_closing.load(Relaxed) {
        let stepped = clerk.step();
        clerk.present();
        let mut wait = TICK;
        match stepped {
            Ok(()) => {
                report(office, &mut last_problem, None);
                last_success = Instant::now();
                if let Some(verdict) = (tenure == Tenure::Command).then(|| clerk.verdict()).flatten() {
                    return verdict;
                }
            }
            Err(problem) if !problem.is::<Busy>() && tenure == Tenure::Command && !clerk.has_work() => {
                return Err(problem);
            }
            Err(problem) if !problem.is::<Busy>() => {
                report(office, &mut last_problem, Some(problem));
                wait = RETRY_EVERY;
            }
            Err(busy) if last_success.elapsed() > LOCK_TIMEOUT => report(office, &mut last_problem, Some(busy)),
            Err(_) => {}
        }
        office.wait_for_news(wait);
    }
    Ok(())
}

/// Logs each problem once, and shows it in the status for as long as it lasts.
fn report(office: &Office, last: &mut Option<String>, problem: Option<anyhow::Error>) {
    let (log_prefix, words) = (office.status.log_prefix(), problem.as_ref().map(|problem| format!("{problem:#}")));
    match (&problem, &words) {
        _ if *last == words => {}
        (Some(problem), Some(words)) if problem.is::<Busy>() => warn!("{log_prefix}{words}"),
        (_, Some(words)) => error!("{log_prefix}{words}; trying again every {} s", RETRY_EVERY.as_secs()),
        (_, None) => info!("{log_prefix}the files can be used again"),
    }
    *last = words;
    let shown = last.clone().or_else(|| office.other_problem.lock().clone());
    office.note(|assignments| assignments.problem = shown);
}
