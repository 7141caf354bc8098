//! The iterations on a device.
//!
//! The device holds the residue times a power of two, its shift, which each squaring doubles. Two tests with different
//! shifts transform different words, so a fault of the program or of a transform cannot give both the same wrong
//! result. The host keeps the plain residue.

use crate::{
    mersenne::{
        arith::{ModArith, Register, ibdwt::MEASURE, residue::Residue},
        primes::power,
        prp::gerbicz::{CheckInterval, Observer, State},
    },
    rig::{DeviceContext, RunState},
};
use anyhow::Result;
use std::iter;

const NUMBER: Register = 0;

/// Runs the interval, or less if the observer or a stop ends it. The test's last iteration is always run alone, for
/// [`impossibility`].
pub fn run(
    arith: &mut dyn ModArith,
    ctx: &DeviceContext,
    start: &State,
    first_shift: u32,
    interval: CheckInterval,
    observer: &mut dyn Observer,
) -> Result<State> {
    let exponent = start.residue.exponent();
    let shift_at = |iteration: u32| {
        (u128::from(first_shift) * power(2, iteration.into(), exponent.into()) % u128::from(exponent)) as u32
    };
    let end = (start.iteration + interval.block * interval.blocks).min(exponent - 3).max(start.iteration + 1);
    let shifted = start.residue.shifted(shift_at(start.iteration));
    start.residue.ensure_intact()?;
    arith.put(ctx, &[NUMBER], &shifted)?;
    let mut iteration = start.iteration;
    loop {
        let count = interval.block.min(end - iteration);
        let shifts = iter::successors(Some(shift_at(iteration + 1)), |shift| Some(2 * shift % exponent));
        arith.square_and_subtract(ctx, NUMBER, &mut shifts.map(|shift| (shift + 1) % exponent).take(count as usize))?;
        ctx.count(MEASURE, count.into());
        iteration += count;
        if !observer.has_reached(iteration) || ctx.run_state() == RunState::Stop || iteration == end {
            return Ok(State { iteration, residue: arith.get(ctx, NUMBER)?.shifted(exponent - shift_at(iteration)) });
        }
    }
}

/// A device that gives only zeros leaves 0 or -2, and a 0 passes the Jacobi check.
pub fn is_from_zeros(residue: &Residue) -> bool {
    residue.is_zero() || residue.plus(2).is_zero()
}

/// Why one state cannot follow the other. Above all, a wrong 0 at the end would claim a prime.
pub fn impossibility(before: &State, after: &State) -> Option<&'static str> {
    let exponent = after.residue.exponent();
    // Only a square root of 2 leads to 0, and those are 2^((p+1)/2) and its negative.
    let is_root = |sign| before.residue == Residue::small(exponent, sign).shifted(exponent.div_ceil(2));
    let must_be_zero = after.iteration == exponent - 2 && (is_root(1) || is_root(-1));
    if must_be_zero {
        (!after.residue.is_zero()).then_some("a square root of 2 has not led to zero")
    } else {
        is_from_zeros(&after.residue).then_some("the number has become zero")
    }
}
