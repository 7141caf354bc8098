//! Probable-prime tests as a task of the rig.

use super::{
    Assignment,
    dispatcher::{PrpDispatcher, SAVING_TIMEOUT},
    orders::{FolderOrders, OneOrder, Orders},
    shared::PrpShared,
    worker::PrpWorker,
};
use crate::{
    mersenne::{
        arith::fft::{MEASURE, NEEDS_OPENCL},
        queue::{Entry, FolderWork, GimpsKind, GimpsTask, own_folder},
    },
    rig::{Device, Task, Worker},
    status::TaskStatus,
};
use anyhow::Result;
use std::{path::PathBuf, sync::Arc, time::Duration};

pub static PRP_TESTS: GimpsKind = GimpsKind {
    name: MEASURE.name,
    title: Assignment::JOB,
    needs_opencl: NEEDS_OPENCL,
    in_folder,
    // With the flush of the log, a stop stays under five seconds.
    stop_timeout: SAVING_TIMEOUT.saturating_add(Duration::from_millis(200)),
};

fn in_folder(name: &str, work: &FolderWork) -> GimpsTask {
    job(name, Box::new(FolderOrders::new(work.folder.clone(), work.proof_power)))
}

pub fn of_one(
    assignment: Assignment,
    folder: Option<PathBuf>,
    proof_power: Option<u32>,
    print: fn(&str) -> Result<()>,
) -> Result<GimpsTask> {
    let home = FolderOrders::new(folder.map_or_else(|| own_folder(MEASURE.name), Ok)?, proof_power);
    Ok(job(MEASURE.name, Box::new(OneOrder { assignment: Some(assignment), home, print, has_read_work_file: false })))
}

fn job(name: &str, orders: Box<dyn Orders>) -> GimpsTask {
    let shared = Arc::new(PrpShared::new(name));
    GimpsTask {
        shared: shared.task.clone(),
        task: shared.clone(),
        coordinator: Box::new(PrpDispatcher::new(shared, orders)),
    }
}

impl Task for PrpShared {
    fn status(&self) -> &Arc<TaskStatus> {
        &self.task.status
    }

    /// The clerk seats an assignment before it takes it off the free ones, so those are looked at first.
    fn has_work(&self, device: &Device) -> bool {
        let has_its_own =
            || self.slots().iter().any(|slot| slot.device.id == device.id() && slot.assignment().is_some());
        let is_any_free = !self.free.lock().is_empty();
        device.opencl().is_some() && (is_any_free || has_its_own())
    }

    fn worker(self: Arc<Self>, _: &Device) -> Box<dyn Worker> {
        Box::new(PrpWorker(self))
    }
}
