//! Ties a device's arithmetic to the CPU's.
//!
//! The Gerbicz check shows only that products agree with each other, as they would with the wrong modulus too. A
//! product with a power of two is a rotation of the bits, which the CPU can follow at any size.

use super::{FftArith, Plan};
use crate::{
    compute::{FailedCheck, MAX_FAILURES},
    mersenne::arith::residue::Residue,
    rig::DeviceContext,
};
use anyhow::{Context, Result, ensure};
use tracing::error;

const WINDOW_BITS: u32 = 56;

impl FftArith {
    /// A stray fault in the self-test is no worse than one in the work, so it takes as many in a row to give up.
    pub fn new(ctx: &DeviceContext, plan: &Plan) -> Result<Self> {
        let mut tries = 1;
        loop {
            match Self::tested(ctx, plan) {
                Err(cause) if cause.is::<FailedCheck>() && tries < MAX_FAILURES => {
                    error!("{}: {cause:#}", ctx.device())
                }
                outcome => return outcome,
            }
            tries += 1;
        }
    }

    pub fn tested(ctx: &DeviceContext, plan: &Plan) -> Result<Self> {
        let mut arith = Self::untested(ctx, plan)?;
        if let Err(cause) = arith.test(ctx) {
            let config = arith.config;
            ctx.release(arith);
            return Err(cause).with_context(|| format!("the prp self-test failed with {config}"));
        }
        // Some drivers compile a kernel at its first launch, and every kernel has now had one.
        arith.feed.pipeline.driver_may_compile = false;
        Ok(arith)
    }

    fn test(&mut self, ctx: &DeviceContext) -> Result<()> {
        let (exponent, length) = (self.exponent, self.config.length() as u64);
        let dense = Residue::random(exponent, fastrand::u64(..));
        self.put(ctx, &[0], &dense)?;
        // Even and odd words take different paths, so one bit lies in each.
        let first = fastrand::u64(..length - 1);
        let bits = [first, first + 1].map(|word| (word * u64::from(exponent)).div_ceil(length) as u32 + 1);
        for bit in bits {
            let mut bytes = vec![0; dense.bytes().len()];
            bytes[bit as usize / 8] = 1 << (bit % 8);
            self.put(ctx, &[2], &Residue::from_bytes(exponent, &bytes)?)?;
            self.multiply(ctx, [0, 2], 0)?;
        }
        let is_right = is_rotated(&dense, &self.get(ctx, 0)?, (bits[0] + bits[1]) % exponent);
        ensure!(is_right, FailedCheck("a product differs from the CPU's".into()));

        self.put(ctx, &[0, 1], &dense)?;
        self.square(ctx, 0, 2)?;
        (0..2).try_for_each(|_| self.multiply(ctx, [1, 1], 1))?;
        let squared = self.get(ctx, 0)?;
        let is_right = squared == self.get(ctx, 1)? && squared != dense && !squared.is_zero();
        ensure!(is_right, FailedCheck("two squarings differ from two products".into()));
        Ok(())
    }
}

fn is_rotated(before: &Residue, after: &Residue, shift: u32) -> bool {
    let agree = |from: u32, to: u32, bits: u32| {
        (0..bits).step_by(WINDOW_BITS as usize).all(|offset| {
            let difference = before.bits_from(from + offset) ^ after.bits_from(to + offset);
            difference.trailing_zeros() >= WINDOW_BITS.min(bits - offset)
        })
    };
    let rest = before.exponent() - shift;
    agree(0, shift, rest) && agree(rest, 0, shift)
}
