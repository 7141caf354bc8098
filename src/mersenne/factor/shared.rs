//! Where the clerk lays out a search for the devices.

use super::{MEASURE, search::Search};
use crate::{mersenne::queue::Office, status::Forecast};
use parking_lot::Mutex;
use std::{sync::Arc, time::Instant};

pub struct Desk {
    pub office: Arc<Office>,
    search: Mutex<Option<Arc<Search>>>,
    forecast: Mutex<Forecast>,
}

impl Desk {
    pub fn new(name: &str) -> Self {
        Self { office: Office::new(name, MEASURE), search: Mutex::default(), forecast: Mutex::default() }
    }

    pub fn search(&self) -> Option<Arc<Search>> {
        self.search.lock().clone()
    }

    /// Gives the devices this search, and shows how far it has come.
    pub fn present(&self, search: Option<&Arc<Search>>) {
        *self.search.lock() = search.cloned();
        let mut forecast = self.forecast.lock();
        *self.office.status.progress.lock() = search.map(|search| {
            let (done, whole) = search.credit();
            forecast.update(done, whole, search.has_work_under_way(), Instant::now())
        });
        if search.is_none() {
            forecast.skip_gap();
        }
        self.office.note(|assignments| assignments.current = search.map(|search| search.assignment.to_string()));
    }
}
