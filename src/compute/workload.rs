//! What a job offers so that its kernels can be chosen, tuned, self-tested and benchmarked.

use super::bench::{Benchmark, ProblemSize};
use crate::{
    opencl::{self, DeviceInfo},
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

    /// What `tune` and the long self-test try besides the default. They need not fit the device, or be distinct.
    fn candidates(&self, info: &DeviceInfo) -> Vec<Choices>;

    /// What `tune` tries on top of the best candidate.
    fn refinements(&self, info: &DeviceInfo, best: &Choices) -> Vec<Choices>;

    /// A variant that asks little of a GPU's registers and memory, to fall back on before the plain kernel.
    fn smallest(&self) -> Choices;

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
    fn suits(&self, _: &Device) -> bool {
        true
    }

    fn self_test(&'static self, ctx: &DeviceContext, test: SelfTest) -> Result<()>;

    /// The rate over `span`, if the results are right.
    fn rate(&'static self, ctx: &DeviceContext, choices: &Choices, span: Duration) -> Result<Rate>;

    /// The fields of [`ProblemSize`] that it takes.
    fn bench_flags(&self) -> Vec<&'static str>;

    /// Fails if there is no such problem.
    fn benchmark(&'static self, size: ProblemSize) -> Result<Benchmark>;
}
