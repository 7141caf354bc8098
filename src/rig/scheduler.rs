//! Picks a device's task: the first in the config's order that has work.

use super::{Device, RetryTimer, Task};
use crate::status::TaskStatus;
use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::{Duration, Instant},
};

/// A task keeps its devices through a gap this long, such as a reconnection or the wait for a verdict.
const HANDOVER_DELAY: Duration = Duration::from_secs(2);

/// A task with the flags that all its devices share.
pub struct ScheduledTask {
    pub inner: Arc<dyn Task>,
    pub is_paused: AtomicBool,
    pub is_finished: AtomicBool,
}

impl ScheduledTask {
    pub fn new(inner: Arc<dyn Task>) -> Arc<Self> {
        Arc::new(Self { inner, is_paused: false.into(), is_finished: false.into() })
    }

    pub fn status(&self) -> &Arc<TaskStatus> {
        self.inner.status()
    }

    pub fn name(&self) -> &str {
        &self.status().name
    }
}

struct Entry {
    task: Arc<ScheduledTask>,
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
        for task in tasks {
            let kept = before.extract_if(.., |entry| Arc::ptr_eq(&entry.task, &task)).next();
            self.entries.push(kept.unwrap_or(Entry { task, retry: RetryTimer::default() }));
        }
    }

    /// The tasks that are not finished, and not waiting for a retry on this device.
    fn runnable(&self) -> impl Iterator<Item = &Arc<ScheduledTask>> {
        let entries = self.entries.iter().filter(|entry| !entry.retry.is_waiting());
        entries.map(|entry| &entry.task).filter(|task| !task.is_finished.load(Relaxed))
    }

    pub fn is_runnable(&self, task: &Arc<ScheduledTask>) -> bool {
        self.runnable().any(|other| Arc::ptr_eq(other, task))
    }

    pub fn has_deferred_tasks(&self) -> bool {
        self.entries.iter().any(|entry| entry.retry.is_waiting())
    }

    /// Whether the task could get this device, which it cannot while an earlier task has it.
    pub fn is_available_to(&self, task: &Arc<ScheduledTask>) -> bool {
        let index_of = |task| self.runnable().position(|other| Arc::ptr_eq(other, task));
        index_of(task)
            .is_some_and(|index| self.current.as_ref().and_then(index_of).is_none_or(|current| index <= current))
    }

    pub fn current(&self) -> Option<Arc<ScheduledTask>> {
        self.current.clone().filter(|task| self.is_runnable(task))
    }

    /// Skips a task that has failed here. Returns the time until its retry, or `None` if there is no other task.
    pub fn defer(&mut self, task: &Arc<ScheduledTask>) -> Option<Duration> {
        self.runnable().find(|other| !Arc::ptr_eq(other, task))?;
        self.entries.iter_mut().find(|entry| Arc::ptr_eq(&entry.task, task)).map(|entry| entry.retry.fail())
    }

    /// Returns the tasks before and after, if the device moves from one to another.
    pub fn choose(&mut self, device: &Device, now: Instant) -> Option<[Arc<ScheduledTask>; 2]> {
        let runnable = Vec::from_iter(self.runnable().cloned());
        let is_paused = |index: usize| runnable[index].is_paused.load(Relaxed);
        let wanted = (0..runnable.len()).find(|&index| !is_paused(index) && runnable[index].inner.has_work(device));
        let current =
            runnable.iter().position(|task| self.current.as_ref().is_some_and(|current| Arc::ptr_eq(current, task)));
        // At the start, the first task gets the handover delay too, to find its work.
        let current = current.or(self.current.is_none().then_some(0).filter(|_| !runnable.is_empty()));
        let is_within_delay = now - *self.last_had_work.get_or_insert(now) < HANDOVER_DELAY;
        let next = match (wanted, current) {
            (Some(wanted), Some(current)) if current < wanted && is_within_delay && !is_paused(current) => current,
            _ => wanted.or(current).unwrap_or(0),
        };
        if wanted == Some(next) {
            self.last_had_work = Some(now);
        }
        let next = runnable.get(next)?.clone();
        let before = self.current.replace(next.clone()).filter(|before| !Arc::ptr_eq(before, &next))?;
        Some([before, next])
    }
}
