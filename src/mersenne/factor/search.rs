//! One assignment in progress, which any number of devices share.
//!
//! A device takes batches under a [`Lease`]. They count as done only when it commits them, after a known-factor test. A
//! lease that is dropped instead gives them back.

use super::{
    Assignment,
    findings::Findings,
    level::{Batch, BatchLimit, Level},
};
use crate::status::{DeviceState, DeviceStatus};
use parking_lot::Mutex;
use rangemap::RangeSet;
use std::sync::{Arc, atomic::AtomicU32};

pub struct Search {
    pub assignment: Assignment,
    levels: Vec<Level>,
    /// Whether the search ends with the first level that holds a factor.
    pub stops_after_factor: bool,
    /// The checks that devices have failed since it was opened.
    pub errors: AtomicU32,
    state: Mutex<State>,
}

struct State {
    findings: Findings,
    /// What is done or under a lease.
    taken: RangeSet<u128>,
    holders: Vec<(Arc<DeviceStatus>, RangeSet<u128>)>,
    is_closed: bool,
}

/// The batches of one level that a device has taken and not yet committed.
pub struct Lease<'a> {
    pub search: &'a Search,
    device: &'a Arc<DeviceStatus>,
    pub level: &'a Level,
}

impl State {
    /// Ends these devices' leases, and frees whatever they have not committed.
    fn release(&mut self, ends: impl Fn(&Arc<DeviceStatus>) -> bool) {
        if self.holders.extract_if(.., |(device, _)| ends(device)).count() > 0 {
            self.taken = self.findings.done.clone();
            self.taken.extend(self.holders.iter().flat_map(|(_, held)| held.iter().cloned()));
        }
    }

    fn has_finished(&self, level: &Level) -> bool {
        self.findings.done.gaps(&level.positions).next().is_none()
    }

    fn held_by(&mut self, device: &Arc<DeviceStatus>) -> Option<&mut RangeSet<u128>> {
        self.holders.iter_mut().find(|(holder, _)| Arc::ptr_eq(holder, device)).map(|(_, held)| held)
    }
}

impl Search {
    pub fn new(assignment: Assignment, findings: Findings, stops_after_factor: bool) -> Self {
        let state = State { taken: findings.done.clone(), findings, holders: Vec::new(), is_closed: false };
        Self {
            assignment,
            levels: Level::all_of(assignment),
            stops_after_factor,
            errors: AtomicU32::new(0),
            state: Mutex::new(state),
        }
    }

    /// The lowest factor counts, so that a search which is complete stays so, whatever another device still commits.
    fn bithi(&self, state: &State) -> u32 {
        let lowest = state.findings.factors.first().filter(|_| self.stops_after_factor);
        lowest.map_or(self.assignment.bithi, |factor| factor.ilog2() + 1)
    }

    fn wanted_levels(&self, state: &State) -> &[Level] {
        &self.levels[..self.levels.partition_point(|level| level.bitlo < self.bithi(state))]
    }

    /// The range that the search covers once it is complete. Levels past a factor may be finished too.
    pub fn range(&self) -> Assignment {
        let state = self.state.lock();
        let first_open = self.levels.iter().find(|level| !state.has_finished(level));
        let finished_to = first_open.map_or(self.assignment.bithi, |level| level.bitlo);
        Assignment { bithi: self.bithi(&state).max(finished_to), ..self.assignment }
    }

    /// Starts a lease on the lowest level that has anything left.
    pub fn lease<'a>(&'a self, device: &'a Arc<DeviceStatus>) -> Option<Lease<'a>> {
        let mut state = self.state.lock();
        state.release(|holder| holder.state() == DeviceState::Hung);
        let is_open = |level: &&Level| !state.is_closed && state.taken.gaps(&level.positions).next().is_some();
        let level = self.wanted_levels(&state).iter().find(is_open)?;
        state.holders.push((device.clone(), RangeSet::new()));
        Some(Lease { search: self, device, level })
    }

    /// Gives out no more batches. What is under a lease may still be committed.
    pub fn close(&self) {
        self.state.lock().is_closed = true;
    }

    pub fn has_work_under_way(&self) -> bool {
        self.state.lock().holders.iter().any(|(_, held)| !held.is_empty())
    }

    pub fn is_complete(&self) -> bool {
        let state = self.state.lock();
        self.wanted_levels(&state).iter().all(|level| state.has_finished(level))
    }

    pub fn findings(&self) -> Findings {
        self.state.lock().findings.clone()
    }

    /// The credit in GHz-seconds for what is done or under way, and for the whole assignment.
    pub fn credit(&self) -> (f64, f64) {
        let state = self.state.lock();
        let levels = self.wanted_levels(&state);
        let sum = |part: &dyn Fn(&Level) -> u128| levels.iter().map(|level| level.credit_for(part(level))).sum();
        let all = |level: &Level| level.positions.end - level.positions.start;
        let left = |level: &Level| state.taken.gaps(&level.positions).map(|gap| gap.end - gap.start).sum::<u128>();
        (sum(&|level| all(level) - left(level)), sum(&all))
    }
}

impl Lease<'_> {
    pub fn take(&self, limit: BatchLimit) -> Option<Batch> {
        let mut state = self.search.state.lock();
        let is_wanted = !state.is_closed && self.level.bitlo < self.search.bithi(&state);
        let gap = state.taken.gaps(&self.level.positions).next().filter(|_| is_wanted)?;
        let batch = self.level.batch(gap.clone(), limit);
        let positions = gap.start..gap.start + u128::from(batch.size());
        state.held_by(self.device)?.insert(positions.clone());
        state.taken.insert(positions);
        Some(batch)
    }

    /// Marks all that was taken as done. Returns the divisors that are new, and in the assignment's range.
    pub fn commit(self, mut divisors: Vec<u128>) -> Vec<u128> {
        let mut state = self.search.state.lock();
        // A device that hung has lost its batches to the others.
        let held = state.held_by(self.device).cloned().unwrap_or_default();
        state.findings.done.extend(held);
        divisors.retain(|&divisor| self.search.assignment.contains(divisor) && state.findings.factors.insert(divisor));
        divisors
    }
}

impl Drop for Lease<'_> {
    fn drop(&mut self) {
        self.search.state.lock().release(|holder| Arc::ptr_eq(holder, self.device));
    }
}
