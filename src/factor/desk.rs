//! What a task's clerk shares with its devices and with whoever started it.

use super::{MEASURE, search::Search};
use crate::status::{Assignments, Forecast, TaskStatus};
use anyhow::Result;
use parking_lot::{Condvar, Mutex};
use std::{
    sync::{Arc, atomic::AtomicBool},
    time::{Duration, Instant},
};

pub const KIND: &str = "factor";

pub struct Desk {
    pub status: Arc<TaskStatus>,
    search: Mutex<Option<Arc<Search>>>,
    forecast: Mutex<Forecast>,
    pub is_closing: AtomicBool,
    /// Set when the clerk has ended.
    pub ending: Mutex<Option<Result<()>>>,
    has_news: Mutex<bool>,
    bell: Condvar,
}

impl Desk {
    pub fn new(name: &str) -> Self {
        let status = TaskStatus::new(name.into(), KIND);
        *status.assignments.lock() = Some(Assignments::default());
        status.meter.lock().expect(MEASURE);
        Self {
            status,
            search: Mutex::default(),
            forecast: Mutex::default(),
            is_closing: false.into(),
            ending: Mutex::default(),
            has_news: Mutex::default(),
            bell: Condvar::new(),
        }
    }

    pub fn search(&self) -> Option<Arc<Search>> {
        self.search.lock().clone()
    }

    /// Gives the devices this search, and shows how far it has come.
    pub fn present(&self, search: Option<&Arc<Search>>) {
        *self.search.lock() = search.cloned();
        let mut forecast = self.forecast.lock();
        *self.status.progress.lock() = search.map(|search| {
            let (done, whole) = search.credit();
            forecast.update(done, whole, search.has_work_under_way(), Instant::now())
        });
        if search.is_none() {
            forecast.skip_gap();
        }
        self.note(|assignments| assignments.current = search.map(|search| search.assignment.to_string()));
    }

    pub fn note(&self, change: impl FnOnce(&mut Assignments)) {
        change(self.status.assignments.lock().get_or_insert_default());
    }

    pub fn wake_clerk(&self) {
        *self.has_news.lock() = true;
        self.bell.notify_one();
    }

    pub fn wait_for_news(&self, patience: Duration) {
        let mut has_news = self.has_news.lock();
        self.bell.wait_while_for(&mut has_news, |has_news| !*has_news, patience);
        *has_news = false;
    }
}
