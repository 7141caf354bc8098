//! Compares a device with the CPU before it is trusted.

use super::{
    Preparation, Recipe, Scan, Searcher,
    cpu::CpuSearcher,
    gpu::{GpuSearcher, Tuning},
    known_answers,
};
use crate::{
    mining::pow::{Era, Header, Target},
    rig::{Device, Guard, params::Choices},
    simd::dispatch::InstructionSet,
};
use anyhow::{Context, Result};

/// What every searcher passes before it mines.
pub fn quick(searcher: &mut dyn Searcher, recipe: &'static Recipe) -> Result<()> {
    quick_in(searcher, recipe, Era::trial(recipe.algorithm))
}

pub fn quick_in(searcher: &mut dyn Searcher, recipe: &'static Recipe, era: Era) -> Result<()> {
    for question in recipe.known_answers(era).edges() {
        question.check(&searcher.scan(&question.scan)?).context("the self-test failed")?;
    }
    Ok(())
}

/// Tests each stage and then the whole search, and calls `report` with every result. The long test
/// takes every variant, over a range as large as a real launch.
pub fn full(
    guard: &Guard,
    recipe: &'static Recipe,
    long: bool,
    report: &mut dyn FnMut(&str, Result<()>) -> Result<()>,
) -> Result<()> {
    let device = guard.device();
    let time_limit = guard.settings().build_timeout();
    let large = long.then(|| guard.timed(time_limit, || large_scan(device, recipe))).transpose()?;
    let search = |build: &dyn Fn() -> Result<Box<dyn Searcher>>| {
        guard.rest();
        let mut searcher = guard.timed(time_limit, build)?;
        let result = guard.timed(time_limit, || quick(searcher.as_mut(), recipe)).and_then(|()| {
            let Some((scan, expected)) = &large else { return Ok(()) };
            Preparation::complete(guard, searcher.as_mut(), scan.header.era())?;
            known_answers::compare(&guard.timed(time_limit, || searcher.scan(scan))?, expected)
        });
        guard.release(searcher);
        result
    };
    match device {
        Device::Cpu { threads, niceness } => {
            let sets = if long { InstructionSet::available().collect() } else { vec![(recipe.best_instructions)()] };
            for set in sets {
                report(
                    &set.to_string(),
                    search(&|| Ok(Box::new(CpuSearcher::new(recipe, *threads, *niceness, set)?))),
                )?;
            }
        }
        Device::OpenCl(info) => {
            let default = Tuning::new(info, recipe.kernels, &recipe.tuned(device, &Choices::default()))?;
            let others = Tuning::variants(info, recipe.kernels).into_iter().filter(|tuning| long && *tuning != default);
            for tuning in [default.clone()].into_iter().chain(others) {
                let build = || -> Result<Box<dyn Searcher>> {
                    recipe.kernels.check_stages(info, &tuning)?;
                    Ok(Box::new(GpuSearcher::new(info, &tuning)?))
                };
                report(&tuning.to_string(), search(&build))?;
            }
        }
    }
    Ok(())
}

/// Too large for the plain code, so the CPU device answers it, once it has passed the quick test.
fn large_scan(device: &Device, recipe: &'static Recipe) -> Result<(Scan, Vec<u32>)> {
    let count =
        if device.opencl().is_some_and(|info| info.is_gpu) { recipe.large_launch } else { recipe.large_launch >> 8 };
    let header = Header::from_seed(recipe.default_era(device)?, fastrand::u64(..));
    let target = Target::one_in(u64::from(count / 2048).max(2));
    let scan = Scan { header, target, first_nonce: count.wrapping_neg(), count };
    Ok((scan, recipe.tested_searcher(&Device::cpu(Default::default()), &Choices::default())?.scan(&scan)?))
}
