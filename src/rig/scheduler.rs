//! Which of its tasks a device works for: the first that has work.

use super::{Device, RetryTimer, Task};
use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::{Duration, Instant},
};

/// A task keeps its devices through a gap this long, such as a reconnection or the wait for a verdict.
const HANDOVER_DELAY: Duration = Duration::from_secs(2);

/// A task, with what the rig knows about it.
pub struct ScheduledTask {
    pub task: Arc<dyn Task>,
    pub is_paused: AtomicBool,
    pub is_finished: AtomicBool,
}

impl ScheduledTask {
    pub fn new(task: Arc<dyn Task>) -> Arc<Self> {
        Arc::new(Self { task, is_paused: false.into(), is_finished: false.into() })
    }

    pub fn name(&self) -> &str {
        &self.task.status().name
    }
}

struct Entry {
    scheduled: Arc<ScheduledTask>,
    retry: RetryTimer,
}

#[derive(Default)]
pub struct Scheduler {
    /// In the config's order.
    entries: Vec<Entry>,
    current: Option<Arc<ScheduledTask>>,
    last_had_work: Option<Instant>,
}

impl Scheduler {
    pub fn set_tasks(&mut self, tasks: impl Iterator<Item = Arc<ScheduledTask>>) {
        let mut before = std::mem::take(&mut self.entries);
        for scheduled in tasks {
            let kept = before.extract_if(.., |place| Arc::ptr_eq(&place.scheduled, &scheduled)).next();
            self.entries.push(kept.unwrap_or(Entry { scheduled, retry: RetryTimer::default() }));
        }
    }

    /// Those that are not finished, and that the device has not just failed at.
    fn open(&self) -> impl Iterator<Item = &Arc<ScheduledTask>> {
        let entries = self.entries.iter().filter(|place| !place.retry.is_waiting());
        entries.map(|place| &place.scheduled).filter(|scheduled| !scheduled.is_finished.load(Relaxed))
    }

    pub fn is_open(&self, scheduled: &Arc<ScheduledTask>) -> bool {
        self.open().any(|open| Arc::ptr_eq(open, scheduled))
    }

    pub fn has_set_any_aside(&self) -> bool {
        self.entries.iter().any(|place| place.retry.is_waiting())
    }

    /// Whether the device would work for this task, which it does not while an earlier one keeps it.
    pub fn is_available_to(&self, scheduled: &Arc<ScheduledTask>) -> bool {
        let index_of = |scheduled| self.open().position(|open| Arc::ptr_eq(open, scheduled));
        index_of(scheduled)
            .is_some_and(|place| self.current.as_ref().and_then(index_of).is_none_or(|current| place <= current))
    }

    pub fn current(&self) -> Option<Arc<ScheduledTask>> {
        self.current.clone().filter(|scheduled| self.is_open(scheduled))
    }

    /// Returns the time until the next try, or `None` if no other task is left to turn to.
    pub fn set_aside(&mut self, scheduled: &Arc<ScheduledTask>) -> Option<Duration> {
        self.open().find(|open| !Arc::ptr_eq(open, scheduled))?;
        self.entries.iter_mut().find(|place| Arc::ptr_eq(&place.scheduled, scheduled)).map(|place| place.retry.fail())
    }

    /// Returns the tasks before and after, if the device moves from one to another.
    pub fn choose(&mut self, device: &Device, now: Instant) -> Option<[Arc<ScheduledTask>; 2]> {
        let open = Vec::from_iter(self.open().cloned());
        let is_paused = |index: usize| open[index].is_paused.load(Relaxed);
        let wanted = (0..open.len()).find(|&index| !is_paused(index) && open[index].task.has_work(device));
        let current =
            open.iter().position(|scheduled| self.current.as_ref().is_some_and(|own| Arc::ptr_eq(own, scheduled)));
        // At the start, the first task gets its chance like one that has just lost its work.
        let current = current.or(self.current.is_none().then_some(0).filter(|_| !open.is_empty()));
        let is_within_delay = now - *self.last_had_work.get_or_insert(now) < HANDOVER_DELAY;
        let next = match (wanted, current) {
            (Some(wanted), Some(current)) if current < wanted && is_within_delay && !is_paused(current) => current,
            _ => wanted.or(current).unwrap_or(0),
        };
        if wanted == Some(next) {
            self.last_had_work = Some(now);
        }
        let next = open.get(next)?.clone();
        let before = self.current.replace(next.clone()).filter(|before| !Arc::ptr_eq(before, &next))?;
        Some([before, next])
    }
}
