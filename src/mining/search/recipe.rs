//! All that an algorithm brings in order to be searched, and the making of searchers from it.

use super::{
    Scan, Searcher,
    cpu::CpuSearcher,
    gpu::{GpuSearcher, Kernels, Tuning},
    selftest,
};
use crate::{
    mining::pow::Algorithm,
    opencl,
    opencl::DeviceInfo,
    rig::{Device, knobs::Choices, tuning_store},
    simd::dispatch::InstructionSet,
};
use anyhow::Result;
use tracing::warn;

pub struct Recipe {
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
    /// For an algorithm that is bound by random reads.
    pub read_bound: Option<ReadBound>,
    /// For an algorithm whose original kernel `bench --baseline` can run.
    pub baseline: Option<BaselineKernel>,
}

pub struct ReadBound {
    pub reads_per_hash: f64,
    pub reads_per_second: fn(&Device) -> Result<f64>,
}

/// A scan and its finds.
pub type Scanned = (Scan, Vec<u32>);

pub struct BaselineKernel {
    /// It is unsafe because the source must keep to the original's interface.
    pub searcher: unsafe fn(&DeviceInfo, &str) -> Result<Box<dyn Searcher>>,
    /// From our launches and then the baseline's: how many finds were compared, and whether they agree.
    pub compare: fn(&[Scanned], &[Scanned]) -> (usize, bool),
}

impl Recipe {
    /// A searcher with exactly these choices, which has passed the self-test.
    pub fn tested_searcher(&'static self, device: &Device, choices: &Choices) -> Result<Box<dyn Searcher>> {
        let mut searcher: Box<dyn Searcher> = match device {
            Device::Cpu { threads, niceness } => {
                Box::new(CpuSearcher::new(self, *threads, *niceness, (self.best_instructions)())?)
            }
            Device::OpenCl(info) => Box::new(GpuSearcher::new(info, &Tuning::new(info, self.kernels, choices)?)?),
        };
        selftest::quick(searcher.as_mut(), self)?;
        Ok(searcher)
    }

    /// The user's choices, then those of `reaperd tune`.
    pub fn tuned(&self, device: &Device, choices: &Choices) -> Choices {
        let knobs = Tuning::knobs(self.kernels);
        let stored = device.opencl().and_then(|info| tuning_store::load(info, self.algorithm.name, &knobs));
        choices.or(&stored.unwrap_or_default())
    }

    /// The searcher to mine with: the tuned one, or else a plainer one.
    pub fn searcher(&'static self, device: &Device, choices: &Choices) -> Result<Box<dyn Searcher>> {
        let choices = self.tuned(device, choices);
        let mut result = self.tested_searcher(device, &choices);
        for fallback in device.opencl().map_or(Vec::new(), |info| Tuning::fallbacks(info, self.kernels, &choices)) {
            let Some(error) = result.as_ref().err().filter(|error| !opencl::is_out_of_memory(error)) else { break };
            warn!("{device}: the tuned {} kernel failed: {error:#}; falling back to the {fallback}", self.algorithm);
            result = self.tested_searcher(device, &fallback.choices());
        }
        result
    }
}
