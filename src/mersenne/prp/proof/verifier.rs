//! Verifies a proof. A fault of the device must never pass for a fault of the proof.

use super::{Proof, schedule::spans};
use crate::{
    compute::{FailedCheck, MAX_FAILURES},
    mersenne::{
        arith::{ModArith, Register, gmp::Jacobi, residue::Residue},
        prp::{
            gerbicz::{Observer, State},
            squarer::CheckedSquarer,
        },
    },
    rig::DeviceContext,
    util::background,
};
use anyhow::{Context, Result, anyhow, bail, ensure};
use tracing::error;

const START: Register = 0;
const END: Register = 1;
const MIDDLE: Register = 2;

/// Verifies any program's proof, and returns the result that it confirms. `observer` follows the last claim's
/// squarings.
pub fn verify(
    squarer: &mut CheckedSquarer,
    ctx: &DeviceContext,
    proof: &Proof,
    observer: &mut dyn Observer,
) -> Result<Residue> {
    // The first halving squares the last number, so a proof for its negative holds as well. Only one is a square.
    let (jacobi, last) = (Jacobi::load()?, proof.residue(0)?);
    let result = last.divided_by_nine();
    let symbol = background::thread("jacobi", move || jacobi.of(&last))?;
    let start =
        check_last_claim(squarer, ctx, proof, observer)?.context("the proof is wrong: its last claim does not hold")?;
    // Modulo a factor that a middle shares with the number, both sides are zero, and any claim holds. Every middle is
    // a factor of the last claim's start.
    let is_coprime = Jacobi::load()?.of(&start) != 0;
    let symbol = symbol.join().map_err(|_| anyhow!("the thread for the Jacobi symbol panicked"))?;
    ensure!(
        is_coprime && symbol != 0,
        "the proof is wrong: one of its values shares a factor with M{}",
        proof.exponent
    );
    ensure!(symbol == 1, "the proof is wrong: its result has the wrong sign, as the Jacobi symbol shows");
    Ok(result)
}

/// Returns the start of the last claim, if that claim holds.
///
/// The squarings have the Gerbicz check. The merging has none, so a failure counts only if it merges the same twice.
pub fn check_last_claim(
    squarer: &mut CheckedSquarer,
    ctx: &DeviceContext,
    proof: &Proof,
    observer: &mut dyn Observer,
) -> Result<Option<Residue>> {
    let mut refuted = None;
    for attempt in 0..=MAX_FAILURES {
        let claim = last_claim(squarer.arith(ctx)?, ctx, proof)?;
        if refuted.as_ref() == Some(&claim) {
            return Ok(None);
        } else if attempt > 0 {
            squarer.count_error(ctx);
            error!("{} got two answers from one proof of M{}", ctx.device(), proof.exponent);
        }
        let [start, end] = &claim;
        let state = State { iteration: 0, residue: start.clone() };
        if !start.is_zero() && squarer.reach(ctx, state, proof.squarings(), observer)?.residue == *end {
            return Ok(Some(start.clone()));
        }
        squarer.release(ctx);
        refuted = Some(claim);
    }
    bail!(FailedCheck("it gives another answer each time, so it cannot judge the proof".into()))
}

impl Proof {
    /// The squarings that the last claim takes to check.
    pub fn squarings(&self) -> u32 {
        self.exponent.div_ceil(1 << self.power)
    }
}

fn last_claim(arith: &mut dyn ModArith, ctx: &DeviceContext, proof: &Proof) -> Result<[Residue; 2]> {
    arith.put(ctx, &[START], &Residue::small(proof.exponent, 3))?;
    arith.put(ctx, &[END], &proof.residue(0)?)?;
    for ((index, challenge), span) in (1..).zip(proof.challenges()).zip(spans(proof.exponent, proof.power)) {
        // A middle of zero, which only a wrong device makes, would let every claim pass.
        let middle = proof.residue(index).unwrap_or_else(|_| Residue::small(proof.exponent, 0));
        arith.put(ctx, &[MIDDLE], &middle)?;
        arith.square(ctx, END, span % 2)?;
        arith.pow(ctx, START, challenge)?;
        arith.multiply(ctx, [START, MIDDLE], START)?;
        arith.pow(ctx, MIDDLE, challenge)?;
        arith.multiply(ctx, [END, MIDDLE], END)?;
    }
    Ok([arith.get(ctx, START)?, arith.get(ctx, END)?])
}
