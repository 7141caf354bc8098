//! Gives all of a task's devices the same assignment, and saves its checkpoint.

use super::{active::ActiveFactoring, assignment::Assignment, task::FactorShared};
use crate::{
    mersenne::queue::{ActiveAssignment, Dispatcher, FoundFactors, MAX_STUCK, Running, WorkQueue},
    status::{Eta, Stage},
};
use anyhow::Result;
use std::{
    mem,
    sync::{Arc, atomic::Ordering::Relaxed},
    time::Instant,
};
use tracing::{info, warn};

type Queue = WorkQueue<ActiveFactoring>;

pub struct FactorDispatcher {
    shared: Arc<FactorShared>,
    current: Option<ActiveFactoring>,
    /// Assignments that are complete or have lost their line, until their checkpoints are written.
    ended: Vec<ActiveFactoring>,
    eta: Eta,
}

impl FactorDispatcher {
    pub fn new(shared: Arc<FactorShared>) -> Self {
        Self { shared, current: None, ended: Vec::new(), eta: Eta::default() }
    }

    /// Keeps the assignment for another try if its checkpoint cannot be written.
    fn save_ended(&mut self, queue: &mut Queue, mut active: ActiveFactoring) -> Result<()> {
        if let Err(problem) = active.suspend() {
            self.ended.push(active);
            return Err(problem);
        }
        // A search that ended while its line was removed still gets its result.
        if active.is_finished() {
            queue.finish(active);
            return Ok(());
        }
        let (prefix, assignment) = (self.shared.task.status.log_prefix(), active.assignment());
        info!("{prefix}{assignment} is put aside with its checkpoint, because its line was removed or changed");
        for factor in &active.saved.findings.factors {
            warn!("{prefix}its factor {factor} has not been written to any result yet; put the line back to finish it");
        }
        queue.scan_soon();
        Ok(())
    }

    fn log_start(&self, active: &ActiveFactoring) {
        let (prefix, assignment) = (self.shared.task.status.log_prefix(), active.assignment());
        match active.search.credit() {
            (0.0, whole) => {
                let ghz_days = whole / 86_400.0;
                let decimals = (3.0 - ghz_days.log10().floor()).clamp(0.0, 9.0) as usize;
                info!("{prefix}starting {assignment}, worth {ghz_days:.decimals$} GHz-days");
            }
            (done, whole) => info!("{prefix}resuming {assignment} at {:.1}%", 100.0 * done / whole),
        }
    }
}

/// A test of the number stops as soon as a factor is saved. Other ranges wait until the factor is in a result, or two
/// processes could set each other's lines aside, and neither report.
fn stop_tests(queue: &mut Queue, active: &mut ActiveFactoring) -> Result<()> {
    let count = active.saved.findings.factors.len();
    if let Some(found) = (count > active.factors_acted_on).then(|| active.found_factors()).flatten() {
        queue.set_aside_for(&FoundFactors { ends_factoring: false, ..found })?;
    }
    active.factors_acted_on = count;
    Ok(())
}

impl Dispatcher<ActiveFactoring> for FactorDispatcher {
    fn collect(&mut self, queue: &mut Queue) -> Result<()> {
        let saved = self
            .current
            .as_mut()
            .map_or(Ok(()), |active| active.save_if_due().and_then(|()| stop_tests(queue, active)));
        if let Some(complete) = self.current.take_if(|active| active.is_finished()) {
            self.ended.push(complete);
            queue.scan_soon();
        }
        mem::take(&mut self.ended).into_iter().map(|active| self.save_ended(queue, active)).fold(saved, Result::and)
    }

    fn assign(&mut self, queue: &mut Queue, listed: &[Assignment]) -> Result<Vec<Assignment>> {
        if let Some(withdrawn) = self.current.take_if(|active| !listed.contains(&active.assignment())) {
            // Its range may only have been edited, so its work is saved before the next line is opened. The next
            // `collect` reports a failure.
            let _ = self.save_ended(queue, withdrawn);
        }
        for assignment in listed {
            if self.current.is_some() || self.ended.len() >= MAX_STUCK {
                break;
            }
            let opened = queue.lock(assignment)?.and_then(|lock| queue.open(assignment, lock));
            self.current = opened.inspect(|active| self.log_start(active));
        }
        Ok(self.current.iter().chain(&self.ended).map(ActiveFactoring::assignment).collect())
    }

    fn publish(&mut self) -> Vec<Running<Assignment>> {
        let search = self.current.as_ref().map(|active| &active.search).filter(|search| !search.is_complete());
        *self.shared.search.lock() = search.cloned();
        let Some(search) = search else {
            self.eta.skip_gap();
            return Vec::new();
        };
        let (done, whole) = search.credit();
        vec![Running {
            assignment: search.assignment,
            device: None,
            description: search.assignment.to_string(),
            stage: Stage::Tf,
            progress: self.eta.update(done, whole, search.has_work_under_way(), Instant::now()),
            errors: search.errors.load(Relaxed),
            seconds_per_iteration: None,
            length: None,
            problem: None,
        }]
    }

    fn has_work(&self) -> bool {
        self.current.is_some()
    }

    fn stop(&mut self, _: &mut Queue) -> Result<()> {
        let current = self.current.take();
        self.publish();
        let prefix = self.shared.task.status.log_prefix();
        let save = |mut active: ActiveFactoring| {
            active.suspend()?;
            let (done, whole) = active.search.credit();
            info!("{prefix}{} is saved at {:.1}%", active.assignment(), 100.0 * done / whole);
            Ok(())
        };
        current.into_iter().chain(self.ended.drain(..)).map(save).fold(Ok(()), Result::and)
    }
}
