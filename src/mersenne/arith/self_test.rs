//! Checks a device's arithmetic against the CPU's.
//!
//! The Gerbicz check shows only that products agree with each other, as they would with the wrong modulus too. A
//! product with a power of two is a rotation of the bits, which the CPU can follow at any size.

use super::{ModArith, residue::Residue};
use crate::{compute::FailedCheck, rig::DeviceContext};
use anyhow::{Result, ensure};

pub fn run(arith: &mut dyn ModArith, ctx: &DeviceContext) -> Result<()> {
    let (exponent, length) = (arith.exponent(), arith.length() as u64);
    let dense = Residue::random(exponent, fastrand::u64(..));
    arith.put(ctx, &[0], &dense)?;
    // Even and odd words take different paths, so one bit lies in each.
    let first = fastrand::u64(..length - 1);
    let bits = [first, first + 1].map(|word| (word * u64::from(exponent)).div_ceil(length) as u32 + 1);
    for bit in bits {
        arith.put(ctx, &[2], &Residue::small(exponent, 1).shifted(bit))?;
        arith.multiply(ctx, [0, 2], 0)?;
    }
    let is_right = arith.get(ctx, 0)? == dense.shifted(bits[0] + bits[1]);
    ensure!(is_right, FailedCheck("a product differs from the CPU's".into()));

    arith.put(ctx, &[0, 1], &dense)?;
    // The last squaring has kernels of its own, and the two before it may share a launch.
    arith.square(ctx, 0, 3)?;
    (0..3).try_for_each(|_| arith.multiply(ctx, [1, 1], 1))?;
    let squared = arith.get(ctx, 0)?;
    let is_right = squared == arith.get(ctx, 1)? && squared != dense && !squared.is_zero();
    ensure!(is_right, FailedCheck("three squarings differ from three products".into()));

    // 4^2 - 2 is 14, and 14^2 - 2 is 194. Each squaring doubles the shift.
    let shifts = [1, 2, 4].map(|times| (u64::from(bits[0]) * times % u64::from(exponent)) as u32);
    arith.put(ctx, &[1], &Residue::small(exponent, 4).shifted(shifts[0]))?;
    arith.square_and_subtract(ctx, 1, &mut shifts[1..].iter().map(|shift| (shift + 1) % exponent))?;
    let is_right = arith.get(ctx, 1)? == Residue::small(exponent, 194).shifted(shifts[2]);
    ensure!(is_right, FailedCheck("two Lucas-Lehmer iterations differ from the CPU's".into()));
    Ok(())
}
