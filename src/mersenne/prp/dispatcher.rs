//! The clerk of probable-prime tests finds an assignment for each device that waits, and hands in the results.

use super::{
    Assignment, active,
    active::ActiveAssignment,
    orders::{Orders, Scan},
    shared::{PrpShared, SlotState, WorkerSlot},
};
use crate::{
    mersenne::queue::{AssignmentLock, Coordinator, Deferred, MAX_STUCK, SCAN_EVERY},
    rig::POLL_INTERVAL,
    status::DeviceState,
};
use anyhow::{Context, Result};
use std::{
    mem,
    sync::Arc,
    thread,
    time::{Duration, Instant},
};
use tracing::{info, warn};

/// So many free assignments are shown to the devices, of which some may be too large for one.
const MAX_OFFERED: usize = 32;
/// For the devices to reach a check and save it.
pub const SAVING_TIMEOUT: Duration = Duration::from_secs(4);

pub struct PrpDispatcher {
    shared: Arc<PrpShared>,
    orders: Box<dyn Orders>,
    /// Finished assignments whose results are not in yet.
    in_hand: Vec<ActiveAssignment>,
    deferred: Deferred<Assignment>,
    /// Deferred assignments whose latest work is only in memory.
    unsaved: Vec<ActiveAssignment>,
    work_file_problem: Option<String>,
    has_counted_primes: bool,
    next_scan: Instant,
    is_out_of_work: bool,
}

impl Coordinator for PrpDispatcher {
    fn step(&mut self) -> Result<()> {
        // A result that cannot be handed in must not keep the devices from other work.
        let delivered = self.deliver();
        let is_asked = self.shared.slots().iter().any(|slot| matches!(*slot.state.lock(), SlotState::Waiting(false)));
        if is_asked || Instant::now() >= self.next_scan {
            self.save_stuck_work();
            self.count_primes();
            let is_overdue = self.next_scan.elapsed() > SCAN_EVERY;
            // While no work can be handed out, the devices may as well turn to their other tasks.
            self.scan().inspect_err(|_| self.shared.free.lock().retain(|_| !is_overdue))?;
            self.next_scan = Instant::now() + SCAN_EVERY;
        }
        delivered
    }

    /// The task's progress is that of the assignment that is furthest on.
    fn present(&mut self) {
        let mut reports = Vec::from_iter(self.shared.slots().iter().filter_map(|slot| {
            let is_working = slot.device.state() == DeviceState::Working;
            slot.with_progress(|report| (report.progress(is_working), report.to_string(), report.problem.clone()))
        }));
        reports.sort_by(|(first, ..), (second, ..)| second.done.total_cmp(&first.done));
        let task = &self.shared.task;
        *task.status.progress.lock() = reports.first().map(|&(progress, ..)| progress);
        *task.other_problem.lock() = reports
            .iter()
            .find_map(|(.., problem)| problem.clone())
            .or_else(|| self.deferred.reason())
            .or(self.work_file_problem.clone());
        let current =
            reports.into_iter().map(|(_, words, _)| words).reduce(|first, next| format!("{first} and {next}"));
        task.note(|assignments| assignments.current = current);
    }

    fn has_work(&self) -> bool {
        !self.shared.free.lock().is_empty() || self.shared.slots().iter().any(|slot| slot.assignment().is_some())
    }

    fn verdict(&self) -> Option<Result<()>> {
        self.is_out_of_work.then(|| self.orders.verdict(self.deferred.reason().is_some()))
    }

    /// The devices save their own work. One that is building its kernels has none to save.
    fn leave(&mut self) -> Result<()> {
        self.shared.free.lock().clear();
        let is_busy = |slot: &Arc<WorkerSlot>| {
            slot.with_progress(|report| report.is_closing = true).is_some()
                && !matches!(slot.device.state(), DeviceState::Starting | DeviceState::Hung)
        };
        let until = Instant::now() + SAVING_TIMEOUT;
        while self.shared.slots().iter().filter(|slot| is_busy(slot)).count() > 0 && Instant::now() < until {
            thread::sleep(POLL_INTERVAL);
        }
        self.shared.finished.lock().clear();
        self.save_stuck_work();
        let save = |active: ActiveAssignment| {
            active.save().with_context(|| format!("the latest work on {} is lost", active.assignment))
        };
        self.unsaved.drain(..).map(save).fold(self.shared.unsaved.lock().take().map_or(Ok(()), Err), Result::and)
    }
}

impl PrpDispatcher {
    pub fn new(shared: Arc<PrpShared>, orders: Box<dyn Orders>) -> Self {
        Self {
            shared,
            orders,
            in_hand: Vec::new(),
            deferred: Deferred::new(),
            unsaved: Vec::new(),
            work_file_problem: None,
            has_counted_primes: false,
            next_scan: Instant::now(),
            is_out_of_work: false,
        }
    }

    /// One result that cannot be handed in holds up no other.
    fn deliver(&mut self) -> Result<()> {
        let mut outcome = Ok(());
        let finished = mem::take(&mut *self.shared.finished.lock());
        for mut active in mem::take(&mut self.in_hand).into_iter().chain(finished) {
            outcome = outcome.and(self.report(&mut active).inspect_err(|_| self.in_hand.push(active)));
        }
        outcome
    }

    fn report(&mut self, active: &mut ActiveAssignment) -> Result<()> {
        self.orders.deliver(active)?;
        let kept = active.close()?;
        let (status, assignment, errors) = (&self.shared.task.status, active.assignment, active.record.errors);
        let (task, log_prefix, exponent) = (&status.name, status.log_prefix(), assignment.exponent);
        let proof =
            active.record.outcome.as_ref().and_then(|outcome| Some(active.proof_path(outcome.proof.as_ref()?.power)));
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
        self.shared.task.note(|assignments| assignments.results += 1);
        self.next_scan = Instant::now();
        Ok(())
    }

    /// They are counted by their folders, so that a restart hides none.
    fn count_primes(&mut self) {
        let kept = active::probable_primes_in(self.orders.home());
        if !mem::replace(&mut self.has_counted_primes, true) {
            for folder in &kept {
                warn!(
                    "{}{} holds the files of a PROBABLE PRIME",
                    self.shared.task.status.log_prefix(),
                    folder.display()
                );
            }
        }
        let count = kept.len() + self.in_hand.iter().filter(|active| active.is_probable_prime()).count();
        self.shared.task.note(|assignments| assignments.probable_primes = Some(count as u64));
    }

    /// Defers what the devices have given up, and keeps it in memory until it can be saved.
    fn save_stuck_work(&mut self) {
        for (active, problem) in self.shared.stuck.lock().drain(..) {
            self.deferred.add(&self.shared.task.status.log_prefix(), active.assignment, &problem);
            self.unsaved.push(active);
        }
        self.unsaved.retain(|active| active.save().is_err());
    }

    fn scan(&mut self) -> Result<()> {
        // A device gives up its claim, or hands in its dossier, before it gives up its seat. In this order, no
        // assignment is overlooked.
        let slots = self.shared.slots();
        let mut ours = Vec::from_iter(slots.iter().filter_map(|slot| slot.assignment()));
        let scan = self.orders.scan()?;
        self.work_file_problem.clone_from(&scan.problem);
        let is_listed = |assignment: &Assignment| scan.assignments.contains(assignment);
        self.deferred.retain(|assignment| is_listed(assignment) || scan.finished.contains(assignment));
        for slot in &slots {
            slot.with_progress(|report| report.is_withdrawn = !is_listed(&report.assignment));
        }
        let free = self.deal(&scan, &slots, &mut ours)?;
        let queued = scan.assignments.iter().filter(|assignment| !ours.contains(assignment)).count();
        let has_files_to_write =
            !self.in_hand.is_empty() || !self.shared.finished.lock().is_empty() || !self.shared.stuck.lock().is_empty();
        self.take_note(queued, ours.is_empty() && free.is_empty() && !has_files_to_write && !scan.expects_more);
        *self.shared.free.lock() = free;
        for slot in &slots {
            if let SlotState::Waiting(is_answered) = &mut *slot.state.lock() {
                *is_answered = true;
            }
        }
        Ok(())
    }

    /// Gives each device that waits an assignment, and takes up those that are finished. Returns some that are left.
    fn deal(&mut self, scan: &Scan, slots: &[Arc<WorkerSlot>], ours: &mut Vec<Assignment>) -> Result<Vec<Assignment>> {
        let mut free = Vec::new();
        for &assignment in scan.finished.iter().chain(&scan.assignments) {
            if free.len() == MAX_OFFERED || self.in_hand.len() >= MAX_STUCK {
                break;
            } else if !self.deferred.may_try(&assignment) || free.contains(&assignment) {
                continue;
            }
            let Some(lock) = active::lock(self.orders.home(), assignment)? else { continue };
            let taker = slots.iter().find(|slot| slot.would_take(assignment));
            // One that was deferred is tried here, and not by calling a device away from another task.
            if taker.is_none() && !self.deferred.contains(&assignment) && !scan.finished.contains(&assignment) {
                free.push(assignment);
                continue;
            }
            match (self.open(assignment, lock), taker) {
                (Some(active), _) if active.record.outcome.is_some() => self.in_hand.push(active),
                (Some(_), _) if !scan.assignments.contains(&assignment) => {}
                (Some(active), Some(slot)) => {
                    *slot.state.lock() = SlotState::Offered(Box::new(active));
                    ours.push(assignment);
                }
                (Some(_), None) => free.push(assignment),
                (None, _) => {}
            }
        }
        Ok(free)
    }

    fn take_note(&mut self, queued: usize, is_out_of_work: bool) {
        self.shared.task.note(|assignments| assignments.queued = queued as u64);
        if is_out_of_work && !self.is_out_of_work {
            self.orders.log_idle(&self.shared.task.status.log_prefix(), queued);
        }
        self.is_out_of_work = is_out_of_work;
    }

    /// One whose files cannot be used is deferred, so that the lines after it get their turn.
    fn open(&mut self, assignment: Assignment, lock: AssignmentLock) -> Option<ActiveAssignment> {
        let opened = ActiveAssignment::open(self.orders.home(), assignment, lock, self.orders.proof_power());
        let opened = opened.and_then(|active| active.check_writable().map(|()| active));
        match &opened {
            Ok(_) => self.deferred.retain(|other| *other != assignment),
            Err(problem) => self.deferred.add(&self.shared.task.status.log_prefix(), assignment, problem),
        }
        opened.ok()
    }
}
