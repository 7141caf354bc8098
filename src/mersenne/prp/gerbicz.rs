//! Squares a number many times, and proves with Robert Gerbicz's check that no step went wrong.
//!
//! A stretch starts from a number X that the host has. After each block of L squarings, the number is multiplied into
//! a product D. With Y as the last number, D Y = X D^(2^L), which takes only L more squarings to test. Every stretch
//! starts a new product, so a checkpoint is one number, and L can follow the device's speed.
//!
//! Whatever the host keeps is sent back to the device, and the work goes on from that copy. So the check covers the
//! transfers too.
//!
//! The equation holds for any product that is associative and commutative, and a damaged table can give such a one: a
//! NaN makes every result the same number. So each check ends with a product that the host can confirm.

use crate::mersenne::arith::fft::MEASURE;
use crate::mersenne::arith::fft::Multiplier;
use crate::mersenne::arith::fft::Slot;
use crate::mersenne::arith::residue::Residue;
use crate::rig::DeviceContext;
use crate::rig::RunState;
use anyhow::Result;

const NUMBER: Slot = 0;
const PRODUCT: Slot = 1;
const SPARE: Slot = 2;
/// With a single block, the check would only do the same steps again, and repeat any error that is not by chance.
pub const MIN_BLOCKS: u32 = 2;

/// The number after so many steps.
#[derive(Clone, Debug, PartialEq)]
pub struct State {
    pub step: u32,
    pub residue: Residue,
}

impl State {
    /// Where a test starts.
    pub fn first(exponent: u32) -> Self {
        Self { step: 0, residue: Residue::small(exponent, 3) }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Stretch {
    pub block: u32,
    pub blocks: u32,
}

/// Follows the squarings, and gets the numbers that it asks for.
pub trait Witness {
    /// The first step after this one whose number it wants.
    fn next_mark(&self, _after: u32) -> Option<u32> {
        None
    }
    /// The number has not been checked yet. If the check fails, the mark comes again.
    fn keep(&mut self, _: &State) -> Result<()> {
        Ok(())
    }
    /// Returns whether to go on without a check.
    fn has_reached(&mut self, _step: u32) -> bool {
        true
    }
}

impl Witness for () {}

pub struct Outcome {
    /// What was done, which a stop may have cut short.
    pub stretch: Stretch,
    pub verdict: Result<State, Mismatch>,
}

pub struct Mismatch {
    pub problem: &'static str,
    /// A checksum of the wrong numbers, by which an error that repeats can be told from chance.
    pub fingerprint: u32,
}

/// A stretch that passes `end` goes on to the end of its block, and returns the number that it had at `end`.
pub fn run(
    multiplier: &mut Multiplier,
    ctx: &DeviceContext,
    start: &State,
    stretch: Stretch,
    end: u32,
    witness: &mut dyn Witness,
) -> Result<Outcome> {
    multiplier.put(ctx, &[NUMBER, PRODUCT], &start.residue)?;
    let (mut step, mut blocks, mut at_end) = (start.step, 0, None);
    loop {
        let block_end = step + stretch.block;
        while step < block_end {
            let marks = [witness.next_mark(step), Some(end)].into_iter().flatten();
            let mark = marks.filter(|&mark| step < mark && mark <= block_end.min(end)).min();
            let reached = mark.unwrap_or(block_end);
            multiplier.square(ctx, NUMBER, reached - step)?;
            step = reached;
            if mark.is_some() {
                let state = fetch(multiplier, ctx, step)?;
                if step == end { at_end = Some(state) } else { witness.keep(&state)? }
            }
        }
        ctx.count(MEASURE, stretch.block.into());
        blocks += 1;
        let goes_on = witness.has_reached(step.min(end)) && ctx.run_state() != RunState::Stop && step < end;
        if blocks >= stretch.blocks || (blocks >= MIN_BLOCKS && !goes_on) {
            break;
        }
        multiplier.multiply(ctx, [PRODUCT, NUMBER], PRODUCT)?;
    }
    let last = fetch(multiplier, ctx, step)?;
    let verdict = check(multiplier, ctx, &start.residue, stretch.block)?.map_or(Ok(at_end.unwrap_or(last)), Err);
    Ok(Outcome { stretch: Stretch { blocks, ..stretch }, verdict })
}

fn fetch(multiplier: &mut Multiplier, ctx: &DeviceContext, step: u32) -> Result<State> {
    let residue = multiplier.get(ctx, NUMBER)?;
    multiplier.put(ctx, &[NUMBER], &residue)?;
    Ok(State { step, residue })
}

fn check(multiplier: &mut Multiplier, ctx: &DeviceContext, start: &Residue, block: u32) -> Result<Option<Mismatch>> {
    multiplier.multiply(ctx, [PRODUCT, NUMBER], SPARE)?;
    multiplier.put(ctx, &[NUMBER], start)?;
    multiplier.square(ctx, PRODUCT, block)?;
    multiplier.multiply(ctx, [PRODUCT, NUMBER], PRODUCT)?;
    let (left, right) = (multiplier.get(ctx, SPARE)?, multiplier.get(ctx, PRODUCT)?);
    multiplier.put(ctx, &[NUMBER], &Residue::small(start.exponent(), 3))?;
    multiplier.multiply(ctx, [SPARE, NUMBER], SPARE)?;
    let problem = if left != right {
        "the two sides differ"
    } else if left.is_zero() {
        "the number has become zero"
    } else if !is_triple(&multiplier.get(ctx, SPARE)?, &left) {
        "a known product comes out wrong"
    } else {
        return Ok(None);
    };
    Ok(Some(Mismatch { problem, fingerprint: left.checksum() ^ right.checksum().rotate_left(1) }))
}

/// Only the lowest bits are compared. Taking the modulus off, which happens up to twice, adds 1 to them each time.
fn is_triple(triple: &Residue, number: &Residue) -> bool {
    triple.bits_from(0).wrapping_sub(number.bits_from(0).wrapping_mul(3)) <= 2
}
