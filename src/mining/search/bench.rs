//! Times a searcher the way the miner drives it.

use super::{
    AlgorithmImpl, Bound, BuildStage, Operation, Preparation, Scan, Scanned, Searcher,
    bench_report::{Baseline, Ceiling, Operations, Period, Report, Timing},
    bridging_launch, max_nonces_at,
};
use crate::{
    compute::{BenchReport, FindRateCheck, IN_FLIGHT, Pipeline},
    mining::pow::{DatasetKey, Header, Target},
    rig::{Device, DeviceContext, RunState, params::Choices},
    status::Rate,
};
use anyhow::{Context, Result, ensure};
use std::time::{Duration, Instant};

const SAMPLES: u32 = 10;
const WARM_UP: Duration = Duration::from_millis(400);
/// Long enough that the delay in noticing a launch's end does not count.
const MIN_PROBE_TIME: Duration = Duration::from_millis(150);
const VERIFIED_FINDS: usize = 500;
/// Enough that a device which finds nothing is over six standard deviations short.
const EASY_FINDS: u32 = 64;
/// This RSHash header has a find among its first nonces, so even a slow device has one to compare.
pub const FIRST_SEED: u64 = 683;

/// What to time, and for how long in all.
#[derive(Clone, Copy)]
pub struct BenchPlan {
    pub first: DatasetKey,
    pub periods: u32,
    pub span: Duration,
}

/// Every launch and its finds.
type Launches = Vec<Scanned>;

/// Hashes and seconds.
type Samples = Vec<(f64, f64)>;

/// `baseline` is the source of a kernel with the interface of the algorithm's original.
pub fn run(
    ctx: &DeviceContext,
    imp: &'static AlgorithmImpl,
    choices: &Choices,
    plan: BenchPlan,
    baseline: Option<&str>,
) -> Result<BenchReport> {
    let device = ctx.device();
    let time_limit = ctx.settings().build_timeout();
    let original = baseline.map(|source| {
        let kernel = imp.baseline.as_ref().with_context(|| format!("{} has no baseline kernel", imp.algorithm))?;
        let info = device.opencl().context("a baseline kernel needs an OpenCL device")?;
        // SAFETY: the user has named this source as code to run, and the manual says that it is trusted.
        anyhow::Ok((ctx.timed(time_limit, || unsafe { (kernel.searcher)(info, source) })?, kernel.compare))
    });
    let original = original.transpose()?;
    let (mut report, our_launches) = measure(ctx, imp, choices, plan)?;

    let baseline = original.map(|(mut searcher, compare)| {
        let timed = time(ctx, searcher.as_mut(), imp, plan.first, plan.span);
        ctx.release(searcher);
        let (samples, launches) = timed.context("the baseline kernel failed")?;
        let timing = summarise(&samples);
        let (finds_compared, same_finds) = compare(&our_launches, &launches);
        let ratio = report.timing.hashes_per_second.0 / timing.hashes_per_second.0;
        anyhow::Ok(Baseline { timing, ratio, finds_compared, same_finds })
    });
    let ceiling = imp.bound.as_ref().map(|bound| {
        ctx.wait_while_idle();
        ctx.timed(time_limit, || ceiling(bound, device, plan.first, report.timing))
    });
    (report.baseline, report.ceiling) = (baseline.transpose()?, ceiling.transpose()?.flatten());
    Ok(report.into())
}

fn measure(
    ctx: &DeviceContext,
    imp: &'static AlgorithmImpl,
    choices: &Choices,
    plan: BenchPlan,
) -> Result<(Report, Launches)> {
    imp.request_light_cache(plan.first);
    let mut searcher = ctx.timed(ctx.settings().build_timeout(), || imp.tested_searcher(ctx.device(), choices))?;
    let measured = measure_periods(ctx, searcher.as_mut(), imp, plan);
    ctx.release(searcher);
    measured
}

/// The device does not idle between periods, because a card at its power limit is faster after a break.
pub fn measure_periods(
    ctx: &DeviceContext,
    searcher: &mut dyn Searcher,
    imp: &AlgorithmImpl,
    plan: BenchPlan,
) -> Result<(Report, Launches)> {
    let (mut all_samples, mut all_launches, mut easy, mut periods) = (Vec::new(), Vec::new(), Vec::new(), Vec::new());
    if plan.periods > 1 {
        searcher.enable_prefetch(false);
    }
    for dataset in (0..plan.periods).map(|passed| plan.first.later(passed)) {
        let began = ctx.now();
        Preparation::complete(ctx, searcher, dataset)?;
        let builds_table = dataset.is_table() && ctx.device().opencl().is_some_and(|info| info.is_gpu);
        let table_seconds = builds_table.then(|| (ctx.now() - began).as_secs_f64());
        let (samples, launches) = time(ctx, searcher, imp, dataset, plan.span / plan.periods)?;
        let time_limit = ctx.settings().call_timeout(searcher.background_build().is_some());
        easy.extend(ctx.timed(time_limit, || easy_launch(searcher, &launches))?);
        let Timing { hashes_per_second, .. } = summarise(&samples);
        periods.push(Period {
            name: dataset.name(),
            height: dataset.first_height(),
            epoch: dataset.epoch,
            dag_bytes: dataset.dag_bytes(),
            hashes_per_second,
            table_seconds,
        });
        all_samples.extend(samples);
        all_launches.extend(launches);
    }
    let (timing, finds_verified) = (summarise(&all_samples), verify(&all_launches)? + verify(&easy)?);
    let periods = if imp.algorithm.schedule.is_some() { periods } else { Vec::new() };
    let report =
        Report { variant: searcher.describe(), timing, finds_verified, baseline: None, ceiling: None, periods };
    Ok((report, all_launches))
}

/// A short run on a slow device may expect no find at all, and so prove nothing. This launch is as large as the timed
/// ones, at a target that gives enough finds.
fn easy_launch(searcher: &mut dyn Searcher, timed: &Launches) -> Result<Launches> {
    let (largest, _) = timed.iter().max_by_key(|(scan, _)| scan.count).context("nothing was timed")?;
    let count = largest.count.max(2 * EASY_FINDS);
    let scan = Scan { target: Target::one_in((count / EASY_FINDS).into()), first_nonce: 0, count, ..*largest };
    Ok(vec![(scan, searcher.scan(&scan)?)])
}

fn time(
    ctx: &DeviceContext,
    searcher: &mut dyn Searcher,
    imp: &AlgorithmImpl,
    dataset: DatasetKey,
    span: Duration,
) -> Result<(Samples, Launches)> {
    let target = Target::one_in(imp.hashes_per_bench_find);
    let mut pipeline = Pipeline::new(IN_FLIGHT, searcher.launch_sizes());
    let mut position = 0u64;
    let mut launches = Launches::new();
    // The first sample is the warm-up. Samples end when a launch does, so they count whole launches.
    let mut samples = Vec::new();
    let (mut began, mut hashes) = (ctx.now(), 0.0);
    loop {
        pipeline.driver_may_compile = searcher.background_build().is_some();
        let is_measuring = samples.len() <= SAMPLES as usize;
        while is_measuring && pipeline.has_room(ctx) {
            // A paused or hot device finishes its launches before it idles.
            if pipeline.oldest().is_some() && ctx.run_state() != RunState::Run {
                break;
            }
            ctx.wait_while_idle();
            let first_nonce = position as u32;
            let by_time = pipeline.size_lasting(ctx, bridging_launch(ctx, searcher).unwrap_or_default());
            let count = by_time.min(max_nonces_at(target)).min((u32::MAX - first_nonce).saturating_add(1));
            let header = Header::from_seed(dataset, FIRST_SEED + (position >> 32));
            pipeline.start(ctx, Scan { header, target, first_nonce, count }, |scan| searcher.start(scan))?;
            position += u64::from(count);
        }
        let Some((scan, finds)) = pipeline.finish(ctx, |scan| Ok((searcher.finish()?, scan.count)))? else {
            return Ok((samples.split_off(1), launches));
        };
        let now = ctx.now();
        launches.push((scan, finds));
        hashes += f64::from(scan.count);
        if samples.is_empty() && searcher.background_build() == Some(BuildStage::Compiling) {
            // The next period's build belongs to the warm-up.
            began = now;
        }
        if is_measuring && now - began >= if samples.is_empty() { WARM_UP } else { span / SAMPLES } {
            samples.push((hashes, (now - began).as_secs_f64()));
            (began, hashes) = (now, 0.0);
        }
    }
}

fn summarise(samples: &[(f64, f64)]) -> Timing {
    let (hashes, seconds) = samples.iter().fold((0.0, 0.0), |sum, sample| (sum.0 + sample.0, sum.1 + sample.1));
    let mut rates: Vec<f64> = samples.iter().map(|(hashes, seconds)| hashes / seconds).collect();
    rates.sort_unstable_by(f64::total_cmp);
    let last = rates.len() - 1;
    let (min, max, median) = (rates[0], rates[last], f64::midpoint(rates[last / 2], rates[last.div_ceil(2)]));
    Timing {
        hashes_per_second: Rate(hashes / seconds),
        median: Rate(median),
        min: Rate(min),
        max: Rate(max),
        spread: (max - min) / median,
        seconds,
    }
}

/// A rate counts only if the finds are true and about as many as chance gives. Returns how many were hashed again.
fn verify(launches: &Launches) -> Result<usize> {
    let finds: Vec<_> =
        launches.iter().flat_map(|(scan, finds)| finds.iter().map(move |&nonce| (scan, nonce))).collect();
    let expected: f64 = launches.iter().map(|(scan, _)| f64::from(scan.count) / scan.target.expected_hashes()).sum();
    let found = finds.len();
    FindRateCheck::new(6.0, 0.0).add(expected, found as f64)?;
    let checked = finds.iter().step_by(found / VERIFIED_FINDS + 1);
    for (scan, nonce) in checked.clone() {
        let hash = scan.header.with_nonce(*nonce).proof_of_work();
        ensure!(hash.meets(scan.target), "it reported the wrong nonce {nonce}");
    }
    Ok(checked.count())
}

fn ceiling(bound: &Bound, device: &Device, dataset: DatasetKey, timing: Timing) -> Result<Option<Ceiling>> {
    let Some(per_second) = (bound.per_second)(device, dataset)? else { return Ok(None) };
    let hashes_per_second = per_second / bound.per_hash;
    Ok(Some(Ceiling {
        operations: match bound.operation {
            Operation::RandomRead => Operations::ReadsPerSecond(Rate(per_second)),
            Operation::WideProduct => Operations::ProductsPerSecond(Rate(per_second)),
        },
        hashes_per_second: Rate(hashes_per_second),
        share: timing.hashes_per_second.0 / hashes_per_second,
    }))
}

/// The best rate of three launches. `launch` makes each of `chains` do the given number of operations.
pub fn operations_per_second<E>(chains: usize, launch: impl Fn(u32) -> Result<(), E>) -> Result<f64, E> {
    let (mut steps, mut rates) = (64u32, Vec::new());
    while rates.len() < 3 {
        let start = Instant::now();
        launch(steps)?;
        match (start.elapsed(), steps.checked_mul(2)) {
            (took, Some(more)) if took < MIN_PROBE_TIME => steps = more,
            (took, _) => rates.push(chains as f64 * f64::from(steps) / took.as_secs_f64()),
        }
    }
    Ok(rates.into_iter().fold(0.0, f64::max))
}

#[cfg(test)]
mod tests {
    use super::*;

    use crate::testing::launches;

    #[test]
    fn wrong_or_too_few_finds_void_a_rate() {
        assert!(verify(&launches(100, &[&[1]])).unwrap_err().to_string().contains("wrong nonce 1"));
        assert!(verify(&launches(1 << 24, &[&[]])).unwrap_err().to_string().contains("128 were expected"));
    }

    #[test]
    fn the_median_and_spread_come_from_the_samples() {
        let timing = summarise(&[(90.0, 1.0), (220.0, 2.0), (99.0, 1.0), (101.0, 1.0)]);
        assert_eq!((timing.hashes_per_second, timing.median, timing.spread), (Rate(102.0), Rate(100.0), 0.2));
    }
}
