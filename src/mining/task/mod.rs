//! Mining as a task of the rig: keeps its devices scanning, and checks everything that they report.
//!
//! The devices share one [`Miner`]. Each runs a `worker`, whose `build_queue` builds an `engine` for each algorithm.
//! The engine launches scans, sends finds to the `verifier`, and asks its `checker` when to test the device. `limits`
//! records what a device cannot mine for now, and `tuning` lends the device to the tuner.

mod build_queue;
mod checker;
mod engine;
mod limits;
mod miner;
mod tuning;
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

    /// A pool that was skipped because this device failed gives no job, so a retry that is due counts as work.
    fn has_work(&self, device: &Device) -> bool {
        match self.allocator.job(Duration::ZERO) {
            Some(job) => {
                let dataset = job.template.header.dataset();
                !self.limits.is_waiting(device, dataset.algorithm) && !self.limits.is_too_large(device, dataset)
            }
            None => self.limits.is_retry_due(device),
        }
    }

    fn worker(self: Arc<Self>, device: &Device) -> Box<dyn Worker> {
        Box::new(MiningWorker::new(self, device.clone()))
    }
}
