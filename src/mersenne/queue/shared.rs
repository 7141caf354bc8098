//! What a task's clerk shares with its devices and with whoever started it, whatever the job.

use crate::status::Assignments;
use crate::status::Measure;
use crate::status::TaskStatus;
use anyhow::Result;
use parking_lot::Condvar;
use parking_lot::Mutex;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

pub struct Office {
    pub status: Arc<TaskStatus>,
    /// Trouble with the files of one assignment, which is shown while the clerk has none of its own.
    pub other_problem: Mutex<Option<String>>,
    pub(super) is_closing: AtomicBool,
    /// Set when the clerk has ended.
    pub(super) ending: Mutex<Option<Result<()>>>,
    has_news: Mutex<bool>,
    bell: Condvar,
}

impl Office {
    /// The measure's name is also the task's kind.
    pub fn new(name: &str, measure: Measure) -> Arc<Self> {
        let status = TaskStatus::new(name.into(), measure.name);
        *status.assignments.lock() = Some(Assignments::default());
        status.meter.lock().expect(measure);
        Arc::new(Self {
            status,
            other_problem: Mutex::default(),
            is_closing: false.into(),
            ending: Mutex::default(),
            has_news: Mutex::default(),
            bell: Condvar::new(),
        })
    }

    pub fn note(&self, change: impl FnOnce(&mut Assignments)) {
        change(self.status.assignments.lock().get_or_insert_default());
    }

    pub fn wake_clerk(&self) {
        *self.has_news.lock() = true;
        self.bell.notify_one();
    }

    pub(super) fn wait_for_news(&self, time_limit: Duration) {
        let mut has_news = self.has_news.lock();
        self.bell.wait_while_for(&mut has_news, |has_news| !*has_news, time_limit);
        *has_news = false;
    }
}
