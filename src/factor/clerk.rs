//! A task's thread for files, so that no device ever waits for a disk or a lock.
//!
//! It takes up one assignment at a time, saves it now and then, and hands in its result. No step waits for a lock,
//! and every step can be tried again, so a full disk or a busy file only delays things.

use super::{desk::Desk, dossier::Dossier, orders::Orders};
use crate::gimps::Busy;
use anyhow::Result;
use std::{
    sync::{Arc, atomic::Ordering::Relaxed},
    time::{Duration, Instant},
};
use tracing::{error, info, warn};

const TICK: Duration = Duration::from_millis(100);
const SURVEY_EVERY: Duration = Duration::from_secs(2);
const RETRY_EVERY: Duration = Duration::from_secs(2);
/// Other programs hold a lock for a moment all the time.
const LOCK_PATIENCE: Duration = Duration::from_secs(3);

#[derive(Clone, Copy, PartialEq)]
pub enum Tenure {
    /// It waits for more work, and tries again after a failure.
    Service,
    /// It ends when there is no more work, or at a failure.
    Command,
}

pub struct Clerk {
    desk: Arc<Desk>,
    orders: Box<dyn Orders>,
    tenure: Tenure,
    dossier: Option<Dossier>,
    next_survey: Instant,
    is_out_of_work: bool,
    last_success: Instant,
}

impl Clerk {
    pub fn new(desk: Arc<Desk>, orders: Box<dyn Orders>, tenure: Tenure) -> Self {
        let now = Instant::now();
        Self { desk, orders, tenure, dossier: None, next_survey: now, is_out_of_work: false, last_success: now }
    }

    pub fn run(mut self) -> Result<()> {
        let worked = self.work();
        self.desk.present(None);
        let Some(dossier) = &mut self.dossier else { return worked };
        let saved = dossier.put_aside().inspect(|()| {
            let (heading, (done, whole)) = (self.desk.status.heading(), dossier.search.credit());
            info!("{heading}{} is saved at {:.1}%", dossier.search.assignment, 100.0 * done / whole);
        });
        worked.and(saved)
    }

    fn work(&mut self) -> Result<()> {
        while !self.desk.is_closing.load(Relaxed) {
            let stepped = self.step();
            let unfinished =
                self.dossier.as_ref().map(|dossier| &dossier.search).filter(|search| !search.is_complete());
            self.desk.present(unfinished);
            let mut wait = TICK;
            match stepped {
                Ok(()) if self.is_out_of_work && self.tenure == Tenure::Command => return self.orders.verdict(),
                Ok(()) => self.report(None),
                Err(problem) if !problem.is::<Busy>() && self.tenure == Tenure::Command => return Err(problem),
                Err(problem) if !problem.is::<Busy>() => {
                    self.report(Some(problem));
                    wait = RETRY_EVERY;
                }
                Err(busy) if self.last_success.elapsed() > LOCK_PATIENCE => self.report(Some(busy)),
                Err(_) => {}
            }
            self.desk.wait_for_news(wait);
        }
        Ok(())
    }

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
        self.last_success = Instant::now();
        Ok(())
    }

    fn conclude(&mut self) {
        let Some(Dossier { search, saved, .. }) = self.dossier.take() else { return };
        let factors = saved.findings.factors.len();
        let found = match factors {
            0 => "no factor".into(),
            1 => "1 factor".into(),
            _ => format!("{factors} factors"),
        };
        let (task, assignment, heading) = (&self.desk.status.name, search.assignment, self.desk.status.heading());
        info!(
            event = "result",
            task,
            exponent = assignment.exponent,
            factors,
            "{heading}{assignment} is done: {found}"
        );
        self.desk.note(|assignments| {
            assignments.results += 1;
            assignments.factors += factors as u64;
        });
        self.next_survey = Instant::now();
    }

    fn survey(&mut self) -> Result<()> {
        let survey = self.orders.survey(self.dossier.is_none())?;
        let heading = self.desk.status.heading();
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
                    warn!("{heading}its factor {factor} is in no result yet; put the line back to finish it");
                }
                self.dossier = None;
                return self.survey();
            }
        }
        let current = self.dossier.as_ref().map(|dossier| dossier.search.assignment);
        let queued = survey.assignments.iter().filter(|&&assignment| Some(assignment) != current).count();
        self.desk.note(|assignments| assignments.queued = queued as u64);

        let was_out_of_work = self.is_out_of_work;
        self.is_out_of_work = current.is_none() && !survey.expects_more;
        if self.is_out_of_work && !was_out_of_work {
            self.orders.remark_on_idleness(&heading, queued);
        }
        Ok(())
    }

    /// Logs each problem once, and shows it in the status for as long as it lasts.
    fn report(&self, problem: Option<anyhow::Error>) {
        let (heading, words) = (self.desk.status.heading(), problem.as_ref().map(|problem| format!("{problem:#}")));
        self.desk.note(|assignments| {
            match (&problem, &words) {
                _ if assignments.problem == words => {}
                (Some(problem), Some(words)) if problem.is::<Busy>() => warn!("{heading}{words}"),
                (_, Some(words)) => error!("{heading}{words}; trying again every {} s", RETRY_EVERY.as_secs()),
                (_, None) => info!("{heading}the files can be used again"),
            }
            assignments.problem = words;
        });
    }
}
