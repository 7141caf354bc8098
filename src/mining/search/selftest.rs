//! Compares a device with the CPU before it is trusted.

use super::{
    Device, KnownAnswer, Scan, Searcher,
    cpu::{CpuSearcher, InstructionSet},
    gpu,
    gpu::{GpuSearcher, Tuning},
    known_answers,
};
use crate::{
    config::TuningChoices,
    mining::pow::{Algorithm, Header, Target},
};
use anyhow::{Context, Result};

/// What every searcher passes before it mines.
pub fn quick(searcher: &mut dyn Searcher, algorithm: Algorithm) -> Result<()> {
    for question in KnownAnswer::edges(algorithm) {
        question.check(&searcher.scan(&question.scan)?).context("the self-test failed")?;
    }
    Ok(())
}

/// Tests each stage and then the whole search, and calls `report` with every result. The long test
/// takes every variant, over a range as large as a real launch.
pub fn full(
    device: &Device,
    algorithm: Algorithm,
    long: bool,
    report: &mut dyn FnMut(&str, Result<()>) -> Result<()>,
) -> Result<()> {
    let large = long.then(|| large_scan(device, algorithm)).transpose()?;
    let search = |searcher: Result<Box<dyn Searcher>>| {
        let mut searcher = searcher?;
        quick(searcher.as_mut(), algorithm)?;
        large.as_ref().map_or(Ok(()), |(scan, expected)| known_answers::compare(&searcher.scan(scan)?, expected))
    };
    match device {
        Device::Cpu { threads } => {
            let sets = if long { InstructionSet::available().collect() } else { vec![InstructionSet::best(algorithm)] };
            for set in sets {
                report(&set.to_string(), search(CpuSearcher::new(*threads, set).map(|s| Box::new(s) as _)))?;
            }
        }
        Device::OpenCl(info) => {
            let usual = Tuning::new(info, algorithm, device.tuned(algorithm, TuningChoices::default()))?;
            let others = Tuning::variants(info, algorithm).into_iter().filter(|tuning| long && *tuning != usual);
            for tuning in [usual].into_iter().chain(others) {
                let stages = if algorithm == Algorithm::Rshash { gpu::check_stages(info, tuning) } else { Ok(()) };
                let searcher = stages.and_then(|()| GpuSearcher::new(info, algorithm, tuning));
                report(&tuning.describe(algorithm), search(searcher.map(|s| Box::new(s) as _)))?;
            }
        }
    }
    Ok(())
}

/// Too large for the plain code, so the CPU device answers it, once it has passed the quick test.
fn large_scan(device: &Device, algorithm: Algorithm) -> Result<(Scan, Vec<u32>)> {
    let count: u32 = match algorithm {
        Algorithm::Rshash => 1 << 21,
        Algorithm::Sha256d => 1 << 28,
        Algorithm::Scrypt => 1 << 17,
    };
    let count = if device.opencl().is_some_and(|info| info.is_gpu) { count } else { count >> 8 };
    let header = Header::from_seed(algorithm, fastrand::u64(..));
    let target = Target::one_in(u64::from(count / 2048).max(2));
    let scan = Scan { header, target, first_nonce: count.wrapping_neg(), count };
    Ok((scan, Device::cpu(None).tested_searcher(algorithm, TuningChoices::default())?.scan(&scan)?))
}
