//! Offers probable-prime tests to `bench`, `tune` and `selftest`.

use super::MEASURE;
use super::gerbicz::State;
use super::squarer::Tester;
use crate::compute::FailedCheck;
use crate::compute::Variant;
use crate::compute::Workload;
use crate::mersenne::arith::fft::Multiplier;
use crate::mersenne::arith::fft::PARAMS;
use crate::mersenne::arith::fft::Plan;
use crate::mersenne::arith::fft::Tuning;
use crate::mersenne::arith::fft::ensure_fp64;
use crate::mersenne::arith::fft::fp64_device;
use crate::mersenne::arith::fft::tuning_for;
use crate::mersenne::arith::residue::Residue;
use crate::opencl::DeviceInfo;
use crate::rig::Device;
use crate::rig::DeviceContext;
use crate::rig::params::Choices;
use crate::status::Measure;
use crate::status::Rate;
use anyhow::Result;
use anyhow::ensure;
use serde::Serialize;
use std::time::Duration;
use std::time::Instant;

/// Typical of the work that GIMPS hands out.
pub const DEFAULT_EXPONENT: u32 = 136_279_841;
/// For `tune` and `selftest` on a CPU, which needs a good part of a second for each step of the usual one.
const SMALL_EXPONENT: u32 = 44_497;
const SEED: u64 = 1;

pub struct ProbablePrimes;

#[derive(Serialize)]
pub struct Benchmark {
    pub algorithm: &'static str,
    pub device: String,
    pub device_name: String,
    pub variant: String,
    pub exponent: u32,
    /// In words.
    pub fft_length: usize,
    pub microseconds_per_step: f64,
    pub steps: u32,
    pub seconds: f64,
    pub checks_passed: u32,
}

/// Squares as a test does, and counts the time of the checks and their transfers.
pub fn bench(ctx: &DeviceContext, choices: &Choices, exponent: u32, span: Duration) -> Result<Benchmark> {
    bench_plan(ctx, Plan::new(exponent, 0, 0, tuning_for(ctx, choices)?)?, span)
}

fn bench_plan(ctx: &DeviceContext, plan: Plan, span: Duration) -> Result<Benchmark> {
    let mut tester = Tester::new(plan, 0);
    let measured = measure(ctx, &mut tester, span);
    tester.release(ctx);
    measured
}

fn measure(ctx: &DeviceContext, tester: &mut Tester, span: Duration) -> Result<Benchmark> {
    let (exponent, shape) = (tester.plan.exponent, tester.multiplier(ctx)?.shape);
    let mut state = State { step: 0, residue: Residue::random(exponent, SEED) };
    let mut stretch = |tester: &mut Tester, span: Duration| {
        ctx.wait_while_idle();
        let (began, from) = (Instant::now(), state.step);
        let has_passed = tester.advance(ctx, &mut state, u32::MAX / 2, span, &mut ())?;
        ensure!(has_passed, FailedCheck("it failed the Gerbicz check".into()));
        Ok((state.step - from, began.elapsed()))
    };
    // The warm-up finds the speed, so that one stretch can then fill the span.
    let (mut before, mut last) = (0, stretch(tester, span)?);
    while last.1 < span / 8 && last.0 > before {
        (before, last) = (last.0, stretch(tester, span)?);
    }
    tester.skip_short_stretches();
    let (mut steps, mut spent, mut checks_passed) = (0, Duration::ZERO, 0);
    while checks_passed == 0 || spent < span.mul_f64(0.75) {
        let (done, took) = stretch(tester, span - spent)?;
        (steps, spent, checks_passed) = (steps + done, spent + took, checks_passed + 1);
    }
    let seconds = spent.as_secs_f64();
    Ok(Benchmark {
        algorithm: MEASURE.name,
        device: ctx.device().id(),
        device_name: ctx.device().name(),
        variant: shape.to_string(),
        exponent,
        fft_length: shape.length(),
        microseconds_per_step: 1e6 * seconds / f64::from(steps),
        steps,
        seconds,
        checks_passed,
    })
}

fn exponent_for(info: &DeviceInfo) -> u32 {
    if info.is_gpu { DEFAULT_EXPONENT } else { SMALL_EXPONENT }
}

/// Those that fit, and give a transform that neither an earlier one nor `known` gives.
fn distinct(info: &DeviceInfo, tunings: impl Iterator<Item = Tuning>, known: Option<Tuning>) -> Vec<Variant> {
    let shape_of = |tuning| Plan::new(exponent_for(info), 0, 0, tuning).and_then(|plan| plan.shape(info)).ok();
    let mut shapes = Vec::from_iter(known.and_then(shape_of));
    Vec::from_iter(tunings.filter_map(|tuning| {
        let (shape, choices) = (shape_of(tuning).filter(|shape| !shapes.contains(shape))?, tuning.choices());
        shapes.push(shape);
        Some(Variant { description: format!("{} ({shape})", choices.describe(PARAMS)), choices })
    }))
}

impl Workload for ProbablePrimes {
    fn measure(&self) -> Measure {
        MEASURE
    }

    fn suits(&self, device: &Device) -> bool {
        device.opencl().is_some_and(|info| info.has_doubles)
    }

    fn self_test(
        &'static self,
        ctx: &DeviceContext,
        long: bool,
        report: &mut dyn FnMut(&str, Result<()>) -> Result<()>,
    ) -> Result<()> {
        let (info, default) = (fp64_device(ctx)?, tuning_for(ctx, &Choices::default())?);
        let variants = distinct(info, [default].into_iter().chain(Tuning::variants(info).filter(|_| long)), None);
        ensure!(!variants.is_empty(), "no transform fits the device");
        variants.iter().try_for_each(|variant| {
            let plan = Plan::new(exponent_for(info), 0, 0, Tuning::new(info, &variant.choices))?;
            report(&variant.description, Multiplier::tested(ctx, &plan).map(|multiplier| ctx.release(multiplier)))
        })
    }

    fn variants(&self, info: &DeviceInfo) -> Result<Vec<Variant>> {
        ensure_fp64(info)?;
        Ok(distinct(info, Tuning::variants(info), None))
    }

    fn refinements(&self, info: &DeviceInfo, best: &Variant) -> Result<Vec<Variant>> {
        let best = Tuning::new(info, &best.choices);
        Ok(distinct(info, best.refinements(), Some(best)))
    }

    /// The variant is taken as it is, since what it leaves open must not come from the last run of `tune`.
    fn rate(&'static self, ctx: &DeviceContext, variant: &Variant, span: Duration) -> Result<Rate> {
        let info = fp64_device(ctx)?;
        let plan = Plan::new(exponent_for(info), 0, 0, Tuning::new(info, &variant.choices))?;
        Ok(Rate(1e6 / bench_plan(ctx, plan, span)?.microseconds_per_step))
    }
}
