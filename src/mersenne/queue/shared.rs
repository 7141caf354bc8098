//! What a task's coordinator shares with its devices and with whoever started it, whatever the job.

use crate::status::{Assignments, Measure, TaskStatus};
use anyhow::Result;
use parking_lot::{Condvar, Mutex};
use std::{
    sync::{Arc, atomic::AtomicBool},
    time::Duration,
};

#[derive(Default)]
pub struct TaskShared {
    pub status: Arc<TaskStatus>,
    pub(super) is_closing: AtomicBool,
    /// Set when the coordinator has ended.
    pub(super) outcome: Mutex<Option<Result<()>>>,
    is_woken: Mutex<bool>,
    wakeup: Condvar,
}

impl TaskShared {
    /// The measure's name is also the task's kind.
    pub fn new(name: &str, measure: Measure) -> Arc<Self> {
        let status = TaskStatus::new(name.into(), measure.name);
        *status.assignments.lock() = Some(Assignments::default());
        status.meter.lock().expect(measure);
        Arc::new(Self { status, ..Self::default() })
    }

    pub fn note(&self, change: impl FnOnce(&mut Assignments)) {
        change(self.status.assignments.lock().get_or_insert_default());
    }

    pub fn wake_coordinator(&self) {
        *self.is_woken.lock() = true;
        self.wakeup.notify_one();
    }

    pub(super) fn wait(&self, time_limit: Duration) {
        let mut is_woken = self.is_woken.lock();
        self.wakeup.wait_while_for(&mut is_woken, |is_woken| !*is_woken, time_limit);
        *is_woken = false;
    }
}
