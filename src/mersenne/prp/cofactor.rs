//! Decides from a test's last residue whether a cofactor is a probable prime.
//!
//! With F as the product of the known factors, the cofactor M/F passes if 3^(M+1) = 3^(F+1) modulo M/F. Multiplying
//! both sides by F makes that an equation modulo M, which the device can compute.

use super::{known_factors::KnownFactors, squarer::CheckedSquarer};
use crate::{
    compute::{FailedCheck, MAX_FAILURES},
    mersenne::arith::{ModArith, Register, residue::Residue},
    rig::DeviceContext,
};
use anyhow::{Result, bail};
use tracing::error;

const POWER: Register = 0;
const OPERAND: Register = 1;
const LAST: Register = 2;

/// Gerbicz's check does not cover these products. So they count only once two runs with different shifts agree.
pub fn is_probable_prime(
    squarer: &mut CheckedSquarer,
    ctx: &DeviceContext,
    last: &Residue,
    factors: &KnownFactors,
) -> Result<bool> {
    for _ in 0..MAX_FAILURES {
        let shift = fastrand::u32(1..last.exponent());
        let sides @ [left, right] = &both_sides(squarer.arith(ctx)?, ctx, last, factors, 0)?;
        if !left.is_zero() && *sides == both_sides(squarer.arith(ctx)?, ctx, last, factors, shift)? {
            return Ok(left == right);
        }
        squarer.count_error(ctx);
        squarer.release(ctx);
        error!("{} got two answers for the cofactor of M{}", ctx.device(), last.exponent());
    }
    bail!(FailedCheck("it gives another answer each time, so it cannot judge the cofactor".into()))
}

/// F is 1 modulo p, so the power F + 1 doubles the shift of its base.
fn both_sides(
    arith: &mut dyn ModArith,
    ctx: &DeviceContext,
    last: &Residue,
    factors: &KnownFactors,
    shift: u32,
) -> Result<[Residue; 2]> {
    let (exponent, product) = (last.exponent(), factors.product());
    let doubled = 2 * shift % exponent;
    arith.put(ctx, &[POWER, OPERAND], &Residue::small(exponent, 3).shifted(shift))?;
    for bit in (0..product.bit_len() - 1).rev() {
        arith.square(ctx, POWER, 1)?;
        if product.bit(bit) {
            arith.multiply(ctx, [POWER, OPERAND], POWER)?;
        }
    }
    arith.multiply(ctx, [POWER, OPERAND], POWER)?;
    arith.put(ctx, &[LAST], &last.shifted(doubled))?;
    arith.put(ctx, &[OPERAND], &factors.product_as_residue(exponent)?)?;
    let mut times_product = |register| {
        arith.multiply(ctx, [register, OPERAND], register)?;
        anyhow::Ok(arith.get(ctx, register)?.shifted(exponent - doubled))
    };
    Ok([times_product(LAST)?, times_product(POWER)?])
}
