//! The clerk of trial factoring takes up one assignment at a time, saves it now and then, and hands in its result.

use super::{desk::Desk, dossier::Dossier, orders::Orders};
use crate::gimps::{Clerk, SURVEY_EVERY};
use anyhow::Result;
use std::{sync::Arc, time::Instant};
use tracing::{info, warn};

pub struct FactorClerk {
    desk: Arc<Desk>,
    orders: Box<dyn Orders>,
    dossier: Option<Dossier>,
    next_survey: Instant,
    is_out_of_work: bool,
}

impl Clerk for FactorClerk {
    fn step(&mut self) -> Result<()> {
        if let Some(dossier) = &mut self.dossier {
            dossier.save_if_due()?;
            if dossier.search.is_complete() {
                self.orders.deliver(dossier)?;
                self.conclude();
            }
        }
        if Instant::now() >= self.next_survey {
            self.survey()?;
            self.next_survey = Instant::now() + SURVEY_EVERY;
        }
        Ok(())
    }

    fn present(&mut self) {
        self.desk.present(self.dossier.as_ref().map(|dossier| &dossier.search).filter(|search| !search.is_complete()));
    }

    fn verdict(&self) -> Option<Result<()>> {
        self.is_out_of_work.then(|| self.orders.verdict())
    }

    fn leave(&mut self) -> Result<()> {
        self.desk.present(None);
        let Some(mut dossier) = self.dossier.take() else { return Ok(()) };
        dossier.put_aside()?;
        let (heading, (done, whole)) = (self.desk.office.status.heading(), dossier.search.credit());
        info!("{heading}{} is saved at {:.1}%", dossier.search.assignment, 100.0 * done / whole);
        Ok(())
    }
}

impl FactorClerk {
    pub fn new(desk: Arc<Desk>, orders: Box<dyn Orders>) -> Self {
        Self { desk, orders, dossier: None, next_survey: Instant::now(), is_out_of_work: false }
    }

    fn conclude(&mut self) {
        let Some(Dossier { search, saved, .. }) = self.dossier.take() else { return };
        let factors = saved.findings.factors.len();
        let found = match factors {
            0 => "no factor".into(),
            1 => "1 factor".into(),
            _ => format!("{factors} factors"),
        };
        let (task, assignment, heading) =
            (&self.desk.office.status.name, search.assignment, self.desk.office.status.heading());
        info!(
            event = "result",
            task,
            exponent = assignment.exponent,
            factors,
            "{heading}{assignment} is done: {found}"
        );
        self.desk.office.note(|assignments| {
            assignments.results += 1;
            assignments.factors += factors as u64;
        });
        self.next_survey = Instant::now();
    }

    fn survey(&mut self) -> Result<()> {
        let survey = self.orders.survey(self.dossier.is_none())?;
        let heading = self.desk.office.status.heading();
        if let Some(dossier) = survey.taken_up {
            let assignment = dossier.search.assignment;
            match dossier.search.credit() {
                (0.0, whole) => {
                    let ghz_days = whole / 86_400.0;
                    let decimals = (3.0 - ghz_days.log10().floor()).clamp(0.0, 9.0) as usize;
                    info!("{heading}starting {assignment}, worth {ghz_days:.decimals$} GHz-days");
                }
                (done, whole) => info!("{heading}resuming {assignment} at {:.1}%", 100.0 * done / whole),
            }
            self.dossier = Some(dossier);
        } else if let Some(dossier) = &mut self.dossier
            // A closed one is left from a try whose checkpoint could not be written.
            && (dossier.search.is_closed() || !survey.assignments.contains(&dossier.search.assignment))
        {
            dossier.put_aside()?;
            // A search that has ended meanwhile still gets its result.
            if !dossier.search.is_complete() {
                let assignment = dossier.search.assignment;
                info!("{heading}{assignment} is put aside with its checkpoint, because its line was removed");
                for factor in &dossier.saved.findings.factors {
                    warn!(
                        "{heading}its factor {factor} has not been written to any result yet; put the line back to finish it"
                    );
                }
                self.dossier = None;
                return self.survey();
            }
        }
        let current = self.dossier.as_ref().map(|dossier| dossier.search.assignment);
        let queued = survey.assignments.iter().filter(|&&assignment| Some(assignment) != current).count();
        self.desk.office.note(|assignments| assignments.queued = queued as u64);

        let was_out_of_work = self.is_out_of_work;
        self.is_out_of_work = current.is_none() && !survey.expects_more;
        if self.is_out_of_work && !was_out_of_work {
            self.orders.remark_on_idleness(&heading, queued);
        }
        Ok(())
    }
}
