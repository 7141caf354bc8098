//! Probable-prime tests as a task of the rig.

use super::Assignment;
use super::MEASURE;
use super::dispatcher::PrpClerk;
use super::dispatcher::SAVING_TIMEOUT;
use super::orders::FolderOrders;
use super::orders::OneOrder;
use super::orders::Orders;
use super::shared::Desk;
use super::worker::PrpWorker;
use crate::mersenne::arith::fft::NEEDS_OPENCL;
use crate::mersenne::queue::Entry;
use crate::mersenne::queue::FolderWork;
use crate::mersenne::queue::Job;
use crate::mersenne::queue::JobKind;
use crate::mersenne::queue::own_folder;
use crate::rig::Device;
use crate::rig::Task;
use crate::rig::Worker;
use crate::status::TaskStatus;
use anyhow::Result;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

pub static PRP_TESTS: JobKind = JobKind {
    name: MEASURE.name,
    title: Assignment::JOB,
    needs_opencl: NEEDS_OPENCL,
    in_folder,
    // With the flush of the log, a stop stays under five seconds.
    stop_timeout: SAVING_TIMEOUT.saturating_add(Duration::from_millis(200)),
};

fn in_folder(name: &str, work: &FolderWork) -> Job {
    job(name, Box::new(FolderOrders::new(work.folder.clone(), work.proof_power)))
}

pub fn of_one(
    assignment: Assignment,
    folder: Option<PathBuf>,
    proof_power: Option<u32>,
    print: fn(&str) -> Result<()>,
) -> Result<Job> {
    let home = FolderOrders::new(folder.map_or_else(|| own_folder(MEASURE.name), Ok)?, proof_power);
    Ok(job(MEASURE.name, Box::new(OneOrder { assignment: Some(assignment), home, print, has_read_work_file: false })))
}

fn job(name: &str, orders: Box<dyn Orders>) -> Job {
    let desk = Arc::new(Desk::new(name));
    Job { office: desk.office.clone(), task: desk.clone(), clerk: Box::new(PrpClerk::new(desk, orders)) }
}

impl Task for Desk {
    fn status(&self) -> &Arc<TaskStatus> {
        &self.office.status
    }

    /// The clerk seats an assignment before it takes it off the free ones, so those are looked at first.
    fn has_work(&self, device: &Device) -> bool {
        let has_its_own =
            || self.seats().iter().any(|seat| seat.device.id == device.id() && seat.assignment().is_some());
        let is_any_free = !self.free.lock().is_empty();
        device.opencl().is_some() && (is_any_free || has_its_own())
    }

    fn worker(self: Arc<Self>, _: &Device) -> Box<dyn Worker> {
        Box::new(PrpWorker(self))
    }
}
