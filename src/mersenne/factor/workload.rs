//! Offers trial factoring to `bench`, `tune` and `selftest`.

use super::{
    Assignment, MEASURE,
    device::{Arithmetic, KernelConfig, ROUND, Searcher, tuning_for},
    level::Level,
};
use crate::{
    compute::{Variant, Workload},
    opencl::DeviceInfo,
    rig::{Device, DeviceContext, RunState, params::Choices},
    status::{Measure, Rate},
};
use anyhow::{Context, Result};
use serde::Serialize;
use std::time::{Duration, Instant};

/// Typical of the work that GIMPS hands out.
pub const DEFAULT_WORK: Assignment = Assignment { exponent: 136_279_841, bitlo: 76, bithi: 77 };
/// Long enough for launches to reach their full size.
const WARM_UP: Duration = Duration::from_millis(300);
/// A level at the top of each kernel's range.
const TOP_LEVELS: [u32; 3] = [79, 85, 94];

pub struct TrialFactoring;

#[derive(Serialize)]
pub struct Benchmark {
    pub algorithm: &'static str,
    pub device: String,
    pub device_name: String,
    pub variant: String,
    #[serde(flatten)]
    pub work: Assignment,
    pub ghz_days_per_day: Rate,
    /// Those that the sieve left.
    pub candidates_per_second: Rate,
    pub seconds: f64,
    pub launches_checked: u64,
}

/// Searches the highest level of `work` as a task would, with every check.
pub fn bench(ctx: &DeviceContext, choices: &Choices, work: Assignment, span: Duration) -> Result<Benchmark> {
    let (info, config) = tuning_for(ctx, choices)?;
    let mut searcher = Searcher::new(ctx, info, config)?;
    let measured = measure(ctx, &mut searcher, work, span);
    ctx.release(searcher);
    measured
}

fn measure(ctx: &DeviceContext, searcher: &mut Searcher, work: Assignment, span: Duration) -> Result<Benchmark> {
    let level = Level::all_of(work).pop().with_context(|| format!("{work} holds no candidate"))?;
    let plan = searcher.plan(level);
    searcher.self_test(ctx, plan.arithmetic)?;
    let (level, mut left) = (&plan.level, 0..0);
    let mut round = |span: Duration| {
        ctx.wait_while_idle();
        let (began, mut is_first) = (Instant::now(), true);
        let outcome = searcher.round(ctx, &plan, &mut |limit| {
            if !std::mem::take(&mut is_first) && (began.elapsed() >= span || ctx.run_state() != RunState::Run) {
                return None;
            } else if left.is_empty() {
                left = level.positions.clone();
            }
            let batch = level.batch(left.clone(), limit);
            left.start += u128::from(batch.size());
            Some(batch)
        })?;
        anyhow::Ok((outcome, began.elapsed()))
    };
    round(WARM_UP)?;
    let (mut positions, mut tested, mut launches_checked, mut spent) = (0, 0, 0, Duration::ZERO);
    while launches_checked == 0 || spent < span {
        let (outcome, took) = round(span.saturating_sub(spent).min(ROUND))?;
        positions += outcome.positions;
        tested += outcome.tested;
        launches_checked += outcome.launches;
        spent += took;
    }
    let seconds = spent.as_secs_f64();
    Ok(Benchmark {
        algorithm: MEASURE.name,
        device: ctx.device().id(),
        device_name: ctx.device().name(),
        variant: searcher.config().to_string(),
        work: Assignment { bitlo: level.bitlo, bithi: level.bitlo + 1, ..work },
        ghz_days_per_day: Rate(level.credit_for(positions) / seconds),
        candidates_per_second: Rate(tested as f64 / seconds),
        seconds,
        launches_checked,
    })
}

fn variant(config: &KernelConfig) -> Variant {
    Variant { choices: config.choices(), description: config.to_string() }
}

/// The long test adds launches of full size.
fn test_kernel(ctx: &DeviceContext, info: &DeviceInfo, config: &KernelConfig, bitlo: u32, long: bool) -> Result<()> {
    let mut searcher = Searcher::new(ctx, info, *config)?;
    let passed = match long {
        true => measure(ctx, &mut searcher, Assignment { bitlo, bithi: bitlo + 1, ..DEFAULT_WORK }, WARM_UP).map(drop),
        false => searcher.self_test(ctx, config.arithmetic(bitlo)),
    };
    ctx.release(searcher);
    passed
}

impl Workload for TrialFactoring {
    fn measure(&self) -> Measure {
        MEASURE
    }

    fn suits(&self, device: &Device) -> bool {
        device.opencl().is_some()
    }

    fn self_test(
        &'static self,
        ctx: &DeviceContext,
        long: bool,
        report: &mut dyn FnMut(&str, Result<()>) -> Result<()>,
    ) -> Result<()> {
        let (info, default) = tuning_for(ctx, &Choices::default())?;
        let mut tested: Vec<(KernelConfig, Arithmetic)> = Vec::new();
        for config in [default].into_iter().chain(if long { KernelConfig::variants(info)? } else { Vec::new() }) {
            for bitlo in TOP_LEVELS {
                let arithmetic = config.arithmetic(bitlo);
                let kernel = (KernelConfig { uses_doubles: arithmetic == Arithmetic::Doubles, ..config }, arithmetic);
                if !tested.contains(&kernel) {
                    report(&format!("{arithmetic}: {}", kernel.0), test_kernel(ctx, info, &config, bitlo, long))?;
                    tested.push(kernel);
                }
            }
        }
        Ok(())
    }

    fn variants(&self, info: &DeviceInfo) -> Result<Vec<Variant>> {
        Ok(KernelConfig::variants(info)?.iter().map(variant).collect())
    }

    fn refinements(&self, info: &DeviceInfo, best: &Variant) -> Result<Vec<Variant>> {
        Ok(KernelConfig::new(info, &best.choices)?.neighbours(info).iter().map(variant).collect())
    }

    fn rate(&'static self, ctx: &DeviceContext, variant: &Variant, span: Duration) -> Result<Rate> {
        Ok(bench(ctx, &variant.choices, DEFAULT_WORK, span)?.ghz_days_per_day)
    }
}
