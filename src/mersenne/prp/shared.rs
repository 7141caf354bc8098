//! Where the clerk and the devices meet. Each device has a seat, and an assignment of its own.

use super::Assignment;
use super::MEASURE;
use super::active::Dossier;
use crate::mersenne::queue::Office;
use crate::status::DeviceStatus;
use crate::status::Eta;
use crate::status::Progress;
use parking_lot::Mutex;
use std::fmt;
use std::sync::Arc;
use std::sync::Weak;
use std::time::Instant;

pub struct Desk {
    pub office: Arc<Office>,
    seats: Mutex<Vec<Weak<Seat>>>,
    /// The first few assignments that nobody had at the last look.
    pub free: Mutex<Vec<Assignment>>,
    /// Those that await their result.
    pub finished: Mutex<Vec<Dossier>>,
    /// Those that a device has given up, with the trouble that their files gave.
    pub stuck: Mutex<Vec<(Dossier, anyhow::Error)>>,
    /// Held while a device works out what the disk has room for.
    pub stocktaking: Mutex<()>,
    /// Why the last checked work of a device that has left is not on disk.
    pub unsaved: Mutex<Option<anyhow::Error>>,
}

/// It goes with its worker's turn, and gives up whatever it holds.
pub struct Seat {
    pub device: Arc<DeviceStatus>,
    pub occupation: Mutex<Occupation>,
    /// What this device cannot do.
    pub passed_over: Mutex<Vec<Assignment>>,
}

pub enum Occupation {
    Resting,
    /// With whether the clerk has looked for work since.
    Waiting(bool),
    Offered(Box<Dossier>),
    Working(Report),
}

/// How far a device has come.
pub struct Report {
    pub assignment: Assignment,
    pub step: u32,
    /// The last step that passed a check, and its res64.
    pub checked: (u32, String),
    pub errors: u32,
    pub is_proving: bool,
    pub bytes_to_come: u64,
    /// What keeps the device from writing its files.
    pub problem: Option<String>,
    /// Set by the clerk when the line has left the work file.
    pub is_withdrawn: bool,
    pub is_closing: bool,
    eta: Eta,
}

impl Desk {
    pub fn new(name: &str) -> Self {
        let office = Office::new(name, MEASURE);
        office.note(|assignments| assignments.probable_primes = Some(0));
        Self {
            office,
            seats: Mutex::default(),
            free: Mutex::default(),
            finished: Mutex::default(),
            stuck: Mutex::default(),
            stocktaking: Mutex::default(),
            unsaved: Mutex::default(),
        }
    }

    pub fn sit_down(&self, device: Arc<DeviceStatus>) -> Arc<Seat> {
        let seat =
            Arc::new(Seat { device, occupation: Mutex::new(Occupation::Resting), passed_over: Mutex::default() });
        let mut seats = self.seats.lock();
        seats.retain(|seat| seat.strong_count() > 0);
        seats.push(Arc::downgrade(&seat));
        seat
    }

    pub fn seats(&self) -> Vec<Arc<Seat>> {
        Vec::from_iter(self.seats.lock().iter().filter_map(Weak::upgrade))
    }
}

impl Seat {
    pub fn assignment(&self) -> Option<Assignment> {
        match &*self.occupation.lock() {
            Occupation::Offered(dossier) => Some(dossier.assignment),
            Occupation::Working(report) => Some(report.assignment),
            _ => None,
        }
    }

    pub fn would_take(&self, assignment: Assignment) -> bool {
        !self.passed_over.lock().contains(&assignment) && matches!(*self.occupation.lock(), Occupation::Waiting(_))
    }

    /// Whether the clerk still wants the work in hand done.
    pub fn is_wanted(&self) -> bool {
        self.with_report(|report| !report.is_withdrawn && !report.is_closing) == Some(true)
    }

    /// `None` unless it is working.
    pub fn with_report<T>(&self, visit: impl FnOnce(&mut Report) -> T) -> Option<T> {
        match &mut *self.occupation.lock() {
            Occupation::Working(report) => Some(visit(report)),
            _ => None,
        }
    }
}

impl Report {
    pub fn of(dossier: &Dossier) -> Self {
        Self {
            assignment: dossier.assignment,
            step: dossier.state.step,
            checked: (dossier.state.step, dossier.state.residue.hex(64)),
            errors: dossier.record.errors,
            is_proving: false,
            bytes_to_come: 0,
            problem: None,
            is_withdrawn: false,
            is_closing: false,
            eta: Eta::default(),
        }
    }

    /// For a step that was not reached by squaring, and so says nothing about the pace.
    pub fn jump_to(&mut self, step: u32) {
        (self.step, self.is_proving, self.eta) = (step, false, Eta::default());
    }

    pub fn progress(&mut self, is_working: bool) -> Progress {
        let (done, whole) = (self.step.into(), self.assignment.last_step().into());
        let progress = self.eta.update(done, whole, is_working, Instant::now());
        Progress { seconds_left: progress.seconds_left.filter(|_| !self.is_proving), ..progress }
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Self { assignment, checked: (step, res64), errors, .. } = self;
        let proof = if self.is_proving { "the proof of " } else { "" };
        write!(f, "{proof}{assignment} (last checked at step {step}, res64 {res64}, errors {errors})")
    }
}
