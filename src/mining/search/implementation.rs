//! All that an algorithm brings in order to be searched, and the making of searchers from it.

use super::{
    KnownAnswers, Scan, Searcher,
    cpu::CpuSearcher,
    gpu::{GpuSearcher, KernelConfig, Kernels},
    selftest,
};
use crate::{
    mining::pow::{Algorithm, DatasetKey},
    opencl::DeviceInfo,
    rig::{Device, params::Choices},
    simd::dispatch::InstructionSet,
};
use anyhow::Result;
use std::time::Duration;

pub struct AlgorithmImpl {
    pub algorithm: Algorithm,
    pub kernels: &'static dyn Kernels,
    /// It may report finds past the scan's end, and in any order.
    pub search_on_cpu: fn(InstructionSet, &Scan) -> Vec<u32>,
    pub best_instructions: fn() -> InstructionSet,
    /// The nonces that the plain code hashes in a moment, for a table of known answers.
    pub known_nonces: u32,
    /// The nonces of one launch on a large GPU, for the long self-test.
    pub large_launch: u32,
    /// `bench` scans for one find in this many hashes.
    pub hashes_per_bench_find: u64,
    /// For an algorithm with a DAG.
    pub light_cache: Option<LightCacheSpec>,
    /// For an algorithm that is bound by random reads.
    pub read_bound: Option<ReadBound>,
    /// For an algorithm whose original kernel `bench --baseline` can run.
    pub baseline: Option<BaselineKernel>,
}

/// What the plain hash needs of the host.
#[derive(Clone, Copy)]
pub struct LightCacheSpec {
    /// Has an era's data made in the background. Returns whether it is there.
    pub request: fn(DatasetKey) -> bool,
    /// What one hash takes on a slow core.
    pub hash_time: Duration,
}

#[derive(Clone, Copy)]
pub struct ReadBound {
    pub reads_per_hash: f64,
    /// `None` on a device where something else binds.
    pub reads_per_second: fn(&Device, DatasetKey) -> Result<Option<f64>>,
}

/// A scan and its finds.
pub type Scanned = (Scan, Vec<u32>);

#[derive(Clone, Copy)]
pub struct BaselineKernel {
    /// It is unsafe because the source must keep to the original's interface.
    pub searcher: unsafe fn(&DeviceInfo, &str) -> Result<Box<dyn Searcher>>,
    /// From our launches and then the baseline's: how many finds were compared, and whether they agree.
    pub compare: fn(&[Scanned], &[Scanned]) -> (usize, bool),
}

impl AlgorithmImpl {
    /// Returns whether the plain hash can take headers of this era without a long wait. It never blocks.
    pub fn request_light_cache(&self, dataset: DatasetKey) -> bool {
        self.light_cache.as_ref().is_none_or(|light_cache| (light_cache.request)(dataset))
    }

    /// How many finds the CPU checks in this time. For most algorithms that is no concern.
    pub fn checks_in(&self, span: Duration) -> f64 {
        self.light_cache.as_ref().map_or(f64::INFINITY, |light_cache| span.div_duration_f64(light_cache.hash_time))
    }

    pub fn known_answers(&self, dataset: DatasetKey) -> KnownAnswers {
        KnownAnswers { dataset, nonces: self.known_nonces }
    }

    /// Where `tune` and the long self-test work: at today's size on a GPU with ample room, and else at a chain's start.
    pub fn default_dataset(&self, device: &Device) -> Result<DatasetKey> {
        let today = DatasetKey::today(self.algorithm);
        match device.opencl().is_some_and(|info| info.is_gpu && today.dag_bytes() < info.memory / 8 * 7) {
            true => Ok(today),
            false => Ok(DatasetKey::at(self.algorithm, 0)?),
        }
    }

    /// A searcher with exactly these choices, which has passed the self-test.
    pub fn tested_searcher(&'static self, device: &Device, choices: &Choices) -> Result<Box<dyn Searcher>> {
        self.request_light_cache(DatasetKey::trial(self.algorithm));
        let mut searcher: Box<dyn Searcher> = match device {
            Device::Cpu { threads, niceness } => {
                Box::new(CpuSearcher::new(self, *threads, *niceness, (self.best_instructions)())?)
            }
            Device::OpenCl(info) => Box::new(GpuSearcher::new(info, &KernelConfig::new(info, self.kernels, choices)?)?),
        };
        selftest::quick(searcher.as_mut(), self)?;
        Ok(searcher)
    }
}
