//! Times a searcher the way the miner drives it.

use super::{Device, IN_FLIGHT, Pacer, ReadBound, Recipe, Scan, Scanned, Searcher};
use crate::{
    config::GpuSettings,
    mining::pow::{Algorithm, Header, Target},
    rig::knobs::Choices,
};
use anyhow::{Context, Result, ensure};
use serde::Serialize;
use std::{
    collections::VecDeque,
    time::{Duration, Instant},
};

const SAMPLES: u32 = 10;
const WARM_UP: Duration = Duration::from_millis(400);
const VERIFIED_FINDS: usize = 500;
/// Enough that a device which finds nothing is over six standard deviations short.
const EASY_FINDS: u32 = 64;
/// This RSHash header has a find among its first nonces, so even a slow device has one to compare.
pub const FIRST_SEED: u64 = 683;

#[derive(Serialize)]
pub struct Report {
    pub algorithm: Algorithm,
    pub device: String,
    pub device_name: String,
    pub variant: String,
    #[serde(flatten)]
    pub timing: Timing,
    pub finds_verified: usize,
    pub baseline: Option<Baseline>,
    pub ceiling: Option<Ceiling>,
}

#[derive(Clone, Copy, Serialize)]
pub struct Timing {
    pub hashes_per_second: f64,
    pub median: f64,
    pub min: f64,
    pub max: f64,
    /// (max - min) / median.
    pub spread: f64,
    pub seconds: f64,
}

#[derive(Serialize)]
pub struct Baseline {
    #[serde(flatten)]
    pub timing: Timing,
    pub ratio: f64,
    pub finds_compared: usize,
    pub same_finds: bool,
}

#[derive(Serialize)]
pub struct Ceiling {
    pub reads_per_second: f64,
    pub hashes_per_second: f64,
    pub share: f64,
}

/// Every launch and its finds.
type Launches = Vec<Scanned>;

/// `baseline` is the source of a kernel with the interface of the algorithm's original.
pub fn run(
    device: &Device,
    recipe: &'static Recipe,
    choices: &Choices,
    span: Duration,
    baseline: Option<&str>,
) -> Result<Report> {
    let reference = baseline.map(|source| {
        let kernel =
            recipe.baseline.as_ref().with_context(|| format!("{} has no baseline kernel", recipe.algorithm))?;
        let info = device.opencl().context("a baseline kernel needs an OpenCL device")?;
        // SAFETY: the user has named this source as code to run, and the manual says that it is trusted.
        anyhow::Ok((unsafe { (kernel.searcher)(info, source) }?, kernel.compare))
    });
    let reference = reference.transpose()?;
    let mut searcher = recipe.tested_searcher(device, &recipe.tuned(device, choices))?;
    let (timing, launches) = time(searcher.as_mut(), recipe, span)?;

    let baseline = reference.map(|(mut reference, compare)| -> Result<_> {
        let (theirs, their_launches) = time(reference.as_mut(), recipe, span).context("the baseline kernel failed")?;
        let (finds_compared, same_finds) = compare(&launches, &their_launches);
        Ok(Baseline {
            timing: theirs,
            ratio: timing.hashes_per_second / theirs.hashes_per_second,
            finds_compared,
            same_finds,
        })
    });
    Ok(Report {
        algorithm: recipe.algorithm,
        device: device.id(),
        device_name: device.name(),
        variant: searcher.describe(),
        timing,
        finds_verified: verify(&launches)? + verify(&easy_launch(searcher.as_mut(), &launches)?)?,
        baseline: baseline.transpose()?,
        ceiling: recipe.read_bound.as_ref().map(|bound| ceiling(bound, device, timing)).transpose()?,
    })
}

pub fn verified_rate(searcher: &mut dyn Searcher, recipe: &Recipe, span: Duration) -> Result<f64> {
    let (timing, launches) = time(searcher, recipe, span)?;
    verify(&launches)?;
    verify(&easy_launch(searcher, &launches)?).map(|_| timing.hashes_per_second)
}

/// A short run on a slow device may be due no find at all, and so prove nothing. This launch is
/// as large as the timed ones, at a target that gives enough.
fn easy_launch(searcher: &mut dyn Searcher, timed: &Launches) -> Result<Launches> {
    let (largest, _) = timed.iter().max_by_key(|(scan, _)| scan.count).context("nothing was timed")?;
    let count = largest.count.max(2 * EASY_FINDS);
    let scan = Scan { target: Target::one_in((count / EASY_FINDS).into()), first_nonce: 0, count, ..*largest };
    Ok(vec![(scan, searcher.scan(&scan)?)])
}

fn time(searcher: &mut dyn Searcher, recipe: &Recipe, span: Duration) -> Result<(Timing, Launches)> {
    let target = Target::one_in(recipe.hashes_per_bench_find);
    let mut pacer = Pacer::new(searcher.launch_sizes(), GpuSettings::default().launch);
    let (mut position, mut queue, mut launches) = (0u64, VecDeque::new(), Launches::new());

    // The first sample is the warm-up. Each ends with a launch, so that it counts whole ones.
    let mut samples = Vec::new();
    let (mut began, mut hashes) = (Instant::now(), 0.0);
    while samples.len() <= SAMPLES as usize {
        while queue.len() < IN_FLIGHT {
            let first_nonce = position as u32;
            let count = pacer.next_count(target).min((u32::MAX - first_nonce).saturating_add(1));
            let scan = Scan {
                header: Header::from_seed(recipe.algorithm, FIRST_SEED + (position >> 32)),
                target,
                first_nonce,
                count,
            };
            searcher.start(&scan)?;
            queue.push_back((scan, Instant::now()));
            position += u64::from(count);
        }
        let (finds, now) = (searcher.finish()?, Instant::now());
        let (scan, queued) = queue.pop_front().context("no launch is queued")?;
        pacer.finished(scan.count, queued, now);
        launches.push((scan, finds));
        hashes += f64::from(scan.count);
        if now - began >= if samples.is_empty() { WARM_UP } else { span / SAMPLES } {
            samples.push((hashes, (now - began).as_secs_f64()));
            (began, hashes) = (now, 0.0);
        }
    }
    for (scan, _) in queue {
        launches.push((scan, searcher.finish()?));
    }
    Ok((summarise(&samples[1..]), launches))
}

/// From samples of hashes and seconds.
fn summarise(samples: &[(f64, f64)]) -> Timing {
    let (hashes, seconds) = samples.iter().fold((0.0, 0.0), |sum, sample| (sum.0 + sample.0, sum.1 + sample.1));
    let mut rates: Vec<f64> = samples.iter().map(|(hashes, seconds)| hashes / seconds).collect();
    rates.sort_by(f64::total_cmp);
    let last = rates.len() - 1;
    let (min, max, median) = (rates[0], rates[last], f64::midpoint(rates[last / 2], rates[last.div_ceil(2)]));
    Timing { hashes_per_second: hashes / seconds, median, min, max, spread: (max - min) / median, seconds }
}

/// A rate counts only if the finds are true and about as many as chance gives. Returns how many were hashed again.
fn verify(launches: &Launches) -> Result<usize> {
    let finds: Vec<_> =
        launches.iter().flat_map(|(scan, finds)| finds.iter().map(move |&nonce| (scan, nonce))).collect();
    let expected: f64 = launches.iter().map(|(scan, _)| f64::from(scan.count) / scan.target.expected_hashes()).sum();
    let found = finds.len();
    ensure!(found as f64 >= expected - 6.0 * expected.sqrt(), "it found {found} nonces where {expected:.0} were due");
    let checked = finds.iter().step_by(found / VERIFIED_FINDS + 1);
    for (scan, nonce) in checked.clone() {
        ensure!(
            scan.header.with_nonce(*nonce).proof_of_work().meets(scan.target),
            "it reported the wrong nonce {nonce}"
        );
    }
    Ok(checked.count())
}

fn ceiling(bound: &ReadBound, device: &Device, timing: Timing) -> Result<Ceiling> {
    let reads_per_second = (bound.reads_per_second)(device)?;
    let hashes_per_second = reads_per_second / bound.reads_per_hash;
    Ok(Ceiling { reads_per_second, hashes_per_second, share: timing.hashes_per_second / hashes_per_second })
}

#[cfg(test)]
mod tests {
    use super::*;

    use crate::testing::launches;

    #[test]
    fn wrong_or_too_few_finds_void_a_rate() {
        assert!(verify(&launches(100, &[&[1]])).unwrap_err().to_string().contains("wrong nonce 1"));
        assert!(verify(&launches(1 << 24, &[&[]])).unwrap_err().to_string().contains("128 were due"));
    }

    #[test]
    fn the_median_and_spread_come_from_the_samples() {
        let timing = summarise(&[(90.0, 1.0), (220.0, 2.0), (99.0, 1.0), (101.0, 1.0)]);
        assert_eq!((timing.hashes_per_second, timing.median, timing.spread), (102.0, 100.0, 0.2));
    }
}
