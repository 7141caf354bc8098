//! Trial factoring as a task of the rig.

use super::Assignment;
use super::MEASURE;
use super::device::NEEDS_OPENCL;
use super::dispatcher::FactorClerk;
use super::orders::FolderOrders;
use super::orders::OneOrder;
use super::orders::Orders;
use super::shared::Desk;
use super::worker::FactorWorker;
use crate::mersenne::queue::Entry;
use crate::mersenne::queue::Folder;
use crate::mersenne::queue::FolderWork;
use crate::mersenne::queue::Job;
use crate::mersenne::queue::JobKind;
use crate::mersenne::queue::own_folder;
use crate::rig::Device;
use crate::rig::Task;
use crate::rig::Worker;
use crate::status::TaskStatus;
use anyhow::Result;
use std::sync::Arc;
use std::time::Duration;

pub static FACTORING: JobKind = JobKind {
    name: MEASURE.name,
    title: Assignment::JOB,
    needs_opencl: NEEDS_OPENCL,
    in_folder,
    // With the flush of the log, a stop stays under three seconds.
    stop_timeout: Duration::from_millis(2400),
};

fn in_folder(name: &str, work: &FolderWork) -> Job {
    job(name, Box::new(FolderOrders::new(Folder(work.folder.clone()))))
}

pub fn of_one(assignment: Assignment, print: fn(&str) -> Result<()>) -> Result<Job> {
    let home = FolderOrders::new(Folder(own_folder(MEASURE.name)?));
    Ok(job(MEASURE.name, Box::new(OneOrder { assignment, home, print, is_taken_up: false })))
}

fn job(name: &str, orders: Box<dyn Orders>) -> Job {
    let desk = Arc::new(Desk::new(name));
    Job { office: desk.office.clone(), task: desk.clone(), clerk: Box::new(FactorClerk::new(desk, orders)) }
}

impl Task for Desk {
    fn status(&self) -> &Arc<TaskStatus> {
        &self.office.status
    }

    fn has_work(&self, device: &Device) -> bool {
        device.opencl().is_some() && self.search().is_some()
    }

    fn worker(self: Arc<Self>, _: &Device) -> Box<dyn Worker> {
        Box::new(FactorWorker::new(self))
    }
}
