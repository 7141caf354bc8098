//! Times a searcher the way the miner drives it.

use super::{Device, IN_FLIGHT, Pacer, Scan, Searcher, cpu, gpu};
use crate::{
    config::{GpuSettings, TuningChoices},
    mining::pow::{Algorithm, Header, Target},
};
use anyhow::{Context, Result, ensure};
use serde::Serialize;
use std::{
    collections::{HashSet, VecDeque},
    time::{Duration, Instant},
};

const SAMPLES: u32 = 10;
const WARM_UP: Duration = Duration::from_millis(400);
const VERIFIED_FINDS: usize = 500;
/// Enough that a device which finds nothing is over six standard deviations short.
const EASY_FINDS: u32 = 64;
/// This RSHash header has a find among its first nonces, so even a slow device has one to compare.
const FIRST_SEED: u64 = 683;
/// Reads that no cache near the core can serve: steps a, b, d and e of about 421 rounds.
const COLD_READS_PER_HASH: f64 = 4.0 * 421.0;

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
type Launches = Vec<(Scan, Vec<u32>)>;

/// `baseline` is the source of a kernel with Reaper's interface.
pub fn run(
    device: &Device,
    algorithm: Algorithm,
    choices: TuningChoices,
    span: Duration,
    baseline: Option<&str>,
) -> Result<Report> {
    let reference = baseline.map(|source| {
        ensure!(algorithm == Algorithm::Rshash, "a baseline kernel is for --algorithm rshash only");
        let info = device.opencl().context("a baseline kernel needs an OpenCL device")?;
        // SAFETY: the user has named this source as code to run, and the manual says that it is trusted.
        unsafe { gpu::ReaperKernel::new(info, source) }
    });
    let reference = reference.transpose()?;
    let mut searcher = device.tested_searcher(algorithm, device.tuned(algorithm, choices))?;
    let (timing, launches) = time(searcher.as_mut(), algorithm, span)?;

    let baseline = reference.map(|mut reference| -> Result<_> {
        let (theirs, their_launches) = time(&mut reference, algorithm, span).context("the baseline kernel failed")?;
        let (finds_compared, same_finds) = compare(&launches, &their_launches);
        Ok(Baseline {
            timing: theirs,
            ratio: timing.hashes_per_second / theirs.hashes_per_second,
            finds_compared,
            same_finds,
        })
    });
    Ok(Report {
        algorithm,
        device: device.id(),
        device_name: device.name(),
        variant: searcher.describe(),
        timing,
        finds_verified: verify(&launches)? + verify(&easy_launch(searcher.as_mut(), &launches)?)?,
        baseline: baseline.transpose()?,
        ceiling: (algorithm == Algorithm::Rshash).then(|| ceiling(device, timing)).transpose()?,
    })
}

pub fn verified_rate(searcher: &mut dyn Searcher, algorithm: Algorithm, span: Duration) -> Result<f64> {
    let (timing, launches) = time(searcher, algorithm, span)?;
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

fn time(searcher: &mut dyn Searcher, algorithm: Algorithm, span: Duration) -> Result<(Timing, Launches)> {
    // For RSHash this is the baseline kernel's fixed filter.
    let target = Target::one_in(if algorithm == Algorithm::Sha256d { 1 << 26 } else { 1 << 17 });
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
                header: Header::from_seed(algorithm, FIRST_SEED + (position >> 32)),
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

/// Compares over the nonces that both scanned. Reaper's kernel has one slot for each low byte of
/// the nonce, in which a launch keeps any one find, and it cannot report nonce 0.
fn compare(ours: &Launches, theirs: &Launches) -> (usize, bool) {
    let hashes = |scan: &Scan| u64::from(scan.count);
    let mut our_hashes_left: u64 = ours.iter().map(|(scan, _)| hashes(scan)).sum();
    let our_finds: Vec<_> =
        ours.iter().flat_map(|(scan, finds)| finds.iter().map(|&nonce| (scan.header, nonce))).collect();
    let (mut rest, mut compared, mut same) = (&our_finds[..], 0, true);
    for (scan, finds) in theirs {
        let Some(left) = our_hashes_left.checked_sub(hashes(scan)) else { break };
        our_hashes_left = left;
        let inside = |(header, nonce): &&(Header, u32)| {
            *header == scan.header && nonce.wrapping_sub(scan.first_nonce) < scan.count
        };
        let expected: Vec<u32> = rest.iter().take_while(inside).map(|find| find.1).collect();
        rest = &rest[expected.len()..];
        let slots = |nonces: &[u32]| HashSet::<u8>::from_iter(nonces.iter().filter(|&&n| n != 0).map(|&n| n as u8));
        same &= finds.iter().all(|nonce| expected.contains(nonce)) && slots(finds) == slots(&expected);
        compared += finds.len();
    }
    (compared, same && compared > 0)
}

fn ceiling(device: &Device, timing: Timing) -> Result<Ceiling> {
    let reads_per_second = match device {
        Device::Cpu { threads } => cpu::random_reads_per_second(*threads),
        Device::OpenCl(info) => gpu::random_reads_per_second(info)?,
    };
    let hashes_per_second = reads_per_second / COLD_READS_PER_HASH;
    Ok(Ceiling { reads_per_second, hashes_per_second, share: timing.hashes_per_second / hashes_per_second })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn launches(count: u32, finds: &[&[u32]]) -> Launches {
        let (header, target) = (Header::from_seed(Algorithm::Rshash, FIRST_SEED), Target::one_in(1 << 17));
        (0..)
            .zip(finds)
            .map(|(i, finds)| (Scan { header, target, first_nonce: i * count, count }, finds.to_vec()))
            .collect()
    }

    #[test]
    fn the_first_header_has_an_early_find() {
        let header = Header::from_seed(Algorithm::Rshash, FIRST_SEED);
        assert!((1..256).any(|nonce| header.with_nonce(nonce).proof_of_work().meets(Target::one_in(1 << 17))));
    }

    #[test]
    fn only_the_baselines_known_losses_are_excused() {
        let ours = launches(500, &[&[0, 7, 263], &[600], &[1200]]);
        assert_eq!(compare(&ours, &launches(1000, &[&[263, 600], &[1900]])), (2, true));
        assert!(!compare(&ours, &launches(1000, &[&[263]])).1);
        assert!(!compare(&ours, &launches(1000, &[&[519, 600]])).1);
        assert!(!compare(&launches(10, &[&[]]), &launches(10, &[&[]])).1, "nothing was compared");
    }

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
