//! What an algorithm must supply to be searched on an OpenCL device.

use super::KernelConfig;
use crate::{
    mining::{
        pow::DatasetKey,
        search::{BuildStage, BuiltDataset, Readiness, Scan},
    },
    opencl::{self, Arg, Context, DeviceInfo, Event, Program, Queue, Source},
    rig::params::{Choices, TuningParam},
};
use anyhow::Result;
use std::ops::RangeInclusive;

pub trait Kernels: Sync {
    /// Adds the algorithm's files and macros to the common source.
    fn source(&self, info: &DeviceInfo, common: Source, config: &KernelConfig) -> Source;
    fn plan(&self, context: &Context, program: &Program, config: &KernelConfig) -> opencl::Result<Box<dyn Plan>>;

    /// The program that is compiled for each period, if there is one. Fails if the dataset does not fit the device.
    /// `dag_buffers` is known once the DAG has been built.
    fn dataset_source(
        &self,
        _info: &DeviceInfo,
        _config: &KernelConfig,
        _dataset: DatasetKey,
        _dag_buffers: Option<usize>,
    ) -> Result<Option<Source>> {
        Ok(None)
    }

    /// The group sizes that the tuner tries on a GPU. The first is the default, which is halved until it fits.
    fn groups(&self, own: &Choices) -> &'static [usize];

    /// The bytes of local memory that a work-group needs, or `None` if the kernel cannot have this group size.
    fn local_memory(&self, _config: &KernelConfig) -> Option<usize> {
        Some(0)
    }

    /// The algorithm's own tuning parameters, besides `kernel` and `work_group_size`.
    fn params(&self) -> &'static [&'static TuningParam] {
        &[]
    }

    /// A value for each of [`Self::params`].
    fn defaults(&self, _info: &DeviceInfo, _is_fast: bool) -> Choices {
        Choices::default()
    }

    /// The settings of [`Self::params`] that the tuner tries.
    fn variants(&self) -> Vec<Choices> {
        vec![Choices::default()]
    }

    /// Settings that are never faster, for the long self-test.
    fn further_variants(&self) -> Vec<Choices> {
        Vec::new()
    }

    /// What the tuner tries on top of the best variant, besides the group sizes.
    fn refinements(&self, _info: &DeviceInfo) -> Vec<Choices> {
        Vec::new()
    }

    /// The settings of [`Self::params`] that ask least of a device.
    fn smallest(&self) -> Choices {
        Choices::default()
    }

    /// Compares the kernel's building blocks with the CPU, and names the first that differs.
    fn check_stages(&self, _info: &DeviceInfo, _config: &KernelConfig) -> Result<()> {
        Ok(())
    }
}

/// One algorithm's kernels and memory.
pub trait Plan: Send {
    fn launch_sizes(&self) -> RangeInclusive<u32>;

    /// See `Searcher::prepare`. Any launch in flight is for the dataset of the previous call, and uses the same DAG.
    fn prepare(&mut self, _dataset: DatasetKey) -> Result<Readiness> {
        Ok(Readiness::Ready)
    }

    fn built_dataset(&self) -> Option<BuiltDataset> {
        None
    }

    fn adopt(&mut self, _built: BuiltDataset) {}

    fn enable_prefetch(&mut self, _may_fall_back: bool) {}

    fn background_build(&self) -> Option<BuildStage> {
        None
    }

    /// Queues the search. `output` is the `Scan` and the buffer for finds, every search kernel's first arguments.
    ///
    /// # Safety
    ///
    /// The scan must be the one in `output` and at most the largest launch, and the buffer must hold
    /// `FIND_CAPACITY` finds.
    unsafe fn launch(&self, queue: &Queue, slot: usize, scan: &Scan, output: [Arg; 2]) -> opencl::Result<Event>;
}
