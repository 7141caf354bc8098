//! Offers probable-prime tests to `bench`, `tune` and `selftest`.

use super::{MEASURE, gerbicz::State, squarer::CheckedSquarer};
use crate::{
    compute::{FailedCheck, Variant, Workload},
    mersenne::arith::{
        fft::{FftArith, FftOptions, PARAMS, Plan, ensure_fp64, fp64_device, options_for},
        residue::Residue,
    },
    opencl::DeviceInfo,
    rig::{Device, DeviceContext, params::Choices},
    status::{Measure, Rate},
};
use anyhow::{Result, ensure};
use serde::Serialize;
use std::time::Duration;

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
    #[serde(rename = "steps")]
    pub iterations: u32,
    pub seconds: f64,
    pub checks_passed: u32,
}

/// Squares as a test does, and counts the time of the checks and their transfers.
pub fn bench(ctx: &DeviceContext, choices: &Choices, exponent: u32, span: Duration) -> Result<Benchmark> {
    bench_plan(ctx, Plan::new(exponent, 0, 0, options_for(ctx, choices)?)?, span)
}

fn bench_plan(ctx: &DeviceContext, plan: Plan, span: Duration) -> Result<Benchmark> {
    let mut squarer = CheckedSquarer::new(plan, 0);
    let measured = measure(ctx, &mut squarer, span);
    squarer.release(ctx);
    measured
}

fn measure(ctx: &DeviceContext, squarer: &mut CheckedSquarer, span: Duration) -> Result<Benchmark> {
    let (exponent, config) = (squarer.plan.exponent, squarer.arith(ctx)?.config);
    let mut state = State { iteration: 0, residue: Residue::random(exponent, SEED) };
    let mut interval = |squarer: &mut CheckedSquarer, span: Duration| {
        let (began, from) = (ctx.now(), state.iteration);
        let has_passed = squarer.advance(ctx, &mut state, u32::MAX / 2, span, &mut ())?;
        ensure!(has_passed, FailedCheck("it failed the Gerbicz check".into()));
        Ok((state.iteration - from, ctx.now() - began))
    };
    // The warm-up finds the speed, so that one stretch can then fill the span.
    let (mut before, mut last) = (0, interval(squarer, span)?);
    while last.1 < span / 8 && last.0 > before {
        (before, last) = (last.0, interval(squarer, span)?);
    }
    squarer.skip_short_intervals();
    let (mut iterations, mut spent, mut checks_passed) = (0, Duration::ZERO, 0);
    while checks_passed == 0 || spent < span.mul_f64(0.75) {
        let (done, took) = interval(squarer, span - spent)?;
        (iterations, spent, checks_passed) = (iterations + done, spent + took, checks_passed + 1);
    }
    let seconds = spent.as_secs_f64();
    Ok(Benchmark {
        algorithm: MEASURE.name,
        device: ctx.device().id(),
        device_name: ctx.device().name(),
        variant: config.to_string(),
        exponent,
        fft_length: config.length(),
        microseconds_per_step: 1e6 * seconds / f64::from(iterations),
        iterations,
        seconds,
        checks_passed,
    })
}

fn exponent_for(info: &DeviceInfo) -> u32 {
    if info.is_gpu { DEFAULT_EXPONENT } else { SMALL_EXPONENT }
}

/// Those that fit, and give a transform that neither an earlier one nor `known` gives.
fn distinct(
    info: &DeviceInfo,
    all_options: impl Iterator<Item = FftOptions>,
    known: Option<FftOptions>,
) -> Vec<Variant> {
    let config_of = |options| Plan::new(exponent_for(info), 0, 0, options).and_then(|plan| plan.config(info)).ok();
    let mut configs = Vec::from_iter(known.and_then(config_of));
    Vec::from_iter(all_options.filter_map(|options| {
        let (config, choices) = (config_of(options).filter(|config| !configs.contains(config))?, options.choices());
        configs.push(config);
        Some(Variant { description: format!("{} ({config})", choices.describe(PARAMS)), choices })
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
        let (info, default) = (fp64_device(ctx)?, options_for(ctx, &Choices::default())?);
        let variants = distinct(info, [default].into_iter().chain(FftOptions::variants(info).filter(|_| long)), None);
        ensure!(!variants.is_empty(), "no transform fits the device");
        variants.iter().try_for_each(|variant| {
            let plan = Plan::new(exponent_for(info), 0, 0, FftOptions::new(info, &variant.choices))?;
            report(&variant.description, FftArith::tested(ctx, &plan).map(|arith| ctx.release(arith)))
        })
    }

    fn variants(&self, info: &DeviceInfo) -> Result<Vec<Variant>> {
        ensure_fp64(info)?;
        Ok(distinct(info, FftOptions::variants(info), None))
    }

    fn refinements(&self, info: &DeviceInfo, best: &Variant) -> Result<Vec<Variant>> {
        let best = FftOptions::new(info, &best.choices);
        Ok(distinct(info, best.refinements(), Some(best)))
    }

    /// The variant is taken as it is, since what it leaves open must not come from the last run of `tune`.
    fn rate(&'static self, ctx: &DeviceContext, variant: &Variant, span: Duration) -> Result<Rate> {
        let info = fp64_device(ctx)?;
        let plan = Plan::new(exponent_for(info), 0, 0, FftOptions::new(info, &variant.choices))?;
        Ok(Rate(1e6 / bench_plan(ctx, plan, span)?.microseconds_per_step))
    }
}
