//! Offers trial factoring to `bench`, `tune` and `selftest`.

use super::{
    Assignment, MEASURE,
    device::{Arithmetic, ROUND, Tester, Tuning, tuning_for},
    level::Level,
};
use crate::{
    compute::{Variant, Workload},
    opencl::DeviceInfo,
    rig::{Device, Guard, Order, params::Choices},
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
pub fn bench(guard: &Guard, choices: &Choices, work: Assignment, span: Duration) -> Result<Benchmark> {
    let (info, tuning) = tuning_for(guard, choices)?;
    let mut tester = Tester::new(guard, info, tuning)?;
    let measured = measure(guard, &mut tester, work, span);
    guard.release(tester);
    measured
}

fn measure(guard: &Guard, tester: &mut Tester, work: Assignment, span: Duration) -> Result<Benchmark> {
    let level = Level::all_of(work).pop().with_context(|| format!("{work} holds no candidate"))?;
    let plan = tester.plan(level);
    tester.self_test(guard, plan.arithmetic)?;
    let (level, mut left) = (&plan.level, 0..0);
    let mut round = |span: Duration| {
        guard.rest();
        let (began, mut is_first) = (Instant::now(), true);
        let outcome = tester.round(guard, &plan, &mut |appetite| {
            if !std::mem::take(&mut is_first) && (began.elapsed() >= span || guard.order() != Order::Go) {
                return None;
            } else if left.is_empty() {
                left = level.positions.clone();
            }
            let stretch = level.stretch(left.clone(), appetite);
            left.start += u128::from(stretch.size());
            Some(stretch)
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
        device: guard.device().id(),
        device_name: guard.device().name(),
        variant: tester.tuning().to_string(),
        work: Assignment { bitlo: level.bitlo, bithi: level.bitlo + 1, ..work },
        ghz_days_per_day: Rate(level.credit_for(positions) / seconds),
        candidates_per_second: Rate(tested as f64 / seconds),
        seconds,
        launches_checked,
    })
}

fn variant(tuning: &Tuning) -> Variant {
    Variant { choices: tuning.choices(), description: tuning.to_string() }
}

/// The long test adds launches of full size.
fn test_kernel(guard: &Guard, info: &DeviceInfo, tuning: &Tuning, bitlo: u32, long: bool) -> Result<()> {
    let mut tester = Tester::new(guard, info, *tuning)?;
    let passed = match long {
        true => measure(guard, &mut tester, Assignment { bitlo, bithi: bitlo + 1, ..DEFAULT_WORK }, WARM_UP).map(drop),
        false => tester.self_test(guard, tuning.arithmetic(bitlo)),
    };
    guard.release(tester);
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
        guard: &Guard,
        long: bool,
        report: &mut dyn FnMut(&str, Result<()>) -> Result<()>,
    ) -> Result<()> {
        let (info, default) = tuning_for(guard, &Choices::default())?;
        let mut tested: Vec<(Tuning, Arithmetic)> = Vec::new();
        for tuning in [default].into_iter().chain(if long { Tuning::variants(info)? } else { Vec::new() }) {
            for bitlo in TOP_LEVELS {
                let arithmetic = tuning.arithmetic(bitlo);
                let kernel = (Tuning { uses_doubles: arithmetic == Arithmetic::Doubles, ..tuning }, arithmetic);
                if !tested.contains(&kernel) {
                    report(&format!("{arithmetic}: {}", kernel.0), test_kernel(guard, info, &tuning, bitlo, long))?;
                    tested.push(kernel);
                }
            }
        }
        Ok(())
    }

    fn variants(&self, info: &DeviceInfo) -> Result<Vec<Variant>> {
        Ok(Tuning::variants(info)?.iter().map(variant).collect())
    }

    fn refinements(&self, info: &DeviceInfo, best: &Variant) -> Result<Vec<Variant>> {
        Ok(Tuning::new(info, &best.choices)?.neighbours(info).iter().map(variant).collect())
    }

    fn rate(&'static self, guard: &Guard, variant: &Variant, span: Duration) -> Result<Rate> {
        Ok(bench(guard, &variant.choices, DEFAULT_WORK, span)?.ghz_days_per_day)
    }
}
