//! What a transform is built from: the exponent, its length in each arithmetic, and the options.

use super::{
    Arithmetic, TransformConfig, TransformOptions, kernels,
    lengths::{self, Lengths},
    programs,
};
use crate::{
    opencl::{DeviceInfo, Source},
    util::text,
};
use anyhow::{Context, Result, bail, ensure};

#[derive(Clone, Copy, Debug)]
pub struct Plan {
    pub exponent: u32,
    /// Both are kept, because tuning or a fallback may change the arithmetic.
    pub lengths: Lengths,
    pub registers: usize,
    pub options: TransformOptions,
    /// Slows the kernels, so it is set only to measure the limits of the lengths.
    pub measures_error: bool,
    /// Whether other options may stand in if these fail. A benchmark must not allow that.
    pub may_fall_back: bool,
}

impl Plan {
    /// The checks and the self-test need this many.
    const MIN_REGISTERS: usize = 3;

    /// With the shortest lengths, and no more registers than the checks need.
    pub fn new(exponent: u32, options: TransformOptions) -> Result<Self> {
        Self::at_least(exponent, Lengths::default(), 0, options)
    }

    pub fn at_least(exponent: u32, mut lengths: Lengths, registers: usize, options: TransformOptions) -> Result<Self> {
        for arithmetic in Arithmetic::ALL {
            let least = lengths[arithmetic];
            lengths[arithmetic] = lengths::for_exponent(arithmetic, exponent, least)
                .with_context(|| format!("no transform of {least} words or more takes the exponent {exponent}"))?;
        }
        let registers = registers.max(Self::MIN_REGISTERS);
        Ok(Self { exponent, lengths, registers, options, measures_error: false, may_fall_back: false })
    }

    /// How the transform is cut up. Fails if the device's arithmetic or local memory does not allow it.
    pub fn shape(&self, info: &DeviceInfo) -> Result<TransformConfig> {
        if let Some(cause) = info.missing_doubles().filter(|_| self.options.arithmetic == Arithmetic::Doubles) {
            bail!("{cause}; change prp_arithmetic");
        }
        TransformConfig::new(info, &self.options, self.lengths[self.options.arithmetic])
    }

    /// Fails if the transform does not fit the device.
    pub fn config(&self, info: &DeviceInfo) -> Result<TransformConfig> {
        let (config, exponent) = (self.shape(info)?, self.exponent);
        let (largest, all) = kernels::memory_needed(&config, self.registers);
        ensure!(
            all <= info.usable_memory() && largest <= info.max_allocation,
            "M{exponent} needs {} of the device's memory, with {} in one piece, and it offers {} and {}",
            text::bytes(all),
            text::bytes(largest),
            text::bytes(info.usable_memory()),
            text::bytes(info.max_allocation)
        );
        Ok(config)
    }

    pub fn sources(&self, info: &DeviceInfo) -> Result<Vec<Source>> {
        Ok(programs::sources(info, &self.config(info)?, self.measures_error))
    }
}
