//! One bit level, as `bench` and the tuner time it.

use super::{
    Assignment, TrialFactoring,
    device::{Arithmetic, KernelConfig, ROUND, Searcher},
    level::Level,
};
use crate::{
    compute::{Problem, Tunable, Variant, Workload},
    opencl::{DeviceInfo, Source},
    rig::{DeviceContext, RunState, params::Choices},
    status::Rate,
};
use anyhow::{Context, Result};
use serde::Serialize;
use std::time::{Duration, Instant};

/// Long enough for launches to reach their full size.
pub const WARM_UP: Duration = Duration::from_millis(300);
/// In a level with fewer candidates in each class, the sieve's set-up counts for more than the variant.
const MIN_K_COUNT: u128 = 1 << 24;

#[derive(Serialize)]
pub struct Measured {
    pub variant: String,
    #[serde(flatten)]
    pub work: Assignment,
    pub ghz_days_per_day: Rate,
    /// Counts only the candidates that survive the sieve.
    pub candidates_per_second: Rate,
    pub seconds: f64,
    pub launches_checked: u64,
}

pub fn with_searcher<T>(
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
pub fn measure(ctx: &DeviceContext, searcher: &mut Searcher, work: Assignment, span: Duration) -> Result<Measured> {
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

/// The assignment has one level.
pub struct FactorProblem(pub Assignment);

impl FactorProblem {
    pub fn is_worth_tuning(level: &Level) -> bool {
        level.k_count >= MIN_K_COUNT
    }

    /// Levels that can use the same kinds of arithmetic share their tuning.
    pub fn size_at(bitlo: u32) -> Option<String> {
        let size = match Arithmetic::Doubles.or_limbs_at(bitlo) {
            Arithmetic::Doubles => "64 to 80 bits",
            Arithmetic::ThreeLimbs => "90-bit integers",
            _ => "120-bit integers",
        };
        Some(size.into())
    }
}

impl Problem for FactorProblem {
    fn workload(&self) -> &'static dyn Workload {
        &TrialFactoring
    }

    fn size(&self) -> Option<String> {
        Self::size_at(self.0.bitlo)
    }

    fn variant(&self, info: &DeviceInfo, choices: &Choices) -> Result<Variant> {
        let key = KernelConfig::new(info, choices)?.at_level(self.0.bitlo).to_string();
        Ok(Variant { key, ..TrialFactoring.variant(info, choices)? })
    }

    fn sources(&self, info: &DeviceInfo, choices: &Choices) -> Result<Vec<Source>> {
        let config = KernelConfig::new(info, choices)?;
        Ok(vec![config.source(info, config.arithmetic(self.0.bitlo))])
    }

    fn rate(&mut self, ctx: &DeviceContext, choices: &Choices, span: Duration) -> Result<Rate> {
        Ok(with_searcher(ctx, choices, |searcher| measure(ctx, searcher, self.0, span))?.ghz_days_per_day)
    }
}
