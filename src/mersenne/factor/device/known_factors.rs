//! Parts of classes with a known factor, which run through the same kernels as real work.

use super::{Arithmetic, KernelConfig, Plan};
use crate::{
    compute::FailedCheck,
    mersenne::factor::level::{Batch, Level},
};
use anyhow::{Context, Result, ensure};

/// Exponents and factors that GIMPS and its volunteers found. Each kernel has some at both ends of its range.
const KNOWN: [(u32, u128); 9] = [
    (60_007_049, 671_598_892_409),
    (3_321_929_777, 13_219_240_369_219_034_113),
    (75_215_519, 18_576_589_039_068_885_479),
    (4_294_967_111, 372_306_737_694_762_380_303_561),
    (768_461, 1_068_075_850_496_402_329_361_041),
    (112_408_523, 68_921_913_656_887_936_735_573_297),
    (3_247_121, 108_951_633_453_225_034_700_983_033),
    (50_832_211, 1_130_511_221_789_426_466_026_816_711),
    (3_321_931_313, 22_462_148_318_366_343_510_866_448_937),
];

pub struct KnownFactorTest {
    pub plan: Plan,
    pub batch: Batch,
    factor: u128,
    /// Exactly what the sieve must leave.
    survivors: u32,
}

impl KnownFactorTest {
    pub fn all_for(arithmetic: Arithmetic, config: &KernelConfig, primes: &[u32]) -> Result<Vec<Self>> {
        let fitting = KNOWN.into_iter().filter(|(_, factor)| config.arithmetic(factor.ilog2()) == arithmetic);
        fitting.map(|(exponent, factor)| Self::new(exponent, factor, config, primes)).collect()
    }

    /// A whole segment and a part of the next, with the factor anywhere in them.
    fn new(exponent: u32, factor: u128, config: &KernelConfig, primes: &[u32]) -> Result<Self> {
        let plan = Plan::new(Level::new(exponent, factor.ilog2(), 0), config, primes);
        let (first_class, k_index) = plan.level.place_of(factor).context("a known factor is in no class")?;
        let k_count = config.segment_bits() + config.segment_bits() / 8 + 1;
        let first_index = k_index.saturating_sub(fastrand::u32(..k_count).into());
        let k_count = (plan.level.k_count - first_index).min(k_count.into()) as u32;
        let batch = Batch { first_class, classes: 1, first_index, k_count };
        Ok(Self { survivors: plan.count_survivors(&batch, primes), plan, batch, factor })
    }

    pub fn check(&self, divisors: &[u128], tested: u32) -> Result<()> {
        let Self { plan, factor, survivors, .. } = self;
        ensure!(
            divisors.contains(factor),
            FailedCheck(format!("it missed {factor}, a known factor of M{}", plan.level.exponent))
        );
        ensure!(
            tested == *survivors,
            FailedCheck(format!("it tested {tested} candidates where the CPU's sieve leaves {survivors}"))
        );
        Ok(())
    }
}
