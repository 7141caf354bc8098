//! Offers each algorithm to `bench`, `tune` and `selftest`.

use super::{
    AlgorithmImpl, NoRoom,
    bench::{self, BenchPlan},
    gpu::KernelConfig,
    selftest,
};
use crate::{
    compute::{Benchmark, ProblemSize, SelfTest, Tunable, Variant, Workload},
    mining::pow::DatasetKey,
    opencl::DeviceInfo,
    platform::storage,
    rig::{
        DeviceContext,
        params::{Choices, GROUP_SIZE, KERNEL, LOCAL_KIB, TuningParam},
    },
    status::{Measure, Rate},
};
use anyhow::{Context, Result};
use std::time::Duration;

const DEFAULT_PERIODS: u32 = 3;
const SMALLEST_GROUP: usize = 32;
const MAX_BASELINE_BYTES: u64 = 4 << 20;

impl Tunable for AlgorithmImpl {
    fn measure(&self) -> Measure {
        self.algorithm.measure()
    }

    fn params(&self) -> Vec<&'static TuningParam> {
        KernelConfig::params(self.kernels)
    }

    fn variant(&self, info: &DeviceInfo, choices: &Choices) -> Result<Variant> {
        let config = KernelConfig::new(info, self.kernels, choices)?;
        Ok(Variant::new(config.choices().or(&choices.only(&[&LOCAL_KIB])), &self.params()))
    }

    /// Both kernels with every setting of the algorithm's own parameters, each at its default group size.
    fn candidates(&self, _: &DeviceInfo) -> Vec<Choices> {
        let of_kernel = |kernel| self.kernels.variants().into_iter().map(move |own| own.with(&KERNEL, kernel));
        ["fast", "plain"].into_iter().flat_map(of_kernel).collect()
    }

    fn refinements(&self, info: &DeviceInfo, best: &Choices) -> Vec<Choices> {
        let sizes = if info.is_gpu { self.kernels.groups(best) } else { &[8, 32] };
        sizes.iter().map(|&group| best.clone().with(&GROUP_SIZE, group)).collect()
    }

    fn smallest(&self) -> Choices {
        self.kernels.smallest().with(&GROUP_SIZE, SMALLEST_GROUP)
    }

    fn may_fall_back(&self, error: &anyhow::Error) -> bool {
        !NoRoom::may_be_transient(error)
    }
}

impl Workload for AlgorithmImpl {
    fn self_test(&'static self, ctx: &DeviceContext, test: SelfTest) -> Result<()> {
        selftest::full(ctx, self, test)
    }

    fn rate(&'static self, ctx: &DeviceContext, choices: &Choices, span: Duration) -> Result<Rate> {
        let plan = BenchPlan { first: self.default_dataset(ctx.device())?, periods: 1, span };
        let (report, _) = bench::measure(ctx, self, choices, plan)?;
        Ok(report.timing.hashes_per_second)
    }

    fn bench_flags(&self) -> Vec<&'static str> {
        let of_schedule = self.algorithm.schedule.iter().flat_map(|_| ["height", "periods"]);
        of_schedule.chain(self.baseline.map(|_| "baseline")).collect()
    }

    fn benchmark(&'static self, size: ProblemSize) -> Result<Benchmark> {
        let algorithm = self.algorithm;
        let first = size.height.map_or(Ok(DatasetKey::today(algorithm)), |height| DatasetKey::at(algorithm, height))?;
        let periods = size.periods.unwrap_or(if algorithm.schedule.is_some() { DEFAULT_PERIODS } else { 1 });
        Ok(Box::new(move |ctx, choices, span| {
            let baseline = size.baseline.map(|path| {
                storage::read_text(&path, MAX_BASELINE_BYTES).with_context(|| format!("cannot read {}", path.display()))
            });
            bench::run(ctx, self, choices, BenchPlan { first, periods, span }, baseline.transpose()?.as_deref())
        }))
    }
}
