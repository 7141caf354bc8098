//! The clerk of trial factoring takes up one assignment at a time, saves it now and then, and hands in its result.

use super::Assignment;
use super::active::Dossier;
use super::orders::Orders;
use super::result;
use super::shared::Desk;
use crate::mersenne::queue::Clerk;
use crate::mersenne::queue::MAX_STUCK;
use crate::mersenne::queue::SURVEY_EVERY;
use anyhow::Result;
use std::mem;
use std::sync::Arc;
use std::time::Instant;
use tracing::info;
use tracing::warn;

pub struct FactorClerk {
    desk: Arc<Desk>,
    orders: Box<dyn Orders>,
    /// The one that the devices work on.
    dossier: Option<Dossier>,
    /// Those that are complete or have lost their line, until their files are written.
    ended: Vec<Dossier>,
    next_survey: Instant,
    is_out_of_work: bool,
}

impl Clerk for FactorClerk {
    /// No failure keeps the later steps from being taken.
    fn step(&mut self) -> Result<()> {
        let mut outcome = self.dossier.as_mut().map_or(Ok(()), Dossier::save_if_due);
        if let Some(complete) = self.dossier.take_if(|dossier| dossier.search.is_complete()) {
            self.end(complete);
        }
        for mut dossier in mem::take(&mut self.ended) {
            outcome = outcome.and(self.close(&mut dossier).inspect_err(|_| self.ended.push(dossier)));
        }
        if Instant::now() >= self.next_survey {
            outcome = outcome.and(self.survey());
        }
        outcome
    }

    fn present(&mut self) {
        self.desk.present(self.dossier.as_ref().map(|dossier| &dossier.search).filter(|search| !search.is_complete()));
    }

    fn has_work(&self) -> bool {
        self.dossier.is_some()
    }

    fn verdict(&self) -> Option<Result<()>> {
        self.is_out_of_work.then(|| self.orders.verdict())
    }

    fn leave(&mut self) -> Result<()> {
        self.desk.present(None);
        let log_prefix = self.desk.office.status.log_prefix();
        let save = |mut dossier: Dossier| {
            dossier.put_aside()?;
            let (done, whole) = dossier.search.credit();
            info!("{log_prefix}{} is saved at {:.1}%", dossier.search.assignment, 100.0 * done / whole);
            Ok(())
        };
        self.dossier.take().into_iter().chain(self.ended.drain(..)).map(save).fold(Ok(()), Result::and)
    }
}

impl FactorClerk {
    pub fn new(desk: Arc<Desk>, orders: Box<dyn Orders>) -> Self {
        Self { desk, orders, dossier: None, ended: Vec::new(), next_survey: Instant::now(), is_out_of_work: false }
    }

    fn end(&mut self, dossier: Dossier) {
        dossier.search.close();
        self.ended.push(dossier);
        self.next_survey = Instant::now();
    }

    /// Hands in the result, or else saves the search where it stands.
    fn close(&mut self, dossier: &mut Dossier) -> Result<()> {
        if !dossier.search.is_complete() {
            dossier.put_aside()?;
        }
        let (assignment, log_prefix) = (dossier.search.assignment, self.desk.office.status.log_prefix());
        // A search that has ended meanwhile still gets its result.
        if dossier.search.is_complete() {
            // A result that has to wait must outlast a kill.
            self.orders.deliver(dossier).inspect_err(|_| drop(dossier.put_aside()))?;
            self.count_result(assignment, result::prime_factors(assignment, &dossier.saved.findings.factors).len());
        } else {
            info!("{log_prefix}{assignment} is put aside with its checkpoint, because its line was removed");
            for factor in &dossier.saved.findings.factors {
                warn!(
                    "{log_prefix}its factor {factor} has not been written to any result yet; put the line back to finish it"
                );
            }
        }
        self.next_survey = Instant::now();
        Ok(())
    }

    fn count_result(&self, assignment: Assignment, factors: usize) {
        let found = match factors {
            0 => "no factor".into(),
            1 => "1 factor".into(),
            _ => format!("{factors} factors"),
        };
        let (task, log_prefix) = (&self.desk.office.status.name, self.desk.office.status.log_prefix());
        info!(
            event = "result",
            task,
            exponent = assignment.exponent,
            factors,
            "{log_prefix}{assignment} is done: {found}"
        );
        self.desk.office.note(|assignments| {
            assignments.results += 1;
            assignments.factors += factors as u64;
        });
    }

    fn survey(&mut self) -> Result<()> {
        let log_prefix = self.desk.office.status.log_prefix();
        let survey = self.orders.survey(&log_prefix, self.dossier.is_none() && self.ended.len() < MAX_STUCK)?;
        self.next_survey = Instant::now() + SURVEY_EVERY;
        *self.desk.office.other_problem.lock() = survey.problem;
        let is_withdrawn = |dossier: &mut Dossier| !survey.assignments.contains(&dossier.search.assignment);
        if let Some(dossier) = survey.taken_up {
            let assignment = dossier.search.assignment;
            match dossier.search.credit() {
                (0.0, whole) => {
                    let ghz_days = whole / 86_400.0;
                    let decimals = (3.0 - ghz_days.log10().floor()).clamp(0.0, 9.0) as usize;
                    info!("{log_prefix}starting {assignment}, worth {ghz_days:.decimals$} GHz-days");
                }
                (done, whole) => info!("{log_prefix}resuming {assignment} at {:.1}%", 100.0 * done / whole),
            }
            self.dossier = Some(dossier);
        } else if let Some(withdrawn) = self.dossier.take_if(is_withdrawn) {
            self.end(withdrawn);
            return self.survey();
        }
        let ours = Vec::from_iter(self.dossier.iter().chain(&self.ended).map(|dossier| dossier.search.assignment));
        let queued = survey.assignments.iter().filter(|assignment| !ours.contains(assignment)).count();
        self.desk.office.note(|assignments| assignments.queued = queued as u64);

        let was_out_of_work = mem::replace(&mut self.is_out_of_work, ours.is_empty() && !survey.expects_more);
        if self.is_out_of_work && !was_out_of_work {
            self.orders.remark_on_idleness(&log_prefix, queued);
        }
        Ok(())
    }
}
