//! Offers trial factoring to `bench`, `tune` and `selftest`.

use super::{
    Assignment, TrialFactoring,
    assignment::MEASURE,
    device::{KernelConfig, NEEDS_OPENCL},
    problem::{FactorProblem, Measured, WARM_UP, measure, with_searcher},
};
use crate::{
    compute::{BenchReport, Benchmark, Problem, ProblemSize, SelfTest, Workload},
    opencl::DeviceInfo,
    rig::{Device, DeviceContext},
};
use anyhow::{Context, Result};
use serde_json::json;

/// Typical of the work that GIMPS hands out.
const DEFAULT_WORK: Assignment = Assignment { exponent: 136_279_841, bitlo: 76, bithi: 77 };
/// A level at the top of each kernel's range.
const TOP_LEVELS: [u32; 3] = [79, 85, 94];

fn work_of(size: &ProblemSize) -> Result<Assignment> {
    let bitlo = size.bits.unwrap_or(DEFAULT_WORK.bitlo.into());
    Assignment::new(size.exponent.unwrap_or(DEFAULT_WORK.exponent.into()), bitlo, bitlo.saturating_add(1))
}

impl Workload for TrialFactoring {
    fn check_suits(&self, device: &Device) -> Result<()> {
        device.opencl().map(drop).context("it needs an OpenCL device")
    }

    fn self_test(&'static self, ctx: &DeviceContext, SelfTest { variants, is_long, report }: SelfTest) -> Result<()> {
        let info = ctx.device().opencl().context(NEEDS_OPENCL)?;
        let mut tested = Vec::new();
        for (choices, bitlo) in variants.iter().flat_map(|choices| TOP_LEVELS.map(|bitlo| (choices, bitlo))) {
            let config = KernelConfig::new(info, choices)?;
            let arithmetic = config.arithmetic(bitlo);
            let kernel = format!("{arithmetic}: {}", config.at_level(bitlo));
            if !tested.contains(&kernel) {
                let passed = with_searcher(ctx, choices, |searcher| match is_long {
                    true => measure(ctx, searcher, Assignment { bitlo, bithi: bitlo + 1, ..DEFAULT_WORK }, WARM_UP)
                        .map(drop),
                    false => searcher.self_test(ctx, arithmetic),
                });
                report(&kernel, passed)?;
                tested.push(kernel);
            }
        }
        Ok(())
    }

    fn problem(&'static self, _: &DeviceInfo, size: Option<&ProblemSize>) -> Result<Box<dyn Problem>> {
        Ok(Box::new(FactorProblem(size.map_or(Ok(DEFAULT_WORK), work_of)?)))
    }

    fn bench_flags(&self) -> Vec<&'static str> {
        vec!["exponent", "bits"]
    }

    fn benchmark(&'static self, size: ProblemSize) -> Result<Benchmark> {
        let work = work_of(&size)?;
        Ok(Box::new(move |ctx, choices, span| {
            let measured = with_searcher(ctx, choices, |searcher| measure(ctx, searcher, work, span))?;
            let Measured {
                work, ghz_days_per_day: rate, candidates_per_second: tested, seconds, launches_checked, ..
            } = measured;
            let lines = vec![
                ("rate", format!("{} over {seconds:.1} s, on {work}", rate.show(MEASURE.unit))),
                ("tested", format!("{} candidates per second, after the sieve", tested.show("").trim_end())),
                ("checked", format!("the self-test passed, and so did each of {launches_checked} launches")),
            ];
            Ok(BenchReport { fields: json!(measured), variant: measured.variant, rate, lines, failure: None })
        }))
    }
}
