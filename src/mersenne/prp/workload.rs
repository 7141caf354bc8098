//! Offers probable-prime tests to `bench`, `tune` and `selftest`.

use super::{
    assignment::check_exponent,
    gerbicz::State,
    problem::{PrpProblem, squarings_per_second},
    squarer::CheckedSquarer,
};
use crate::{
    compute::{BenchReport, Benchmark, FailedCheck, Problem, ProblemSize, SelfTest, Tunable, Workload},
    mersenne::arith::{
        TYPICAL_EXPONENT, Transform,
        ibdwt::{Arithmetic, DeviceArith, Plan, TransformOptions, opencl_info},
        residue::Residue,
        typical_exponent,
    },
    opencl::DeviceInfo,
    rig::{Device, DeviceContext, params::Choices},
    status::Rate,
};
use anyhow::{Context, Result, ensure};
use serde::Serialize;
use serde_json::json;
use std::time::Duration;

const SEED: u64 = 1;
const WARM_UP: Duration = Duration::from_millis(500);

#[derive(Serialize)]
struct Measured {
    variant: String,
    exponent: u32,
    arithmetic: Arithmetic,
    /// In words.
    fft_length: usize,
    #[serde(rename = "microseconds_per_step")]
    microseconds: f64,
    #[serde(rename = "steps")]
    iterations: u32,
    seconds: f64,
    checks_passed: u32,
}

fn exponent_of(size: &ProblemSize) -> Result<u32> {
    check_exponent(size.exponent.unwrap_or(TYPICAL_EXPONENT.into()))
}

fn plan(info: &DeviceInfo, choices: &Choices, exponent: Option<u32>) -> Result<Plan> {
    Plan::new(exponent.unwrap_or(typical_exponent(info)), TransformOptions::new(info, choices))
}

/// Squares as a test does, and counts the time of the checks and their transfers.
fn bench(ctx: &DeviceContext, plan: Plan, span: Duration) -> Result<Measured> {
    CheckedSquarer::scoped(ctx, plan, |squarer| measure(ctx, squarer, span))
}

fn measure(ctx: &DeviceContext, squarer: &mut CheckedSquarer, span: Duration) -> Result<Measured> {
    let (exponent, variant) = (squarer.plan.exponent, squarer.arith(ctx)?.describe());
    let mut state = State { iteration: 0, residue: Residue::random(exponent, SEED) };
    let mut interval = |squarer: &mut CheckedSquarer, span: Duration| {
        let (began, from) = (ctx.now(), state.iteration);
        let has_passed = squarer.advance(ctx, &mut state, u32::MAX / 2, span, &mut ())?;
        ensure!(has_passed, FailedCheck("it failed the Gerbicz check".into()));
        Ok((state.iteration - from, ctx.now() - began))
    };
    // The warm-up finds the speed, so that one interval can then fill the span.
    squarer.seconds_per_iteration = squarings_per_second(squarer.arith(ctx)?, ctx, WARM_UP.min(span))?.0.recip();
    squarer.skip_short_intervals();
    let (mut iterations, mut spent, mut checks_passed) = (0, Duration::ZERO, 0);
    while checks_passed == 0 || spent < span.mul_f64(0.75) {
        let (done, took) = interval(squarer, span - spent)?;
        (iterations, spent, checks_passed) = (iterations + done, spent + took, checks_passed + 1);
    }
    let seconds = spent.as_secs_f64();
    let (fft_length, microseconds) = (squarer.length(), 1e6 * seconds / f64::from(iterations));
    let arithmetic = squarer.plan.options.arithmetic;
    Ok(Measured { variant, exponent, arithmetic, fft_length, microseconds, iterations, seconds, checks_passed })
}

impl Workload for Transform {
    fn check_suits(&self, device: &Device) -> Result<()> {
        let info = device.opencl().context("it needs an OpenCL device")?;
        plan(info, &Choices::default(), None)?.config(info).map(drop)
    }

    fn self_test(&'static self, ctx: &DeviceContext, SelfTest { variants, report, .. }: SelfTest) -> Result<()> {
        let info = opencl_info(ctx)?;
        variants.iter().try_for_each(|choices| {
            let description = self.variant(info, choices)?.description;
            report(&description, DeviceArith::new(ctx, &plan(info, choices, None)?).map(|arith| ctx.release(arith)))
        })
    }

    fn problem(&'static self, info: &DeviceInfo, size: Option<&ProblemSize>) -> Result<Box<dyn Problem>> {
        Ok(Box::new(PrpProblem(plan(info, &Choices::default(), size.map(exponent_of).transpose()?)?)))
    }

    fn bench_flags(&self) -> Vec<&'static str> {
        vec!["exponent"]
    }

    fn benchmark(&'static self, size: ProblemSize) -> Result<Benchmark> {
        let exponent = exponent_of(&size)?;
        Ok(Box::new(move |ctx, choices, span| {
            let measured = bench(ctx, plan(opencl_info(ctx)?, choices, Some(exponent))?, span)?;
            let Measured { microseconds, iterations, seconds, checks_passed, .. } = measured;
            let checks = if checks_passed == 1 { "check" } else { "checks" };
            let lines = vec![
                ("rate", format!("{microseconds:.1} µs per iteration over {seconds:.1} s, on M{exponent}")),
                (
                    "checked",
                    format!(
                        "the self-test passed, and so did {iterations} iterations in {checks_passed} Gerbicz {checks}"
                    ),
                ),
            ];
            Ok(BenchReport {
                fields: json!(measured),
                variant: measured.variant,
                rate: Rate(1e6 / microseconds),
                lines,
                failure: None,
            })
        }))
    }
}
