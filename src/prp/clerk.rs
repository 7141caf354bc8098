//! The clerk of probable-prime tests finds an assignment for each device that waits, and hands in the results.

use super::{
    Assignment,
    desk::{Desk, Occupation, Seat},
    dossier,
    dossier::Dossier,
    orders::{Orders, Survey},
};
use crate::{
    gimps::{Claim, Clerk, SURVEY_EVERY},
    rig::NAP,
    status::DeviceState,
};
use anyhow::Result;
use std::{
    sync::Arc,
    thread,
    time::{Duration, Instant},
};
use tracing::{error, info, warn};

/// So many free assignments are shown to the devices, of which some may be too large for one.
const MOST_ON_SHOW: usize = 32;
/// An assignment whose files cannot be used is tried again after this time, as a missing file may have come.
const BAR_LASTS: Duration = Duration::from_secs(30);
/// For the devices to reach a check and save it.
pub const SAVING_PATIENCE: Duration = Duration::from_secs(4);

struct Bar {
    assignment: Assignment,
    reason: String,
    since: Instant,
}

pub struct PrpClerk {
    desk: Arc<Desk>,
    orders: Box<dyn Orders>,
    /// Finished assignments whose results are not in yet.
    in_hand: Vec<Dossier>,
    bars: Vec<Bar>,
    next_survey: Instant,
    is_out_of_work: bool,
}

impl Clerk for PrpClerk {
    fn step(&mut self) -> Result<()> {
        // A result that cannot be handed in must not keep the devices from other work.
        let delivered = self.deliver();
        let is_asked =
            self.desk.seats().iter().any(|seat| matches!(*seat.occupation.lock(), Occupation::Waiting(false)));
        if is_asked || Instant::now() >= self.next_survey {
            let is_overdue = self.next_survey.elapsed() > SURVEY_EVERY;
            // While no work can be handed out, the devices may as well turn to their other tasks.
            self.survey().inspect_err(|_| self.desk.free.lock().retain(|_| !is_overdue))?;
            self.next_survey = Instant::now() + SURVEY_EVERY;
        }
        delivered
    }

    /// The task's progress is that of the assignment that is furthest on.
    fn present(&mut self) {
        let mut reports = Vec::from_iter(self.desk.seats().iter().filter_map(|seat| {
            let is_working = seat.device.state() == DeviceState::Working;
            seat.with_report(|report| (report.progress(is_working), report.to_string(), report.problem.clone()))
        }));
        reports.sort_by(|(first, ..), (second, ..)| second.done.total_cmp(&first.done));
        let (office, barred) = (&self.desk.office, || self.bars.first().map(|bar| bar.reason.clone()));
        *office.status.progress.lock() = reports.first().map(|&(progress, ..)| progress);
        *office.other_problem.lock() = reports.iter().find_map(|(.., problem)| problem.clone()).or_else(barred);
        let current =
            reports.into_iter().map(|(_, words, _)| words).reduce(|first, next| format!("{first} and {next}"));
        office.note(|assignments| assignments.current = current);
    }

    fn verdict(&self) -> Option<Result<()>> {
        self.is_out_of_work.then(|| self.orders.verdict(!self.bars.is_empty()))
    }

    /// The devices save their own work. One that is building its kernels has none to save.
    fn leave(&mut self) -> Result<()> {
        self.desk.free.lock().clear();
        let is_busy = |seat: &Arc<Seat>| {
            seat.with_report(|report| report.is_closing = true).is_some()
                && !matches!(seat.device.state(), DeviceState::Starting | DeviceState::Hung)
        };
        let until = Instant::now() + SAVING_PATIENCE;
        while self.desk.seats().iter().filter(|seat| is_busy(seat)).count() > 0 && Instant::now() < until {
            thread::sleep(NAP);
        }
        self.desk.finished.lock().clear();
        self.desk.unsaved.lock().take().map_or(Ok(()), Err)
    }
}

impl PrpClerk {
    pub fn new(desk: Arc<Desk>, orders: Box<dyn Orders>) -> Self {
        Self { desk, orders, in_hand: Vec::new(), bars: Vec::new(), next_survey: Instant::now(), is_out_of_work: false }
    }

    fn deliver(&mut self) -> Result<()> {
        self.in_hand.append(&mut self.desk.finished.lock());
        while let Some(dossier) = self.in_hand.first_mut() {
            self.orders.deliver(dossier)?;
            let kept = dossier.close()?;
            let dossier = self.in_hand.remove(0);
            let (status, assignment, errors) = (&self.desk.office.status, dossier.assignment, dossier.record.errors);
            let (task, heading, exponent) = (&status.name, status.heading(), assignment.exponent);
            let proof = dossier
                .record
                .outcome
                .as_ref()
                .and_then(|outcome| Some(dossier.proof_path(outcome.proof.as_ref()?.power)));
            let proof = proof.map_or(String::new(), |path| format!("; its proof is {}", path.display()));
            let finding = match &kept {
                Some(_) => ": it is a probable prime",
                None if assignment.squarings.is_none() => ": it is not prime",
                None => "",
            };
            info!(event = "result", task, exponent, errors, "{heading}{assignment} is done{finding}{proof}");
            if let Some(kept) = &kept {
                warn!("{heading}{assignment} IS A PROBABLE PRIME, and its files are kept in {}", kept.display());
            }
            self.desk.office.note(|assignments| {
                assignments.results += 1;
                *assignments.probable_primes.get_or_insert(0) += u64::from(kept.is_some());
            });
            self.next_survey = Instant::now();
        }
        Ok(())
    }

    fn survey(&mut self) -> Result<()> {
        // A device gives up its claim, or hands in its dossier, before it gives up its seat. In this order, no
        // assignment is overlooked.
        let seats = self.desk.seats();
        let mut ours = Vec::from_iter(seats.iter().filter_map(|seat| seat.assignment()));
        let survey = self.orders.survey()?;
        let is_listed = |assignment: &Assignment| survey.assignments.contains(assignment);
        self.bars.retain(|bar| is_listed(&bar.assignment) || survey.finished.contains(&bar.assignment));
        for seat in &seats {
            seat.with_report(|report| report.is_withdrawn = !is_listed(&report.assignment));
        }
        let free = self.deal(&survey, &seats, &mut ours)?;
        let queued = survey.assignments.iter().filter(|assignment| !ours.contains(assignment)).count();
        let has_results = !self.in_hand.is_empty() || !self.desk.finished.lock().is_empty();
        self.take_note(queued, ours.is_empty() && free.is_empty() && !has_results && !survey.expects_more);
        *self.desk.free.lock() = free;
        for seat in &seats {
            if let Occupation::Waiting(is_answered) = &mut *seat.occupation.lock() {
                *is_answered = true;
            }
        }
        Ok(())
    }

    /// Gives each device that waits an assignment, and takes up those that are finished. Returns some that are left.
    fn deal(&mut self, survey: &Survey, seats: &[Arc<Seat>], ours: &mut Vec<Assignment>) -> Result<Vec<Assignment>> {
        let mut free = Vec::new();
        for &assignment in survey.finished.iter().chain(&survey.assignments) {
            let barred_for = self.bars.iter().find(|bar| bar.assignment == assignment).map(|bar| bar.since.elapsed());
            if free.len() == MOST_ON_SHOW {
                break;
            } else if barred_for.is_some_and(|time| time < BAR_LASTS) || free.contains(&assignment) {
                continue;
            }
            let Some(claim) = dossier::claim(self.orders.home(), assignment)? else { continue };
            let taker = seats.iter().find(|seat| seat.would_take(assignment));
            // One that was barred is tried here, and not by calling a device away from another task.
            if taker.is_none() && barred_for.is_none() && !survey.finished.contains(&assignment) {
                free.push(assignment);
                continue;
            }
            match (self.open(assignment, claim), taker) {
                (Some(dossier), _) if dossier.record.outcome.is_some() => self.in_hand.push(dossier),
                (Some(_), _) if !survey.assignments.contains(&assignment) => {}
                (Some(dossier), Some(seat)) => {
                    *seat.occupation.lock() = Occupation::Offered(Box::new(dossier));
                    ours.push(assignment);
                }
                (Some(_), None) => free.push(assignment),
                (None, _) => {}
            }
        }
        Ok(free)
    }

    fn take_note(&mut self, queued: usize, is_out_of_work: bool) {
        self.desk.office.note(|assignments| assignments.queued = queued as u64);
        if is_out_of_work && !self.is_out_of_work {
            self.orders.remark_on_idleness(&self.desk.office.status.heading(), queued);
        }
        self.is_out_of_work = is_out_of_work;
    }

    /// One whose files cannot be used is barred, so that the lines after it get their turn.
    fn open(&mut self, assignment: Assignment, claim: Claim) -> Option<Dossier> {
        let earlier = self.bars.extract_if(.., |bar| bar.assignment == assignment).next();
        let opened = Dossier::open(self.orders.home(), assignment, claim, self.orders.proof_power());
        let opened = opened.and_then(|dossier| dossier.create_folders().map(|()| dossier));
        let bar = |problem: &anyhow::Error| {
            let reason = format!("{assignment} is passed over for now: {problem:#}");
            if earlier.is_none_or(|bar| bar.reason != reason) {
                error!("{}{reason}", self.desk.office.status.heading());
            }
            self.bars.push(Bar { assignment, reason, since: Instant::now() });
        };
        opened.inspect_err(bar).ok()
    }
}
