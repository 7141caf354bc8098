//! Offers each algorithm to `tune` and `selftest`.

use super::{Recipe, bench, gpu::Tuning, selftest};
use crate::{
    compute::{Variant, Workload},
    opencl::DeviceInfo,
    rig::{Guard, params::Choices},
    status::{Measure, Rate},
};
use anyhow::Result;
use std::time::Duration;

fn variant(tuning: Tuning) -> Variant {
    Variant { choices: tuning.choices(), description: tuning.to_string() }
}

impl Workload for Recipe {
    fn measure(&self) -> Measure {
        self.algorithm.measure()
    }

    fn self_test(
        &'static self,
        guard: &Guard,
        long: bool,
        report: &mut dyn FnMut(&str, Result<()>) -> Result<()>,
    ) -> Result<()> {
        selftest::full(guard, self, long, report)
    }

    fn variants(&self, info: &DeviceInfo) -> Result<Vec<Variant>> {
        let default = Tuning::new(info, self.kernels, &Choices::default())?;
        let others = Tuning::variants(info, self.kernels).into_iter().filter(|other| *other != default);
        Ok([default.clone()].into_iter().chain(others).map(variant).collect())
    }

    fn refinements(&self, info: &DeviceInfo, best: &Variant) -> Result<Vec<Variant>> {
        Ok(Tuning::new(info, self.kernels, &best.choices)?.regrouped(info).into_iter().map(variant).collect())
    }

    fn rate(&'static self, guard: &Guard, variant: &Variant, span: Duration) -> Result<Rate> {
        bench::verified_rate(guard, self, &variant.choices, span)
    }
}
