//! The clerk of probable-prime tests finds an assignment for each device that waits, and hands in the results.

use super::Assignment;
use super::active;
use super::active::Dossier;
use super::orders::Orders;
use super::orders::Survey;
use super::shared::Desk;
use super::shared::Occupation;
use super::shared::Seat;
use crate::mersenne::queue::Claim;
use crate::mersenne::queue::Clerk;
use crate::mersenne::queue::Deferred;
use crate::mersenne::queue::MAX_STUCK;
use crate::mersenne::queue::SURVEY_EVERY;
use crate::rig::POLL_INTERVAL;
use crate::status::DeviceState;
use anyhow::Context;
use anyhow::Result;
use std::mem;
use std::sync::Arc;
use std::thread;
use std::time::Duration;
use std::time::Instant;
use tracing::info;
use tracing::warn;

/// So many free assignments are shown to the devices, of which some may be too large for one.
const MAX_ON_SHOW: usize = 32;
/// For the devices to reach a check and save it.
pub const SAVING_TIMEOUT: Duration = Duration::from_secs(4);

pub struct PrpClerk {
    desk: Arc<Desk>,
    orders: Box<dyn Orders>,
    /// Finished assignments whose results are not in yet.
    in_hand: Vec<Dossier>,
    deferred: Deferred<Assignment>,
    /// Deferred assignments whose latest work is only in memory.
    unsaved: Vec<Dossier>,
    work_file_problem: Option<String>,
    has_counted_primes: bool,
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
            self.save_stuck_work();
            self.count_primes();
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
        let office = &self.desk.office;
        *office.status.progress.lock() = reports.first().map(|&(progress, ..)| progress);
        *office.other_problem.lock() = reports
            .iter()
            .find_map(|(.., problem)| problem.clone())
            .or_else(|| self.deferred.reason())
            .or(self.work_file_problem.clone());
        let current =
            reports.into_iter().map(|(_, words, _)| words).reduce(|first, next| format!("{first} and {next}"));
        office.note(|assignments| assignments.current = current);
    }

    fn has_work(&self) -> bool {
        !self.desk.free.lock().is_empty() || self.desk.seats().iter().any(|seat| seat.assignment().is_some())
    }

    fn verdict(&self) -> Option<Result<()>> {
        self.is_out_of_work.then(|| self.orders.verdict(self.deferred.reason().is_some()))
    }

    /// The devices save their own work. One that is building its kernels has none to save.
    fn leave(&mut self) -> Result<()> {
        self.desk.free.lock().clear();
        let is_busy = |seat: &Arc<Seat>| {
            seat.with_report(|report| report.is_closing = true).is_some()
                && !matches!(seat.device.state(), DeviceState::Starting | DeviceState::Hung)
        };
        let until = Instant::now() + SAVING_TIMEOUT;
        while self.desk.seats().iter().filter(|seat| is_busy(seat)).count() > 0 && Instant::now() < until {
            thread::sleep(POLL_INTERVAL);
        }
        self.desk.finished.lock().clear();
        self.save_stuck_work();
        let save = |dossier: Dossier| {
            dossier.save().with_context(|| format!("the latest work on {} is lost", dossier.assignment))
        };
        self.unsaved.drain(..).map(save).fold(self.desk.unsaved.lock().take().map_or(Ok(()), Err), Result::and)
    }
}

impl PrpClerk {
    pub fn new(desk: Arc<Desk>, orders: Box<dyn Orders>) -> Self {
        Self {
            desk,
            orders,
            in_hand: Vec::new(),
            deferred: Deferred::new(),
            unsaved: Vec::new(),
            work_file_problem: None,
            has_counted_primes: false,
            next_survey: Instant::now(),
            is_out_of_work: false,
        }
    }

    /// One result that cannot be handed in holds up no other.
    fn deliver(&mut self) -> Result<()> {
        let mut outcome = Ok(());
        let finished = mem::take(&mut *self.desk.finished.lock());
        for mut dossier in mem::take(&mut self.in_hand).into_iter().chain(finished) {
            outcome = outcome.and(self.hand_in(&mut dossier).inspect_err(|_| self.in_hand.push(dossier)));
        }
        outcome
    }

    fn hand_in(&mut self, dossier: &mut Dossier) -> Result<()> {
        self.orders.deliver(dossier)?;
        let kept = dossier.close()?;
        let (status, assignment, errors) = (&self.desk.office.status, dossier.assignment, dossier.record.errors);
        let (task, log_prefix, exponent) = (&status.name, status.log_prefix(), assignment.exponent);
        let proof =
            dossier.record.outcome.as_ref().and_then(|outcome| Some(dossier.proof_path(outcome.proof.as_ref()?.power)));
        let proof = proof.map_or(String::new(), |path| format!("; its proof is {}", path.display()));
        let finding = match &kept {
            Some(_) => ": it is a probable prime",
            None if assignment.squarings.is_none() => ": it is not prime",
            None => "",
        };
        info!(event = "result", task, exponent, errors, "{log_prefix}{assignment} is done{finding}{proof}");
        if let Some(kept) = &kept {
            warn!("{log_prefix}{assignment} IS A PROBABLE PRIME, and its files are kept in {}", kept.display());
        }
        self.desk.office.note(|assignments| assignments.results += 1);
        self.next_survey = Instant::now();
        Ok(())
    }

    /// They are counted by their folders, so that a restart hides none.
    fn count_primes(&mut self) {
        let kept = active::probable_primes_in(self.orders.home());
        if !mem::replace(&mut self.has_counted_primes, true) {
            for folder in &kept {
                warn!(
                    "{}{} holds the files of a PROBABLE PRIME",
                    self.desk.office.status.log_prefix(),
                    folder.display()
                );
            }
        }
        let count = kept.len() + self.in_hand.iter().filter(|dossier| dossier.is_probable_prime()).count();
        self.desk.office.note(|assignments| assignments.probable_primes = Some(count as u64));
    }

    /// Defers what the devices have given up, and keeps it in memory until it can be saved.
    fn save_stuck_work(&mut self) {
        for (dossier, problem) in self.desk.stuck.lock().drain(..) {
            self.deferred.add(&self.desk.office.status.log_prefix(), dossier.assignment, &problem);
            self.unsaved.push(dossier);
        }
        self.unsaved.retain(|dossier| dossier.save().is_err());
    }

    fn survey(&mut self) -> Result<()> {
        // A device gives up its claim, or hands in its dossier, before it gives up its seat. In this order, no
        // assignment is overlooked.
        let seats = self.desk.seats();
        let mut ours = Vec::from_iter(seats.iter().filter_map(|seat| seat.assignment()));
        let survey = self.orders.survey()?;
        self.work_file_problem.clone_from(&survey.problem);
        let is_listed = |assignment: &Assignment| survey.assignments.contains(assignment);
        self.deferred.retain(|assignment| is_listed(assignment) || survey.finished.contains(assignment));
        for seat in &seats {
            seat.with_report(|report| report.is_withdrawn = !is_listed(&report.assignment));
        }
        let free = self.deal(&survey, &seats, &mut ours)?;
        let queued = survey.assignments.iter().filter(|assignment| !ours.contains(assignment)).count();
        let has_files_to_write =
            !self.in_hand.is_empty() || !self.desk.finished.lock().is_empty() || !self.desk.stuck.lock().is_empty();
        self.take_note(queued, ours.is_empty() && free.is_empty() && !has_files_to_write && !survey.expects_more);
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
            if free.len() == MAX_ON_SHOW || self.in_hand.len() >= MAX_STUCK {
                break;
            } else if !self.deferred.may_try(&assignment) || free.contains(&assignment) {
                continue;
            }
            let Some(claim) = active::claim(self.orders.home(), assignment)? else { continue };
            let taker = seats.iter().find(|seat| seat.would_take(assignment));
            // One that was deferred is tried here, and not by calling a device away from another task.
            if taker.is_none() && !self.deferred.contains(&assignment) && !survey.finished.contains(&assignment) {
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
            self.orders.remark_on_idleness(&self.desk.office.status.log_prefix(), queued);
        }
        self.is_out_of_work = is_out_of_work;
    }

    /// One whose files cannot be used is deferred, so that the lines after it get their turn.
    fn open(&mut self, assignment: Assignment, claim: Claim) -> Option<Dossier> {
        let opened = Dossier::open(self.orders.home(), assignment, claim, self.orders.proof_power());
        let opened = opened.and_then(|dossier| dossier.check_writable().map(|()| dossier));
        match &opened {
            Ok(_) => self.deferred.retain(|other| *other != assignment),
            Err(problem) => self.deferred.add(&self.desk.office.status.log_prefix(), assignment, problem),
        }
        opened.ok()
    }
}
