//! What an algorithm must supply to be searched, and how a searcher is built from that.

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
    /// May report finds past the scan's end, and in any order.
    pub search_on_cpu: fn(InstructionSet, &Scan) -> Vec<u32>,
    pub best_instructions: fn() -> InstructionSet,
    /// The size of a table of known answers. The reference code must hash this many nonces in a moment.
    pub known_nonces: u32,
    /// Whether a kernel may lose a find, less than once in a million, to be faster.
    pub may_lose_finds: bool,
    /// The nonces of one launch on a large GPU, for the long self-test.
    pub large_launch: u32,
    /// `bench` scans for one find in this many hashes.
    pub hashes_per_bench_find: u64,
    /// Starts to build the epoch's light cache in the background, and returns whether it is ready. The reference code
    /// computes a DAG's entries from it.
    pub light_cache: Option<fn(DatasetKey) -> bool>,
    /// What one hash takes on a slow core, if that is long enough to limit how many finds can be verified.
    pub slow_hash: Option<Duration>,
    /// For an algorithm that is bound by one kind of operation.
    pub bound: Option<Bound>,
    /// For an algorithm whose original kernel `bench --baseline` can run.
    pub baseline: Option<BaselineKernel>,
}

#[derive(Clone, Copy)]
pub struct Bound {
    pub operation: Operation,
    pub per_hash: f64,
    /// Measures the device. `None` where that operation is not the limit.
    pub per_second: fn(&Device, DatasetKey) -> Result<Option<f64>>,
}

#[derive(Clone, Copy)]
pub enum Operation {
    RandomRead,
    /// Of two 32-bit words.
    WideProduct,
}

/// A scan and its finds.
pub type Scanned = (Scan, Vec<u32>);

#[derive(Clone, Copy)]
pub struct BaselineKernel {
    /// Unsafe, because the source must keep to the original kernel's interface.
    pub searcher: unsafe fn(&DeviceInfo, &str) -> Result<Box<dyn Searcher>>,
    /// Takes our launches and the baseline's. Returns how many finds were compared, and whether they agree.
    pub compare: fn(&[Scanned], &[Scanned]) -> (usize, bool),
}

impl AlgorithmImpl {
    /// Returns whether the reference code can hash headers of this dataset without a long wait. Never blocks.
    pub fn request_light_cache(&self, dataset: DatasetKey) -> bool {
        self.light_cache.is_none_or(|request| request(dataset))
    }

    /// How many finds the CPU can verify in this time.
    pub fn checks_in(&self, span: Duration) -> f64 {
        self.slow_hash.map_or(f64::INFINITY, |hash_time| span.div_duration_f64(hash_time))
    }

    pub fn known_answers(&self, dataset: DatasetKey) -> KnownAnswers {
        KnownAnswers { dataset, nonces: self.known_nonces, may_lose_finds: self.may_lose_finds }
    }

    /// The dataset for `tune` and the long self-test: today's on a GPU with ample memory, and otherwise epoch 0.
    pub fn default_dataset(&self, info: Option<&DeviceInfo>) -> Result<DatasetKey> {
        let today = DatasetKey::today(self.algorithm);
        match info.is_some_and(|info| info.is_gpu && today.dag_bytes() < info.memory / 8 * 7) {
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
