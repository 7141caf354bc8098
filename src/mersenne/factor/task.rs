//! Trial factoring as a task of the rig.

use super::{
    Assignment, assignment::MEASURE, device::NEEDS_OPENCL, dispatcher::FactorDispatcher, search::Search,
    worker::FactorWorker,
};
use crate::{
    mersenne::queue::{Entry, FolderWork, GimpsKind, GimpsTask, TaskShared, WorkQueue},
    rig::{Device, Task, Worker},
    status::TaskStatus,
};
use parking_lot::Mutex;
use std::{sync::Arc, time::Duration};

pub static FACTORING: GimpsKind = GimpsKind {
    name: MEASURE.name,
    title: Assignment::JOB,
    line_kinds: Assignment::KINDS,
    needs_opencl: NEEDS_OPENCL,
    in_folder: |name, work| task(name, work.clone(), None),
    // With the flush of the log, a stop stays under three seconds.
    stop_timeout: Duration::from_millis(2400),
};

/// What the dispatcher shares with the workers.
pub struct FactorShared {
    pub task: Arc<TaskShared>,
    /// The search that every device should work on.
    pub search: Mutex<Option<Arc<Search>>>,
}

impl FactorShared {
    pub fn new(name: &str) -> Arc<Self> {
        Arc::new(Self { task: TaskShared::new(name, MEASURE), search: Mutex::default() })
    }
}

pub fn task(name: &str, work: FolderWork, single: Option<Assignment>) -> GimpsTask {
    let shared = FactorShared::new(name);
    GimpsTask::new(shared.clone(), WorkQueue::new(shared.task.clone(), work, single), FactorDispatcher::new(shared))
}

impl Task for FactorShared {
    fn status(&self) -> &Arc<TaskStatus> {
        &self.task.status
    }

    fn has_work(&self, device: &Device) -> bool {
        device.opencl().is_some() && self.search.lock().is_some()
    }

    fn worker(self: Arc<Self>, _: &Device) -> Box<dyn Worker> {
        Box::new(FactorWorker::new(self))
    }
}
