//! Trial factoring as a task of the rig.

use super::{
    Assignment,
    assignment::MEASURE,
    device::NEEDS_OPENCL,
    dispatcher::FactorDispatcher,
    orders::{FolderOrders, OneOrder, Orders},
    shared::FactorShared,
    worker::FactorWorker,
};
use crate::{
    mersenne::queue::{Entry, Folder, FolderWork, GimpsKind, GimpsTask, own_folder},
    rig::{Device, Task, Worker},
    status::TaskStatus,
};
use anyhow::Result;
use std::{sync::Arc, time::Duration};

pub static FACTORING: GimpsKind = GimpsKind {
    name: MEASURE.name,
    title: Assignment::JOB,
    needs_opencl: NEEDS_OPENCL,
    in_folder,
    // With the flush of the log, a stop stays under three seconds.
    stop_timeout: Duration::from_millis(2400),
};

fn in_folder(name: &str, work: &FolderWork) -> GimpsTask {
    job(name, Box::new(FolderOrders::new(Folder(work.folder.clone()))))
}

pub fn of_one(assignment: Assignment, print: fn(&str) -> Result<()>) -> Result<GimpsTask> {
    let home = FolderOrders::new(Folder(own_folder(MEASURE.name)?));
    Ok(job(MEASURE.name, Box::new(OneOrder { assignment, home, print, is_taken_up: false })))
}

fn job(name: &str, orders: Box<dyn Orders>) -> GimpsTask {
    let shared = Arc::new(FactorShared::new(name));
    GimpsTask {
        shared: shared.task.clone(),
        task: shared.clone(),
        coordinator: Box::new(FactorDispatcher::new(shared, orders)),
    }
}

impl Task for FactorShared {
    fn status(&self) -> &Arc<TaskStatus> {
        &self.task.status
    }

    fn has_work(&self, device: &Device) -> bool {
        device.opencl().is_some() && self.search().is_some()
    }

    fn worker(self: Arc<Self>, _: &Device) -> Box<dyn Worker> {
        Box::new(FactorWorker::new(self))
    }
}
