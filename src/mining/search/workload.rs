//! Offers each algorithm to `tune` and `selftest`.

use super::{AlgorithmImpl, bench, gpu::KernelConfig, selftest};
use crate::{
    compute::{Variant, Workload},
    opencl::DeviceInfo,
    rig::{DeviceContext, params::Choices},
    status::{Measure, Rate},
};
use anyhow::Result;
use std::time::Duration;

fn variant(config: KernelConfig) -> Variant {
    Variant { choices: config.choices(), description: config.to_string() }
}

impl Workload for AlgorithmImpl {
    fn measure(&self) -> Measure {
        self.algorithm.measure()
    }

    fn self_test(
        &'static self,
        ctx: &DeviceContext,
        long: bool,
        report: &mut dyn FnMut(&str, Result<()>) -> Result<()>,
    ) -> Result<()> {
        selftest::full(ctx, self, long, report)
    }

    fn variants(&self, info: &DeviceInfo) -> Result<Vec<Variant>> {
        let default = KernelConfig::new(info, self.kernels, &Choices::default())?;
        let others = KernelConfig::variants(info, self.kernels).into_iter().filter(|other| *other != default);
        Ok([default.clone()].into_iter().chain(others).map(variant).collect())
    }

    fn refinements(&self, info: &DeviceInfo, best: &Variant) -> Result<Vec<Variant>> {
        Ok(KernelConfig::new(info, self.kernels, &best.choices)?.regrouped(info).into_iter().map(variant).collect())
    }

    fn rate(&'static self, ctx: &DeviceContext, variant: &Variant, span: Duration) -> Result<Rate> {
        bench::verified_rate(ctx, self, &variant.choices, span)
    }
}
