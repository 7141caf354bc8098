//! Searching on an OpenCL device.
//!
//! An algorithm's [`Kernels`] and a [`KernelConfig`] give a [`Plan`], which holds the built kernels and their memory.
//! [`GpuSearcher`] launches that plan on each [`Slot`] in turn, and collects the finds.

mod config;
mod kernels;
mod slices;
mod slot;
mod split_buffer;
#[cfg(test)]
mod tests;

pub use config::KernelConfig;
pub use kernels::{Kernels, Plan};
pub use slices::{Slice, SlicedBuild};
pub use slot::{Slot, scan_words};
pub use split_buffer::{MAX_BUFFERS, SplitBuffer, allocate_now};

use super::{BuildStage, BuiltDataset, FIND_CAPACITY, Readiness, Scan, Searcher};
use crate::{
    compute::IN_FLIGHT,
    mining::pow::DatasetKey,
    opencl::{self, Context, DeviceInfo, Event, Queue, Source},
    platform::storage,
};
use anyhow::{Context as _, Result, ensure};
use std::{collections::VecDeque, ops::RangeInclusive};

pub struct GpuSearcher {
    // First, because dropping a queue waits for the kernels that use the plan.
    slots: Vec<Slot>,
    plan: Box<dyn Plan>,
    /// This queue runs no kernel, so a write through it can reach a kernel that is running.
    side_queue: Queue,
    running: VecDeque<(usize, Scan, Event)>,
    /// The dataset of the latest `prepare`.
    dataset: Option<DatasetKey>,
    description: String,
}

impl GpuSearcher {
    pub fn new(info: &DeviceInfo, config: &KernelConfig) -> Result<Self> {
        Self::in_context(config, || Context::new(info, storage::cache_folder()))
    }

    pub fn in_context(config: &KernelConfig, context: impl FnOnce() -> opencl::Result<Context>) -> Result<Self> {
        Self::from_source(config, context, |info| config.common_source(info))
    }

    /// Uses the DAG if it can, in place of building the same one.
    pub fn adopt(&mut self, built: BuiltDataset) {
        self.plan.adopt(built);
    }

    fn from_source(
        config: &KernelConfig,
        context: impl FnOnce() -> opencl::Result<Context>,
        common: impl FnOnce(&DeviceInfo) -> Source,
    ) -> Result<Self> {
        let build = || -> opencl::Result<Self> {
            let context = context()?;
            let program = config.kernels.source(&context.device, common(&context.device), config).build(&context)?;
            Ok(Self {
                slots: (0..IN_FLIGHT).map(|number| Slot::new(&context, number)).collect::<opencl::Result<_>>()?,
                plan: config.kernels.plan(&context, &program, config)?,
                side_queue: context.queue()?,
                running: VecDeque::new(),
                dataset: None,
                description: config.to_string(),
            })
        };
        build().map_err(|error| match error {
            opencl::Error::OutOfMemory { .. } => error.into(),
            _ => anyhow::anyhow!([vec![error.to_string()], opencl::access_hints()].concat().join("; ")),
        })
    }
}

impl Searcher for GpuSearcher {
    fn describe(&self) -> String {
        self.description.clone()
    }

    fn launch_sizes(&self) -> RangeInclusive<u32> {
        self.plan.launch_sizes()
    }

    fn prepare(&mut self, dataset: DatasetKey) -> Result<Readiness> {
        let mut running = self.running.iter().map(|(_, scan, _)| scan.header.dataset());
        if self.dataset != Some(dataset) && running.any(|own| Some(own) != self.dataset || !own.has_dag_of(dataset)) {
            return Ok(Readiness::Waiting);
        }
        self.dataset = Some(dataset);
        self.plan.prepare(dataset)
    }

    fn built_dataset(&self) -> Option<BuiltDataset> {
        self.plan.built_dataset()
    }

    fn enable_prefetch(&mut self, may_fall_back: bool) {
        self.plan.enable_prefetch(may_fall_back);
    }

    fn background_build(&self) -> Option<BuildStage> {
        self.plan.background_build()
    }

    fn start(&mut self, scan: &Scan) -> Result<()> {
        ensure!(self.running.len() < IN_FLIGHT, "no room for the launch");
        let slot = self.running.back().map_or(0, |(slot, ..)| (slot + 1) % IN_FLIGHT);
        self.running.push_back((slot, *scan, self.slots[slot].launch(&*self.plan, scan)?));
        Ok(())
    }

    fn finish(&mut self) -> Result<Vec<u32>> {
        let (slot, scan, event) = self.running.pop_front().context("no launch is running")?;
        self.slots[slot].collect(&*self.plan, &scan, &event)
    }

    /// Cancels a launch by making its find count overflow. OpenCL does not promise that a running kernel sees the
    /// write. Where it does not, the launch runs to its end.
    fn finish_unless(&mut self, is_void: &dyn Fn() -> bool) -> Result<Option<Vec<u32>>> {
        let (slot, scan, event) = self.running.pop_front().context("no launch is running")?;
        let mut is_cut = false;
        event.watch(|| {
            // Written at every poll, because a launch that has yet to begin will clear the count.
            is_cut |= is_void();
            if is_cut { self.side_queue.write(&self.slots[slot].finds, &[FIND_CAPACITY + 1]) } else { Ok(()) }
        })?;
        if is_cut {
            // A write that came late would spoil the next launch in this slot.
            self.side_queue.finish()?;
            return Ok(None);
        }
        self.slots[slot].collect(&*self.plan, &scan, &event).map(Some)
    }
}

/// From one work-group for each compute unit up to `max_nonces`, in whole groups.
pub fn launch_sizes(info: &DeviceInfo, nonces_per_group: usize, max_nonces: usize) -> RangeInclusive<u32> {
    let groups = (max_nonces / nonces_per_group).max(1);
    (groups.min(info.compute_units) * nonces_per_group) as u32..=(groups * nonces_per_group) as u32
}
