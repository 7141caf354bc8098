//! Probable-prime tests as a task of the rig.

use super::{
    Assignment,
    dispatcher::{PrpDispatcher, SAVING_TIMEOUT},
    shared::PrpShared,
    worker::PrpWorker,
};
use crate::{
    mersenne::{
        arith::ibdwt::{MEASURE, NEEDS_OPENCL},
        queue::{Entry, FolderWork, GimpsKind, GimpsTask, WorkQueue},
    },
    rig::{Device, Task, Worker},
    status::TaskStatus,
};
use std::{sync::Arc, time::Duration};

pub static PRP_TESTS: GimpsKind = GimpsKind {
    name: MEASURE.name,
    title: Assignment::JOB,
    line_kinds: Assignment::KINDS,
    needs_opencl: NEEDS_OPENCL,
    in_folder: |name, work| task(name, work.clone(), None),
    // With the flush of the log, a stop stays under five seconds.
    stop_timeout: SAVING_TIMEOUT.saturating_add(Duration::from_millis(200)),
};

pub fn task(name: &str, work: FolderWork, single: Option<Assignment>) -> GimpsTask {
    let shared = Arc::new(PrpShared::new(name));
    GimpsTask::new(shared.clone(), WorkQueue::new(shared.task.clone(), work, single), PrpDispatcher::new(shared))
}

impl Task for PrpShared {
    fn status(&self) -> &Arc<TaskStatus> {
        &self.task.status
    }

    /// The dispatcher puts an assignment in a slot before it takes it off the free list, so that list is read first.
    fn has_work(&self, device: &Device) -> bool {
        let has_assignment =
            || self.slots().iter().any(|slot| slot.device.id == device.id() && slot.assignment().is_some());
        let is_any_free = !self.free.lock().is_empty();
        device.opencl().is_some() && (is_any_free || has_assignment())
    }

    fn worker(self: Arc<Self>, _: &Device) -> Box<dyn Worker> {
        Box::new(PrpWorker(self))
    }
}
