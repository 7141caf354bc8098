//! The clerk of trial factoring takes up one assignment at a time, saves it now and then, and hands in its result.

use super::{Assignment, active::ActiveAssignment, orders::Orders, result, shared::FactorShared};
use crate::mersenne::queue::{Coordinator, MAX_STUCK, SCAN_EVERY};
use anyhow::Result;
use std::{mem, sync::Arc, time::Instant};
use tracing::{info, warn};

pub struct FactorDispatcher {
    shared: Arc<FactorShared>,
    orders: Box<dyn Orders>,
    /// The one that the devices work on.
    active: Option<ActiveAssignment>,
    /// Those that are complete or have lost their line, until their files are written.
    ended: Vec<ActiveAssignment>,
    next_scan: Instant,
    is_out_of_work: bool,
}

impl Coordinator for FactorDispatcher {
    /// No failure keeps the later steps from being taken.
    fn step(&mut self) -> Result<()> {
        let mut outcome = self.active.as_mut().map_or(Ok(()), ActiveAssignment::save_if_due);
        if let Some(complete) = self.active.take_if(|active| active.search.is_complete()) {
            self.end(complete);
        }
        for mut active in mem::take(&mut self.ended) {
            outcome = outcome.and(self.close(&mut active).inspect_err(|_| self.ended.push(active)));
        }
        if Instant::now() >= self.next_scan {
            outcome = outcome.and(self.scan());
        }
        outcome
    }

    fn present(&mut self) {
        self.shared.publish(self.active.as_ref().map(|active| &active.search).filter(|search| !search.is_complete()));
    }

    fn has_work(&self) -> bool {
        self.active.is_some()
    }

    fn verdict(&self) -> Option<Result<()>> {
        self.is_out_of_work.then(|| self.orders.verdict())
    }

    fn leave(&mut self) -> Result<()> {
        self.shared.publish(None);
        let log_prefix = self.shared.task.status.log_prefix();
        let save = |mut active: ActiveAssignment| {
            active.suspend()?;
            let (done, whole) = active.search.credit();
            info!("{log_prefix}{} is saved at {:.1}%", active.search.assignment, 100.0 * done / whole);
            Ok(())
        };
        self.active.take().into_iter().chain(self.ended.drain(..)).map(save).fold(Ok(()), Result::and)
    }
}

impl FactorDispatcher {
    pub fn new(shared: Arc<FactorShared>, orders: Box<dyn Orders>) -> Self {
        Self { shared, orders, active: None, ended: Vec::new(), next_scan: Instant::now(), is_out_of_work: false }
    }

    fn end(&mut self, active: ActiveAssignment) {
        active.search.close();
        self.ended.push(active);
        self.next_scan = Instant::now();
    }

    /// Hands in the result, or else saves the search where it stands.
    fn close(&mut self, active: &mut ActiveAssignment) -> Result<()> {
        if !active.search.is_complete() {
            active.suspend()?;
        }
        let (assignment, log_prefix) = (active.search.assignment, self.shared.task.status.log_prefix());
        // A search that has ended meanwhile still gets its result.
        if active.search.is_complete() {
            // A result that has to wait must outlast a kill.
            self.orders.deliver(active).inspect_err(|_| drop(active.suspend()))?;
            self.count_result(assignment, result::prime_factors(assignment, &active.saved.findings.factors).len());
        } else {
            info!("{log_prefix}{assignment} is put aside with its checkpoint, because its line was removed");
            for factor in &active.saved.findings.factors {
                warn!(
                    "{log_prefix}its factor {factor} has not been written to any result yet; put the line back to finish it"
                );
            }
        }
        self.next_scan = Instant::now();
        Ok(())
    }

    fn count_result(&self, assignment: Assignment, factors: usize) {
        let found = match factors {
            0 => "no factor".into(),
            1 => "1 factor".into(),
            _ => format!("{factors} factors"),
        };
        let (task, log_prefix) = (&self.shared.task.status.name, self.shared.task.status.log_prefix());
        info!(
            event = "result",
            task,
            exponent = assignment.exponent,
            factors,
            "{log_prefix}{assignment} is done: {found}"
        );
        self.shared.task.note(|assignments| {
            assignments.results += 1;
            assignments.factors += factors as u64;
        });
    }

    fn scan(&mut self) -> Result<()> {
        let log_prefix = self.shared.task.status.log_prefix();
        let scan = self.orders.scan(&log_prefix, self.active.is_none() && self.ended.len() < MAX_STUCK)?;
        self.next_scan = Instant::now() + SCAN_EVERY;
        *self.shared.task.other_problem.lock() = scan.problem;
        let is_withdrawn = |active: &mut ActiveAssignment| !scan.assignments.contains(&active.search.assignment);
        if let Some(active) = scan.taken_up {
            let assignment = active.search.assignment;
            match active.search.credit() {
                (0.0, whole) => {
                    let ghz_days = whole / 86_400.0;
                    let decimals = (3.0 - ghz_days.log10().floor()).clamp(0.0, 9.0) as usize;
                    info!("{log_prefix}starting {assignment}, worth {ghz_days:.decimals$} GHz-days");
                }
                (done, whole) => info!("{log_prefix}resuming {assignment} at {:.1}%", 100.0 * done / whole),
            }
            self.active = Some(active);
        } else if let Some(withdrawn) = self.active.take_if(is_withdrawn) {
            self.end(withdrawn);
            return self.scan();
        }
        let ours = Vec::from_iter(self.active.iter().chain(&self.ended).map(|active| active.search.assignment));
        let queued = scan.assignments.iter().filter(|assignment| !ours.contains(assignment)).count();
        self.shared.task.note(|assignments| assignments.queued = queued as u64);

        let was_out_of_work = mem::replace(&mut self.is_out_of_work, ours.is_empty() && !scan.expects_more);
        if self.is_out_of_work && !was_out_of_work {
            self.orders.log_idle(&log_prefix, queued);
        }
        Ok(())
    }
}
