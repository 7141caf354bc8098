//! What the dispatcher shares with the workers. Each device has a slot, with an assignment of its own.

use super::{Assignment, Kind, active::ActivePrp};
use crate::{
    mersenne::{
        arith::ibdwt::MEASURE,
        queue::{Running, TaskShared},
    },
    status::{DeviceState, DeviceStatus, Eta, Progress, Stage},
};
use parking_lot::Mutex;
use std::{
    fmt,
    sync::{Arc, Weak},
    time::Instant,
};

#[derive(Default)]
pub struct PrpShared {
    pub task: Arc<TaskShared>,
    slots: Mutex<Vec<Weak<WorkerSlot>>>,
    /// The first few assignments that were unlocked at the last scan.
    pub free: Mutex<Vec<Assignment>>,
    /// Finished assignments that the dispatcher has yet to collect.
    pub finished: Mutex<Vec<ActivePrp>>,
    /// Assignments that a device has given up, each with the error that its files gave.
    pub stuck: Mutex<Vec<(ActivePrp, anyhow::Error)>>,
    /// Held while a device works out what the disk has room for.
    pub disk_budget: Mutex<()>,
    /// Why the last checked work of a device that has left is not on disk.
    pub unsaved: Mutex<Option<anyhow::Error>>,
}

/// One device's place in the task. It lives as long as the worker runs, and dropping it unlocks any offered assignment.
pub struct WorkerSlot {
    pub device: Arc<DeviceStatus>,
    pub state: Mutex<SlotState>,
    /// Assignments that this device cannot do, such as those too large for its memory.
    pub skipped: Mutex<Vec<Assignment>>,
}

pub enum SlotState {
    Idle,
    /// The device wants work. `has_scanned` says whether the dispatcher has looked for some since it asked.
    Waiting {
        has_scanned: bool,
    },
    Offered(Box<ActivePrp>),
    Working(SlotProgress),
}

/// How far a device has come.
pub struct SlotProgress {
    pub assignment: Assignment,
    pub iteration: u32,
    /// The last iteration that passed a check, and its res64.
    pub checked: (u32, String),
    pub errors: u32,
    /// The transform's length in words, once it is built.
    pub length: Option<usize>,
    pub is_proving: bool,
    pub bytes_pending: u64,
    /// What keeps the device from writing its files.
    pub problem: Option<String>,
    /// Set by the dispatcher when the line has left the work file.
    pub is_withdrawn: bool,
    pub is_closing: bool,
    /// A certification that the device is to do before it goes on with this test.
    pub interruption: Option<Box<ActivePrp>>,
    eta: Eta,
}

impl PrpShared {
    pub fn new(name: &str) -> Self {
        let task = TaskShared::new(name, MEASURE);
        task.note(|assignments| assignments.probable_primes = Some(0));
        Self { task, ..Self::default() }
    }

    pub fn register(&self, device: Arc<DeviceStatus>) -> Arc<WorkerSlot> {
        let slot = Arc::new(WorkerSlot { device, state: Mutex::new(SlotState::Idle), skipped: Mutex::default() });
        let mut slots = self.slots.lock();
        slots.retain(|slot| slot.strong_count() > 0);
        slots.push(Arc::downgrade(&slot));
        slot
    }

    pub fn slots(&self) -> Vec<Arc<WorkerSlot>> {
        Vec::from_iter(self.slots.lock().iter().filter_map(Weak::upgrade))
    }
}

impl WorkerSlot {
    pub fn assignment(&self) -> Option<Assignment> {
        match &*self.state.lock() {
            SlotState::Offered(active) => Some(active.assignment.clone()),
            SlotState::Working(progress) => Some(progress.assignment.clone()),
            _ => None,
        }
    }

    pub fn would_take(&self, assignment: &Assignment) -> bool {
        !self.skipped.lock().contains(assignment) && matches!(*self.state.lock(), SlotState::Waiting { .. })
    }

    /// The work on a proof would be lost, and a paused device would only hold the certification up.
    pub fn would_interrupt_for(&self, certification: &Assignment) -> bool {
        let is_iterating =
            self.with_progress(|own| !own.assignment.is_certification() && !own.is_proving) == Some(true);
        is_iterating
            && self.is_wanted()
            && self.device.state() == DeviceState::Working
            && !self.skipped.lock().contains(certification)
    }

    pub fn interruption(&self) -> Option<Assignment> {
        self.with_progress(|progress| Some(progress.interruption.as_ref()?.assignment.clone())).flatten()
    }

    /// Ends the work on an assignment. Any certification that has interrupted it comes next.
    pub fn clear(&self) {
        let mut state = self.state.lock();
        let next = match &mut *state {
            SlotState::Working(progress) if !progress.is_closing => progress.interruption.take(),
            _ => None,
        };
        *state = next.map_or(SlotState::Idle, SlotState::Offered);
    }

    /// Whether the dispatcher still wants this slot's assignment done.
    pub fn is_wanted(&self) -> bool {
        self.with_progress(|progress| !progress.is_withdrawn && !progress.is_closing && progress.interruption.is_none())
            == Some(true)
    }

    /// `None` unless the device is working.
    pub fn with_progress<T>(&self, visit: impl FnOnce(&mut SlotProgress) -> T) -> Option<T> {
        match &mut *self.state.lock() {
            SlotState::Working(progress) => Some(visit(progress)),
            _ => None,
        }
    }
}

impl SlotProgress {
    pub fn of(active: &ActivePrp) -> Self {
        Self {
            assignment: active.assignment.clone(),
            iteration: active.state.iteration,
            checked: (active.state.iteration, active.state.residue.hex(64)),
            errors: active.record.errors,
            length: None,
            is_proving: false,
            bytes_pending: 0,
            problem: None,
            is_withdrawn: false,
            is_closing: false,
            interruption: None,
            eta: Eta::default(),
        }
    }

    /// For an iteration that was not reached by squaring, and so says nothing about the speed.
    pub fn jump_to(&mut self, iteration: u32) {
        (self.iteration, self.is_proving, self.eta) = (iteration, false, Eta::default());
    }

    pub fn running_on(&mut self, device: &str, is_working: bool) -> Running<Assignment> {
        let (done, whole) = (self.iteration.into(), self.assignment.last_iteration().into());
        let progress = self.eta.update(done, whole, is_working, Instant::now());
        let seconds_left = progress.seconds_left.filter(|_| !self.is_proving);
        Running {
            assignment: self.assignment.clone(),
            device: Some(device.into()),
            description: self.to_string(),
            stage: match self.assignment.kind {
                Kind::Prp(_) if self.is_proving => Stage::Proof,
                Kind::Prp(_) => Stage::Prp,
                Kind::LucasLehmer => Stage::Ll,
                Kind::Certification { .. } => Stage::Cert,
            },
            progress: Progress { seconds_left, ..progress },
            errors: self.errors,
            seconds_per_iteration: seconds_left.filter(|_| done < whole).map(|seconds| seconds / (whole - done)),
            length: self.length,
            problem: self.problem.clone(),
        }
    }
}

impl fmt::Display for SlotProgress {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Self { assignment, checked: (iteration, res64), errors, .. } = self;
        let proof = if self.is_proving { "the proof of " } else { "" };
        write!(f, "{proof}{assignment} (last checked at iteration {iteration}, res64 {res64}, errors {errors})")
    }
}
