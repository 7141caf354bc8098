//! Offers each algorithm to `bench`, `tune` and `selftest`.

use super::{
    AlgorithmImpl, MiningProblem, NoRoom,
    bench::{self, BenchPlan},
    gpu::KernelConfig,
    selftest,
};
use crate::{
    compute::{Benchmark, Problem, ProblemSize, SelfTest, Tunable, Variant, Workload},
    mining::pow::DatasetKey,
    opencl::DeviceInfo,
    platform::storage,
    rig::{
        DeviceContext,
        params::{Choices, GROUP_SIZE, LOCAL_KIB, TuningParam},
    },
    status::Measure,
};
use anyhow::{Context, Result};

/// Where each period has a program, and so a rate, of its own.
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

    /// The fast kernel with each setting of the algorithm's own parameters, at its default group size.
    fn candidates(&self, _: &DeviceInfo) -> Vec<Choices> {
        let fast = self.kernels.variants().into_iter().map(|own| own.with_kernel(true));
        fast.chain([Choices::default().with_kernel(false)]).collect()
    }

    fn further_candidates(&self, _: &DeviceInfo) -> Vec<Choices> {
        let all = [self.kernels.variants(), self.kernels.further_variants()].concat();
        [true, false].iter().flat_map(|&is_fast| all.iter().map(move |own| own.clone().with_kernel(is_fast))).collect()
    }

    fn refinements(&self, info: &DeviceInfo, best: &Choices) -> Vec<Choices> {
        let sizes = if info.is_gpu { self.kernels.groups(best) } else { &[8, 32] };
        let own = self.kernels.refinements(info).into_iter().map(|own| own.or(best));
        own.chain(sizes.iter().map(|&group| best.clone().with(&GROUP_SIZE, group))).collect()
    }

    fn smallest(&self) -> Choices {
        self.kernels.smallest().with(&GROUP_SIZE, SMALLEST_GROUP)
    }

    fn may_fall_back(&self, error: &anyhow::Error) -> bool {
        !NoRoom::may_be_transient(error)
    }
}

impl AlgorithmImpl {
    fn dataset_of(&self, size: &ProblemSize) -> Result<DatasetKey> {
        let today = DatasetKey::today(self.algorithm);
        Ok(size.height.map_or(Ok(today), |height| DatasetKey::at(self.algorithm, height))?)
    }
}

impl Workload for AlgorithmImpl {
    fn self_test(&'static self, ctx: &DeviceContext, test: SelfTest) -> Result<()> {
        selftest::full(ctx, self, test)
    }

    fn problem(&'static self, info: &DeviceInfo, size: Option<&ProblemSize>) -> Result<Box<dyn Problem>> {
        let dataset = size.map_or_else(|| self.default_dataset(Some(info)), |size| self.dataset_of(size))?;
        Ok(Box::new(MiningProblem::new(self, dataset)))
    }

    fn bench_flags(&self) -> Vec<&'static str> {
        let of_schedule = self.algorithm.schedule.iter().flat_map(|_| ["height", "periods"]);
        of_schedule.chain(self.baseline.map(|_| "baseline")).collect()
    }

    fn benchmark(&'static self, size: ProblemSize) -> Result<Benchmark> {
        let first = self.dataset_of(&size)?;
        let periods = size.periods.unwrap_or(if self.algorithm.schedule.is_some() && !first.is_table() {
            DEFAULT_PERIODS
        } else {
            1
        });
        Ok(Box::new(move |ctx, choices, span| {
            let baseline = size.baseline.map(|path| {
                storage::read_text(&path, MAX_BASELINE_BYTES).with_context(|| format!("cannot read {}", path.display()))
            });
            bench::run(ctx, self, choices, BenchPlan { first, periods, span }, baseline.transpose()?.as_deref())
        }))
    }
}
