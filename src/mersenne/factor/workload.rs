//! Offers trial factoring to `bench`, `tune` and `selftest`.

use super::{
    Assignment, TrialFactoring,
    assignment::MEASURE,
    device::{Arithmetic, KernelConfig, NEEDS_OPENCL, ROUND, Searcher},
    level::Level,
};
use crate::{
    compute::{BenchReport, Benchmark, ProblemSize, SelfTest, Workload},
    rig::{Device, DeviceContext, RunState, params::Choices},
    status::Rate,
};
use anyhow::{Context, Result};
use serde::Serialize;
use serde_json::json;
use std::time::{Duration, Instant};

/// Typical of the work that GIMPS hands out.
const DEFAULT_WORK: Assignment = Assignment { exponent: 136_279_841, bitlo: 76, bithi: 77 };
/// Long enough for launches to reach their full size.
const WARM_UP: Duration = Duration::from_millis(300);
/// A level at the top of each kernel's range.
const TOP_LEVELS: [u32; 3] = [79, 85, 94];

#[derive(Serialize)]
struct Measured {
    variant: String,
    #[serde(flatten)]
    work: Assignment,
    ghz_days_per_day: Rate,
    /// Counts only the candidates that survive the sieve.
    candidates_per_second: Rate,
    seconds: f64,
    launches_checked: u64,
}

fn with_searcher<T>(
    ctx: &DeviceContext,
    choices: &Choices,
    work: impl FnOnce(&mut Searcher) -> Result<T>,
) -> Result<T> {
    let mut searcher = Searcher::new(ctx, choices)?;
    let result = work(&mut searcher);
    ctx.release(searcher);
    result
}

/// Searches the highest level of `work` as a task would, with every check.
fn measure(ctx: &DeviceContext, searcher: &mut Searcher, work: Assignment, span: Duration) -> Result<Measured> {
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
    Ok(Measured {
        variant: searcher.config().to_string(),
        work: Assignment { bitlo: level.bitlo, bithi: level.bitlo + 1, ..work },
        ghz_days_per_day: Rate(level.credit_for(positions) / seconds),
        candidates_per_second: Rate(tested as f64 / seconds),
        seconds,
        launches_checked,
    })
}

impl Workload for TrialFactoring {
    fn suits(&self, device: &Device) -> bool {
        device.opencl().is_some()
    }

    fn self_test(&'static self, ctx: &DeviceContext, SelfTest { variants, is_long, report }: SelfTest) -> Result<()> {
        let info = ctx.device().opencl().context(NEEDS_OPENCL)?;
        let mut tested = Vec::new();
        for (choices, bitlo) in variants.iter().flat_map(|choices| TOP_LEVELS.map(|bitlo| (choices, bitlo))) {
            let config = KernelConfig::new(info, choices)?;
            let arithmetic = config.arithmetic(bitlo);
            let kernel =
                format!("{arithmetic}: {}", KernelConfig { uses_doubles: arithmetic == Arithmetic::Doubles, ..config });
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

    fn rate(&'static self, ctx: &DeviceContext, choices: &Choices, span: Duration) -> Result<Rate> {
        Ok(with_searcher(ctx, choices, |searcher| measure(ctx, searcher, DEFAULT_WORK, span))?.ghz_days_per_day)
    }

    fn bench_flags(&self) -> Vec<&'static str> {
        vec!["exponent", "bits"]
    }

    fn benchmark(&'static self, size: ProblemSize) -> Result<Benchmark> {
        let bitlo = size.bits.unwrap_or(DEFAULT_WORK.bitlo.into());
        let work =
            Assignment::new(size.exponent.unwrap_or(DEFAULT_WORK.exponent.into()), bitlo, bitlo.saturating_add(1))?;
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
            Ok(BenchReport { fields: json!(measured), variant: measured.variant, lines, failure: None })
        }))
    }
}
