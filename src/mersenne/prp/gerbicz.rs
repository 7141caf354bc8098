//! Squares a number many times, and confirms with Robert Gerbicz's check that no iteration went wrong.
//!
//! A check interval starts from a number X that the host has. After each block of L squarings, the number is multiplied
//! into a product D. With Y as the last number, D Y = X D^(2^L), which takes only L more squarings to test. Every
//! interval starts a new product, so a checkpoint is one number, and L can follow the device's speed.
//!
//! Whatever the host keeps is sent back to the device, and the work goes on from that copy. So the check covers the
//! transfers too.
//!
//! The equation holds for any product that is associative and commutative, and a damaged table can give such a one: a
//! NaN makes every result the same number. So each check ends with a product that the host can confirm.

use crate::{
    mersenne::arith::{ModArith, Register, ibdwt::MEASURE, residue::Residue},
    rig::{DeviceContext, RunState},
};
use anyhow::Result;

const NUMBER: Register = 0;
const PRODUCT: Register = 1;
const SPARE: Register = 2;
/// With a single block, the check would only do the same squarings again, and repeat any systematic error.
pub const MIN_BLOCKS: u32 = 2;

/// The residue after so many iterations.
#[derive(Clone, Debug, PartialEq)]
pub struct State {
    pub iteration: u32,
    pub residue: Residue,
}

impl State {
    /// Where a probable-prime test starts.
    pub fn first(exponent: u32) -> Self {
        Self { iteration: 0, residue: Residue::small(exponent, 3) }
    }

    pub fn first_of_lucas_lehmer(exponent: u32) -> Self {
        Self { iteration: 0, residue: Residue::small(exponent, 4) }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct CheckInterval {
    pub block: u32,
    pub blocks: u32,
}

/// Follows the squarings, and gets the residues that it asks for.
pub trait Observer {
    /// The first iteration after this one whose residue the observer wants.
    fn next_proof_point(&self, _after: u32) -> Option<u32> {
        None
    }
    /// The residue has not been checked yet. If the check fails, the same proof point comes again.
    fn keep(&mut self, _: &State) -> Result<()> {
        Ok(())
    }
    /// Called after each block. Returning false ends the interval early, with its check.
    fn has_reached(&mut self, _iteration: u32) -> bool {
        true
    }
}

impl Observer for () {}

pub struct Outcome {
    /// The interval that was run, which a stop may have cut short.
    pub interval: CheckInterval,
    pub verdict: Result<State, Mismatch>,
}

pub struct Mismatch {
    pub problem: &'static str,
    /// A checksum of the wrong numbers, by which an error that repeats can be told from chance.
    pub fingerprint: u32,
}

/// Runs and checks one interval. If it passes `end`, it finishes its block, and returns the residue at `end`.
pub fn run(
    arith: &mut dyn ModArith,
    ctx: &DeviceContext,
    start: &State,
    interval: CheckInterval,
    end: u32,
    observer: &mut dyn Observer,
) -> Result<Outcome> {
    arith.put(ctx, &[NUMBER, PRODUCT], &start.residue)?;
    let (mut iteration, mut blocks, mut at_end) = (start.iteration, 0, None);
    loop {
        let block_end = iteration + interval.block;
        while iteration < block_end {
            let stops = [observer.next_proof_point(iteration), Some(end)].into_iter().flatten();
            let point = stops.filter(|&point| iteration < point && point <= block_end.min(end)).min();
            let reached = point.unwrap_or(block_end);
            arith.square(ctx, NUMBER, reached - iteration)?;
            iteration = reached;
            if point.is_some() {
                let state = fetch(arith, ctx, iteration)?;
                if iteration == end { at_end = Some(state) } else { observer.keep(&state)? }
            }
        }
        ctx.count(MEASURE, interval.block.into());
        blocks += 1;
        let goes_on = observer.has_reached(iteration.min(end)) && ctx.run_state() != RunState::Stop && iteration < end;
        if blocks >= interval.blocks || (blocks >= MIN_BLOCKS && !goes_on) {
            break;
        }
        arith.multiply(ctx, [PRODUCT, NUMBER], PRODUCT)?;
    }
    let last = fetch(arith, ctx, iteration)?;
    let verdict = check(arith, ctx, &start.residue, interval.block)?.map_or(Ok(at_end.unwrap_or(last)), Err);
    Ok(Outcome { interval: CheckInterval { blocks, ..interval }, verdict })
}

fn fetch(arith: &mut dyn ModArith, ctx: &DeviceContext, iteration: u32) -> Result<State> {
    let residue = arith.get(ctx, NUMBER)?;
    arith.put(ctx, &[NUMBER], &residue)?;
    Ok(State { iteration, residue })
}

fn check(arith: &mut dyn ModArith, ctx: &DeviceContext, start: &Residue, block: u32) -> Result<Option<Mismatch>> {
    arith.multiply(ctx, [PRODUCT, NUMBER], SPARE)?;
    arith.put(ctx, &[NUMBER], start)?;
    arith.square(ctx, PRODUCT, block)?;
    arith.multiply(ctx, [PRODUCT, NUMBER], PRODUCT)?;
    let (left, right) = (arith.get(ctx, SPARE)?, arith.get(ctx, PRODUCT)?);
    arith.put(ctx, &[NUMBER], &Residue::small(start.exponent(), 3))?;
    arith.multiply(ctx, [SPARE, NUMBER], SPARE)?;
    let problem = if left != right {
        "the two sides differ"
    } else if left.is_zero() {
        "the number has become zero"
    } else if !is_triple(&arith.get(ctx, SPARE)?, &left) {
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
