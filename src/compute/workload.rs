//! What a job offers so that its kernels can be chosen, tuned, self-tested and benchmarked.

use super::bench::{Benchmark, ProblemSize};
use crate::{
    opencl::{self, Context, DeviceInfo, Source},
    rig::{
        Device, DeviceContext,
        params::{Choices, TuningParam},
    },
    status::{Measure, Rate},
};
use anyhow::Result;
use std::time::Duration;

/// One way to build a workload's kernels.
#[derive(Clone)]
pub struct Variant {
    pub choices: Choices,
    pub description: String,
    /// Variants with the same key build the same kernels.
    pub key: String,
}

impl Variant {
    pub fn new(choices: Choices, params: &[&TuningParam]) -> Self {
        let description = choices.describe(params);
        Self { choices, key: description.clone(), description }
    }
}

/// Kernels that can be built in several variants.
pub trait Tunable: Sync {
    /// Its name is the workload's name on the command line, in the config and in `tuning.json`.
    fn measure(&self) -> Measure;

    fn params(&self) -> Vec<&'static TuningParam>;

    /// Fills in the device's default for each choice that is left open. Fails if the result does not fit the device.
    fn variant(&self, info: &DeviceInfo, choices: &Choices) -> Result<Variant>;

    /// What is timed besides the default, the most promising first. They need not fit the device, or be distinct.
    fn candidates(&self, info: &DeviceInfo) -> Vec<Choices>;

    /// What only `tune` and the long self-test have the time for.
    fn further_candidates(&self, _: &DeviceInfo) -> Vec<Choices> {
        Vec::new()
    }

    /// What is timed on top of the best candidate.
    fn refinements(&self, info: &DeviceInfo, best: &Choices) -> Vec<Choices>;

    /// Whether a result that an earlier release stored for every problem leaves nothing to time.
    fn is_settled_by(&self, _stored: &Choices) -> bool {
        true
    }

    /// A variant that asks little of a GPU's registers and memory, to fall back on before the plain kernel.
    fn smallest(&self) -> Choices;

    /// What is left to fall back on after the plain kernel.
    fn last_resorts(&self) -> Vec<Choices> {
        Vec::new()
    }

    /// Whether another variant might avoid this error.
    fn may_fall_back(&self, error: &anyhow::Error) -> bool {
        !opencl::is_out_of_memory(error)
    }
}

pub struct SelfTest<'a> {
    pub variants: &'a [Choices],
    /// The long test adds launches of full size.
    pub is_long: bool,
    /// Gets each tested kernel's description and result.
    pub report: &'a mut dyn FnMut(&str, Result<()>) -> Result<()>,
}

/// One algorithm of a job, as `selftest`, `tune` and `bench` run it. Choices are taken as they are, with no fallback.
pub trait Workload: Tunable {
    /// Fails with the cause if the device cannot run it at all.
    fn check_suits(&self, _: &Device) -> Result<()> {
        Ok(())
    }

    fn self_test(&'static self, ctx: &DeviceContext, test: SelfTest) -> Result<()>;

    /// The problem that `bench` times with these flags, or without any a typical one that fits the device.
    fn problem(&'static self, info: &DeviceInfo, size: Option<&ProblemSize>) -> Result<Box<dyn Problem>>;

    /// The fields of [`ProblemSize`] that it takes.
    fn bench_flags(&self) -> Vec<&'static str>;

    /// Fails if there is no such problem.
    fn benchmark(&'static self, size: ProblemSize) -> Result<Benchmark>;
}

/// One instance of a workload, on which its variants are compared.
pub trait Problem {
    fn workload(&self) -> &'static dyn Workload;

    /// Problems of the same size share their tuning. `None` if the size does not matter.
    fn size(&self) -> Option<String> {
        None
    }

    /// As [`Tunable::variant`], for this problem.
    fn variant(&self, info: &DeviceInfo, choices: &Choices) -> Result<Variant> {
        self.workload().variant(info, choices)
    }

    /// As [`Tunable::refinements`], for this problem.
    fn refinements(&self, info: &DeviceInfo, best: &Choices) -> Vec<Choices> {
        self.workload().refinements(info, best)
    }

    /// The programs that [`Self::rate`] builds. Fails if the problem does not fit the device.
    fn sources(&self, info: &DeviceInfo, choices: &Choices) -> Result<Vec<Source>>;

    /// An OpenCL context with data that the trials need.
    fn context(&self) -> Option<Context> {
        None
    }

    /// Builds the variant, and returns its rate over `span` if it passes its self-test.
    fn rate(&mut self, ctx: &DeviceContext, choices: &Choices, span: Duration) -> Result<Rate>;
}
