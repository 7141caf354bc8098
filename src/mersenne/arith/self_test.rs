//! Checks a device's arithmetic against the CPU's.
//!
//! The Gerbicz check shows only that products agree with each other, as they would with the wrong modulus too. A
//! product with a power of two is a rotation of the bits, which the CPU can follow at any size.

use super::{ModArith, residue::Residue};
use crate::{compute::FailedCheck, rig::DeviceContext};
use anyhow::{Result, ensure};

const WINDOW_BITS: u32 = 56;

pub fn run(arith: &mut dyn ModArith, ctx: &DeviceContext) -> Result<()> {
    let (exponent, length) = (arith.exponent(), arith.length() as u64);
    let dense = Residue::random(exponent, fastrand::u64(..));
    arith.put(ctx, &[0], &dense)?;
    // Even and odd words take different paths, so one bit lies in each.
    let first = fastrand::u64(..length - 1);
    let bits = [first, first + 1].map(|word| (word * u64::from(exponent)).div_ceil(length) as u32 + 1);
    for bit in bits {
        let mut bytes = vec![0; dense.bytes().len()];
        bytes[bit as usize / 8] = 1 << (bit % 8);
        arith.put(ctx, &[2], &Residue::from_bytes(exponent, &bytes)?)?;
        arith.multiply(ctx, [0, 2], 0)?;
    }
    let is_right = is_rotated(&dense, &arith.get(ctx, 0)?, (bits[0] + bits[1]) % exponent);
    ensure!(is_right, FailedCheck("a product differs from the CPU's".into()));

    arith.put(ctx, &[0, 1], &dense)?;
    arith.square(ctx, 0, 2)?;
    (0..2).try_for_each(|_| arith.multiply(ctx, [1, 1], 1))?;
    let squared = arith.get(ctx, 0)?;
    let is_right = squared == arith.get(ctx, 1)? && squared != dense && !squared.is_zero();
    ensure!(is_right, FailedCheck("two squarings differ from two products".into()));
    Ok(())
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
