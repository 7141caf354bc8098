//! Offers each algorithm to `bench`, `tune` and `selftest`.

use super::{AlgorithmImpl, NoRoom, bench, bench::BenchPlan, gpu::KernelConfig, selftest};
use crate::{
    compute::{Benchmark, ProblemSize, TestReport, Tunable, Variant, Workload},
    mining::pow::DatasetKey,
    opencl::DeviceInfo,
    platform::storage,
    rig::{
        DeviceContext,
        params::{Choices, GROUP_SIZE, TuningParam},
    },
    status::{Measure, Rate},
};
use anyhow::{Context, Result};
use std::time::Duration;

const DEFAULT_PERIODS: u32 = 3;
const MAX_BASELINE_BYTES: u64 = 4 << 20;

impl Tunable for AlgorithmImpl {
    fn measure(&self) -> Measure {
        self.algorithm.measure()
    }

    fn params(&self) -> Vec<&'static TuningParam> {
        KernelConfig::params(self.kernels)
    }

    fn variant(&self, info: &DeviceInfo, choices: &Choices) -> Result<Variant> {
        Ok(Variant::new(KernelConfig::new(info, self.kernels, choices)?.choices(), &self.params()))
    }

    fn candidates(&self, info: &DeviceInfo) -> Result<Vec<Choices>> {
        Ok(KernelConfig::variants(info, self.kernels).iter().map(KernelConfig::choices).collect())
    }

    fn refinements(&self, info: &DeviceInfo, best: &Choices) -> Result<Vec<Choices>> {
        Ok(KernelConfig::new(info, self.kernels, best)?.with_other_group_sizes(info))
    }

    fn safer(&self, failed: &Choices) -> Option<Choices> {
        Some(self.kernels.safer(failed)?.or(failed).with(&GROUP_SIZE, None::<usize>))
    }

    fn may_fall_back(&self, error: &anyhow::Error) -> bool {
        !NoRoom::may_be_transient(error)
    }
}

impl Workload for AlgorithmImpl {
    fn self_test(
        &'static self,
        ctx: &DeviceContext,
        variants: &[Choices],
        long: bool,
        report: TestReport,
    ) -> Result<()> {
        selftest::full(ctx, self, variants, long, report)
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
