//! Compares a device with the CPU before it is trusted.

use super::{
    AlgorithmImpl, KnownAnswer, Preparation, Scan, Searcher,
    cpu::CpuSearcher,
    gpu::{GpuSearcher, KernelConfig},
};
use crate::{
    compute::SelfTest,
    mining::pow::{DatasetKey, Header, Target},
    rig::{Device, DeviceContext, params::Choices},
    simd::dispatch::InstructionSet,
};
use anyhow::{Context, Result};

/// The test that every searcher must pass before it mines.
pub fn quick(searcher: &mut dyn Searcher, imp: &'static AlgorithmImpl) -> Result<()> {
    quick_in(searcher, imp, DatasetKey::trial(imp.algorithm))
}

pub fn quick_in(searcher: &mut dyn Searcher, imp: &'static AlgorithmImpl, dataset: DatasetKey) -> Result<()> {
    for known_scan in imp.known_answers(dataset).edges() {
        known_scan.check(&searcher.scan(&known_scan.scan)?).context("the self-test failed")?;
    }
    Ok(())
}

/// Tests each stage and then the whole search. The long test adds a range as large as a real launch.
pub fn full(ctx: &DeviceContext, imp: &'static AlgorithmImpl, test: SelfTest) -> Result<()> {
    let SelfTest { variants, is_long, report } = test;
    let device = ctx.device();
    let time_limit = ctx.settings().build_timeout();
    let large = is_long.then(|| ctx.timed(time_limit, || large_scan(device, imp))).transpose()?;
    let search = |build: &dyn Fn() -> Result<Box<dyn Searcher>>| {
        ctx.wait_while_idle();
        let mut searcher = ctx.timed(time_limit, build)?;
        let result = ctx.timed(time_limit, || quick(searcher.as_mut(), imp)).and_then(|()| {
            let Some(large @ KnownAnswer { scan, .. }) = &large else { return Ok(()) };
            Preparation::complete(ctx, searcher.as_mut(), scan.header.dataset())?;
            large.check(&ctx.timed(time_limit, || searcher.scan(scan))?)
        });
        ctx.release(searcher);
        result
    };
    match device {
        Device::Cpu { threads, niceness } => {
            let sets = if is_long { InstructionSet::available().collect() } else { vec![(imp.best_instructions)()] };
            for set in sets {
                report(&set.to_string(), search(&|| Ok(Box::new(CpuSearcher::new(imp, *threads, *niceness, set)?))))?;
            }
        }
        Device::OpenCl(info) => {
            for choices in variants {
                let config = KernelConfig::new(info, imp.kernels, choices)?;
                let build = || -> Result<Box<dyn Searcher>> {
                    imp.kernels.check_stages(info, &config)?;
                    Ok(Box::new(GpuSearcher::new(info, &config)?))
                };
                report(&config.to_string(), search(&build))?;
            }
        }
    }
    Ok(())
}

/// This scan is too large for the reference code, so the CPU searcher gives the answer, after its own quick test.
fn large_scan(device: &Device, imp: &'static AlgorithmImpl) -> Result<KnownAnswer> {
    let is_gpu = device.opencl().is_some_and(|info| info.is_gpu);
    let count = if is_gpu { imp.large_launch } else { imp.large_launch >> 8 };
    let header = Header::from_seed(imp.default_dataset(device.opencl())?, fastrand::u64(..));
    let target = Target::one_in(u64::from(count / 2048).max(2));
    let scan = Scan { header, target, first_nonce: count.wrapping_neg(), count };
    let nonces = imp.tested_searcher(&Device::cpu(Default::default()), &Choices::default())?.scan(&scan)?;
    Ok(KnownAnswer { scan, nonces, excused: imp.may_lose_finds.then(Default::default) })
}
