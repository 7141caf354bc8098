//! Holds the job being mined and leases its nonces to the devices.

use super::{
    Job, Work,
    cursor::{Cursor, Position},
};
use crate::mining::pow::DatasetKey;
use parking_lot::{Condvar, Mutex};
use std::{
    collections::VecDeque,
    sync::Arc,
    time::{Duration, Instant},
};

const QUEUED_REDOS: usize = 4096;
const WARN_EVERY: Duration = Duration::from_secs(60);

#[derive(Clone)]
pub struct Lease {
    pub work: Arc<Work>,
    pub first_nonce: u32,
    pub count: u32,
    /// Finds of an earlier scan of this range, which must not be submitted again.
    pub reported: Vec<u32>,
}

#[derive(Default)]
pub struct NonceAllocator {
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Default)]
struct State {
    job: Option<Arc<Job>>,
    cursor: Cursor,
    work: Option<(Position, Arc<Work>)>,
    redos: VecDeque<Lease>,
    asked_for_work: bool,
    warned: Option<Instant>,
}

impl NonceAllocator {
    /// A pool may give two rigs the same job and the same prefix, and they must not scan the same nonces.
    pub fn with_random_start() -> Self {
        let cursor = Cursor::starting_at(fastrand::u32(..).into());
        Self { state: State { cursor, ..State::default() }.into(), ..Self::default() }
    }

    pub fn set_job(&self, job: Option<Arc<Job>>) {
        let fingerprint = job.as_ref().map(|job| job.template.fingerprint());
        let mut state = self.state.lock();
        if let Some(fingerprint) = fingerprint {
            state.cursor.select_template(fingerprint);
        }
        (state.job, state.work, state.asked_for_work) = (job, None, false);
        self.changed.notify_all();
    }

    /// The job to mine, waiting up to `time_limit` if there is none.
    pub fn job(&self, time_limit: Duration) -> Option<Arc<Job>> {
        let live = |state: &State| state.job.clone().filter(|job| !job.is_void());
        let mut state = self.state.lock();
        self.changed.wait_while_for(&mut state, |state| live(state).is_none(), time_limit);
        live(&state)
    }

    /// At most `count` nonces of this dataset that no device has had, unless they were given back to be redone.
    pub fn lease(&self, dataset: impl Into<DatasetKey>, count: u32) -> Option<Lease> {
        let mut state = self.state.lock();
        let job = state.job.clone()?;
        if job.is_void() || job.template.header.dataset() != dataset.into() {
            return None;
        }
        state.redo(&job, count).or_else(|| state.fresh(&job, count))
    }

    /// Gives back ranges that a device may have scanned wrongly. Returns how many were queued again.
    pub fn redo(&self, leases: impl IntoIterator<Item = Lease>) -> usize {
        let redos = &mut self.state.lock().redos;
        let before = redos.len();
        let fresh = leases.into_iter().filter(|lease| !lease.work.job.is_void());
        redos.extend(fresh.take(QUEUED_REDOS - before));
        redos.len() - before
    }
}

impl State {
    fn redo(&mut self, job: &Job, count: u32) -> Option<Lease> {
        self.redos.retain(|Lease { work, .. }| {
            Arc::ptr_eq(&work.job.generation, &job.generation) && work.header.dataset() == job.template.header.dataset()
        });
        let rest = self.redos.front_mut()?;
        if rest.count <= count {
            return self.redos.pop_front();
        }
        let part = Lease { count, ..rest.clone() };
        rest.first_nonce += count;
        rest.count -= count;
        Some(part)
    }

    fn fresh(&mut self, job: &Arc<Job>, count: u32) -> Option<Lease> {
        let (cursor, age) = (&mut self.cursor, job.received.elapsed());
        let taken = cursor.take(&job.template, age, count);
        if !self.asked_for_work && (taken.is_none() || cursor.is_running_out()) {
            self.asked_for_work = true;
            job.sink.want_work();
        }
        let Some((position, nonces)) = taken else {
            if job.template.times(age) == job.template.times(age + Duration::from_secs(1)) {
                job.used_up.get_or_init(Instant::now);
            }
            if self.warned.is_none_or(|warned| warned.elapsed() > WARN_EVERY) {
                self.warned = Some(Instant::now());
                tracing::warn!("every nonce that {} allows is used up; waiting for new work", job.pool.label);
            }
            return None;
        };
        self.work.take_if(|(built_at, _)| *built_at != position);
        let (_, work) = self.work.get_or_insert_with(|| {
            let (header, extranonce) = job.template.build(position.variant, position.time);
            (position, Arc::new(Work { job: job.clone(), header, extranonce }))
        });
        let (first_nonce, count) = (nonces.start as u32, (nonces.end - nonces.start) as u32);
        Some(Lease { work: work.clone(), first_nonce, count, reported: Vec::new() })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        mining::pow::{Extranonce, Target},
        testing::{Collector, RSHASH, SCRYPT, job},
    };
    use std::{collections::HashSet, iter, thread};

    #[test]
    fn two_devices_use_up_a_one_byte_extranonce_without_overlap() {
        let (allocator, sink) = (NonceAllocator::default(), Arc::new(Collector::default()));
        let mut small = job(RSHASH, 1, Target::one_in(9), sink.clone());
        small.template.extranonce = Extranonce::InHeader { size: 1 };
        allocator.set_job(Some(Arc::new(small)));

        let device = || Vec::from_iter(iter::from_fn(|| allocator.lease(RSHASH, 1 << 30)));
        let leases = thread::scope(|s| [s.spawn(device), s.spawn(device)].map(|t| t.join().unwrap()).concat());
        let distinct: HashSet<_> = leases.iter().map(|l| (l.work.header, l.first_nonce)).collect();
        assert_eq!((leases.len(), distinct.len()), (1024, 1024));
        assert_eq!(*sink.work_requests.lock(), 1);
    }

    #[test]
    fn a_job_that_comes_again_goes_on_where_it_stopped() {
        let allocator = NonceAllocator::default();
        let mut first_nonces = Vec::new();
        for seed in (1..=1100).chain([1]) {
            let sink = Arc::new(Collector::default());
            allocator.set_job(Some(Arc::new(job(SCRYPT, seed, Target::one_in(9), sink))));
            first_nonces.push(allocator.lease(SCRYPT, 100).unwrap().first_nonce);
        }
        assert_eq!(first_nonces[1098..], [0, 0, 100]);
    }

    #[test]
    fn work_whose_time_steps_back_is_fresh() {
        let allocator = NonceAllocator::default();
        let starts = [100, 90, 100].map(|time| {
            let mut work = job(SCRYPT, 1, Target::one_in(9), Arc::default());
            work.template.header = work.template.header.with_time(time);
            allocator.set_job(Some(Arc::new(work)));
            allocator.lease(SCRYPT, 10).map(|lease| (lease.work.header.time(), lease.first_nonce))
        });
        assert_eq!(starts, [Some((100, 0)), Some((90, 0)), Some((100, 10))]);
    }

    #[test]
    fn redone_ranges_come_first_and_only_while_fresh() {
        let (allocator, sink) = (NonceAllocator::default(), Arc::new(Collector::default()));
        let posted = Arc::new(job(SCRYPT, 1, Target::one_in(9), sink));
        allocator.set_job(Some(posted.clone()));
        let lease = |count| allocator.lease(SCRYPT, count);
        let suspect = lease(100).unwrap();
        assert_eq!(allocator.redo([suspect.clone()]), 1);
        let ranges = [60, 60, 60].map(|count| lease(count).map(|l| (l.first_nonce, l.count)).unwrap());
        assert_eq!(ranges, [(0, 60), (60, 40), (100, 60)]);

        posted.generation.supersede();
        assert_eq!(allocator.redo([suspect]), 0);
        assert!(lease(1).is_none());
    }
}
