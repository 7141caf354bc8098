//! Mining as a task of the rig: keeps its devices scanning, and checks everything that they report.

mod build_queue;
mod checker;
mod engine;
mod miner;
mod oversized;
mod unsuited;
mod verifier;
mod worker;

pub use miner::Miner;

use crate::{
    rig::{Device, Task, Worker},
    status::TaskStatus,
};
use std::{sync::Arc, time::Duration};
use worker::MiningWorker;

impl Task for Miner {
    fn status(&self) -> &Arc<TaskStatus> {
        &self.account.task
    }

    /// A pool that was passed over for this device's sake gives no job, so a try that is due counts as work.
    fn has_work(&self, device: &Device) -> bool {
        match self.allocator.job(Duration::ZERO) {
            Some(job) => {
                let dataset = job.template.header.dataset();
                !self.unsuited.is_waiting(device, dataset.algorithm) && !self.oversized.includes(device, dataset)
            }
            None => self.unsuited.of(device).iter().any(|&algorithm| !self.unsuited.is_waiting(device, algorithm)),
        }
    }

    fn worker(self: Arc<Self>, device: &Device) -> Box<dyn Worker> {
        Box::new(MiningWorker::new(self, device.clone()))
    }
}
