//! Judges a proof. A fault of the device must never pass for a fault of the proof.

use super::{Proof, schedule::spans};
use crate::{
    compute::FailedCheck,
    mersenne::{
        arith::{
            fft::{Multiplier, Slot},
            gmp::Jacobi,
            residue::Residue,
        },
        prp::{
            gerbicz::{State, Witness},
            squarer::{MAX_FAILURES_IN_A_ROW, Tester},
        },
    },
    rig::Guard,
    util::background,
};
use anyhow::{Context, Result, anyhow, bail, ensure};
use tracing::error;

const START: Slot = 0;
const END: Slot = 1;
const MIDDLE: Slot = 2;

/// For anybody's proof. Returns the result of the test that it proves. `witness` follows `Proof::squarings` steps.
pub fn verify(tester: &mut Tester, guard: &Guard, proof: &Proof, witness: &mut dyn Witness) -> Result<Residue> {
    // The first halving squares the last number, so a proof for its negative holds as well. Only one is a square.
    let (jacobi, last) = (Jacobi::load()?, proof.residue(0)?);
    let result = last.divided_by_nine();
    let symbol = background::thread("jacobi", move || jacobi.of(&last))?;
    let start =
        check_last_claim(tester, guard, proof, witness)?.context("the proof is wrong: its last claim does not hold")?;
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
    tester: &mut Tester,
    guard: &Guard,
    proof: &Proof,
    witness: &mut dyn Witness,
) -> Result<Option<Residue>> {
    let mut refuted = None;
    for attempt in 0..=MAX_FAILURES_IN_A_ROW {
        let claim = last_claim(tester.multiplier(guard)?, guard, proof)?;
        if refuted.as_ref() == Some(&claim) {
            return Ok(None);
        } else if attempt > 0 {
            tester.count_error(guard);
            error!("{} got two answers from one proof of M{}", guard.device(), proof.exponent);
        }
        let [start, end] = &claim;
        let state = State { step: 0, residue: start.clone() };
        if !start.is_zero() && tester.reach(guard, state, proof.squarings(), witness)?.residue == *end {
            return Ok(Some(start.clone()));
        }
        tester.release(guard);
        refuted = Some(claim);
    }
    bail!(FailedCheck("it gives another answer each time, so it cannot judge the proof".into()))
}

impl Proof {
    /// What is left for the verifier to do.
    pub fn squarings(&self) -> u32 {
        self.exponent.div_ceil(1 << self.power)
    }
}

fn last_claim(multiplier: &mut Multiplier, guard: &Guard, proof: &Proof) -> Result<[Residue; 2]> {
    multiplier.put(guard, &[START], &Residue::small(proof.exponent, 3))?;
    multiplier.put(guard, &[END], &proof.residue(0)?)?;
    for ((index, challenge), span) in (1..).zip(proof.challenges()).zip(spans(proof.exponent, proof.power)) {
        // A middle of zero, which only a wrong device makes, would let every claim pass.
        let middle = proof.residue(index).unwrap_or_else(|_| Residue::small(proof.exponent, 0));
        multiplier.put(guard, &[MIDDLE], &middle)?;
        multiplier.square(guard, END, span % 2)?;
        multiplier.raise(guard, START, challenge)?;
        multiplier.multiply(guard, [START, MIDDLE], START)?;
        multiplier.raise(guard, MIDDLE, challenge)?;
        multiplier.multiply(guard, [END, MIDDLE], END)?;
    }
    Ok([multiplier.get(guard, START)?, multiplier.get(guard, END)?])
}
