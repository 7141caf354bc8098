//! Gives each of a task's devices an assignment of its own. The devices save their checkpoints themselves.

use super::{
    active::{self, ActivePrp},
    assignment::Assignment,
    shared::{PrpShared, SlotState, WorkerSlot},
};
use crate::{
    mersenne::queue::{Dispatcher, Running, WorkQueue},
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

/// The devices see this many free assignments, since some may be too large for one of them.
const MAX_OFFERED: usize = 32;
/// How long the devices get to reach a check and save it.
pub const SAVING_TIMEOUT: Duration = Duration::from_secs(4);

type Queue = WorkQueue<ActivePrp>;

pub struct PrpDispatcher {
    shared: Arc<PrpShared>,
    /// Deferred assignments whose latest work is only in memory.
    unsaved: Vec<ActivePrp>,
    has_counted_primes: bool,
}

impl PrpDispatcher {
    pub fn new(shared: Arc<PrpShared>) -> Self {
        Self { shared, unsaved: Vec::new(), has_counted_primes: false }
    }

    /// Probable primes are counted by their folders, so that a restart hides none.
    fn count_primes(&mut self, queue: &Queue) {
        let kept = active::probable_primes_in(queue.folder());
        if !mem::replace(&mut self.has_counted_primes, true) {
            for folder in &kept {
                warn!("{}{} holds the files of a PROBABLE PRIME", queue.task.status.log_prefix(), folder.display());
            }
        }
        let count = kept.len() + queue.unreported().iter().filter(|active| active.is_probable_prime()).count();
        queue.task.note(|assignments| assignments.probable_primes = Some(count as u64));
    }

    /// Defers what the devices have given up, and keeps it in memory until it can be saved.
    fn save_stuck_work(&mut self, queue: &mut Queue) {
        for (active, problem) in self.shared.stuck.lock().drain(..) {
            queue.defer(active.assignment.clone(), &problem);
            self.unsaved.push(active);
        }
        self.unsaved.retain(|active| active.save().is_err());
    }
}

impl Dispatcher<ActivePrp> for PrpDispatcher {
    fn collect(&mut self, queue: &mut Queue) -> Result<()> {
        self.shared.finished.lock().drain(..).for_each(|active| queue.finish(active));
        if self
            .shared
            .slots()
            .iter()
            .any(|slot| matches!(*slot.state.lock(), SlotState::Waiting { has_scanned: false }))
        {
            queue.scan_soon();
        }
        if queue.is_scan_overdue() {
            // While no work can be handed out, the devices may as well turn to their other tasks.
            self.shared.free.lock().clear();
        }
        if queue.is_scan_due() {
            self.save_stuck_work(queue);
            self.count_primes(queue);
        }
        Ok(())
    }

    fn assign(&mut self, queue: &mut Queue, listed: &[Assignment]) -> Result<Vec<Assignment>> {
        // A device unlocks its assignment, or hands it back, before it clears its slot. So looking at the slots
        // first overlooks none.
        let slots = self.shared.slots();
        let in_slots = slots.iter().flat_map(|slot| [slot.interruption(), slot.assignment()]).flatten();
        let (mut held, mut free) = (Vec::from_iter(in_slots), Vec::new());
        held.extend(self.shared.finished.lock().iter().map(|active| active.assignment.clone()));
        held.extend(self.shared.stuck.lock().iter().map(|(active, _)| active.assignment.clone()));
        for slot in &slots {
            slot.with_progress(|progress| progress.is_withdrawn = !listed.contains(&progress.assignment));
        }
        // Certifications are short, and somebody's result waits for each.
        let (certifications, tests): (Vec<_>, Vec<_>) = listed.iter().partition(|work| work.is_certification());
        for assignment in certifications.into_iter().chain(tests) {
            if free.len() == MAX_OFFERED {
                break;
            }
            let Some(lock) = queue.lock(assignment)?.filter(|_| !free.contains(assignment)) else { continue };
            if let Some(slot) = slots.iter().find(|slot| slot.would_take(assignment)) {
                if let Some(active) = queue.open(assignment, lock) {
                    *slot.state.lock() = SlotState::Offered(Box::new(active));
                    held.push(assignment.clone());
                }
            } else if let Some(slot) =
                slots.iter().find(|slot| assignment.is_certification() && slot.would_interrupt_for(assignment))
            {
                if let Some(active) = queue.open(assignment, lock) {
                    info!("{}{assignment} interrupts the test on {}", queue.task.status.log_prefix(), slot.device.id);
                    slot.with_progress(|progress| progress.interruption = Some(Box::new(active)));
                    held.push(assignment.clone());
                }
            // A deferred assignment is tried here, so that no device leaves another task in vain.
            } else if !queue.is_deferred(assignment) || queue.open(assignment, lock).is_some() {
                free.push(assignment.clone());
            }
        }
        *self.shared.free.lock() = free;
        for slot in &slots {
            if let SlotState::Waiting { has_scanned } = &mut *slot.state.lock() {
                *has_scanned = true;
            }
        }
        Ok(held)
    }

    fn publish(&mut self) -> Vec<Running<Assignment>> {
        let running = |slot: &Arc<WorkerSlot>| {
            let is_working = slot.device.state() == DeviceState::Working;
            slot.with_progress(|progress| progress.running_on(&slot.device.id, is_working))
        };
        self.shared.slots().iter().filter_map(running).collect()
    }

    fn has_work(&self) -> bool {
        !self.shared.free.lock().is_empty() || self.shared.slots().iter().any(|slot| slot.assignment().is_some())
    }

    /// A device that is building its kernels has nothing to save.
    fn stop(&mut self, queue: &mut Queue) -> Result<()> {
        self.shared.free.lock().clear();
        let is_busy = |slot: &Arc<WorkerSlot>| {
            slot.with_progress(|progress| progress.is_closing = true).is_some()
                && !matches!(slot.device.state(), DeviceState::Starting | DeviceState::Hung)
        };
        let until = Instant::now() + SAVING_TIMEOUT;
        while self.shared.slots().iter().filter(|slot| is_busy(slot)).count() > 0 && Instant::now() < until {
            thread::sleep(POLL_INTERVAL);
        }
        self.shared.finished.lock().clear();
        self.save_stuck_work(queue);
        let save = |active: ActivePrp| {
            active.save().with_context(|| format!("the latest work on {} is lost", active.assignment))
        };
        self.unsaved.drain(..).map(save).fold(self.shared.unsaved.lock().take().map_or(Ok(()), Err), Result::and)
    }
}
