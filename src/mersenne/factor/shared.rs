//! Where the clerk lays out a search for the devices.

use super::MEASURE;
use super::search::Search;
use crate::mersenne::queue::Office;
use crate::status::Eta;
use parking_lot::Mutex;
use std::sync::Arc;
use std::time::Instant;

pub struct Desk {
    pub office: Arc<Office>,
    search: Mutex<Option<Arc<Search>>>,
    eta: Mutex<Eta>,
}

impl Desk {
    pub fn new(name: &str) -> Self {
        Self { office: Office::new(name, MEASURE), search: Mutex::default(), eta: Mutex::default() }
    }

    pub fn search(&self) -> Option<Arc<Search>> {
        self.search.lock().clone()
    }

    /// Gives the devices this search, and shows how far it has come.
    pub fn present(&self, search: Option<&Arc<Search>>) {
        *self.search.lock() = search.cloned();
        let mut eta = self.eta.lock();
        *self.office.status.progress.lock() = search.map(|search| {
            let (done, whole) = search.credit();
            eta.update(done, whole, search.has_work_under_way(), Instant::now())
        });
        if search.is_none() {
            eta.skip_gap();
        }
        self.office.note(|assignments| assignments.current = search.map(|search| search.assignment.to_string()));
    }
}
