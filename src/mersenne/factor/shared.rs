//! Where the clerk lays out a search for the devices.

use super::{assignment::MEASURE, search::Search};
use crate::{mersenne::queue::TaskShared, status::Eta};
use parking_lot::Mutex;
use std::{sync::Arc, time::Instant};

pub struct FactorShared {
    pub task: Arc<TaskShared>,
    search: Mutex<Option<Arc<Search>>>,
    eta: Mutex<Eta>,
}

impl FactorShared {
    pub fn new(name: &str) -> Self {
        Self { task: TaskShared::new(name, MEASURE), search: Mutex::default(), eta: Mutex::default() }
    }

    pub fn search(&self) -> Option<Arc<Search>> {
        self.search.lock().clone()
    }

    /// Gives the devices this search, and shows how far it has come.
    pub fn publish(&self, search: Option<&Arc<Search>>) {
        *self.search.lock() = search.cloned();
        let mut eta = self.eta.lock();
        *self.task.status.progress.lock() = search.map(|search| {
            let (done, whole) = search.credit();
            eta.update(done, whole, search.has_work_under_way(), Instant::now())
        });
        if search.is_none() {
            eta.skip_gap();
        }
        self.task.note(|assignments| assignments.current = search.map(|search| search.assignment.to_string()));
    }
}
