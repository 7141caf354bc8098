//! Checked work that writes no file: the number at one step, and the verdict on a proof.

use super::Proof;
use super::gerbicz::State;
use super::gerbicz::Witness;
use super::proof;
use super::squarer::Tester;
use crate::mersenne::arith::fft::Plan;
use crate::mersenne::arith::fft::tuning_for;
use crate::mersenne::arith::residue::Residue;
use crate::rig::DeviceContext;
use crate::rig::params::Choices;
use anyhow::Result;
use tracing::info;

/// Gets the steps done, and the steps in all.
type Show<'a> = &'a mut dyn FnMut(u32, u32);

struct Onlooker<'a>(Show<'a>, u32);

impl Witness for Onlooker<'_> {
    fn has_reached(&mut self, step: u32) -> bool {
        self.0(step, self.1);
        true
    }
}

fn res64_of(ctx: &DeviceContext, exponent: u32, work: impl FnOnce(&mut Tester) -> Result<Residue>) -> Result<String> {
    let mut tester = Tester::new(Plan::new(exponent, 0, 0, tuning_for(ctx, &Choices::default())?)?, 0);
    let residue = work(&mut tester);
    tester.release(ctx);
    Ok(residue?.hex(64))
}

pub fn res64_at(ctx: &DeviceContext, exponent: u32, step: u32, show: Show) -> Result<String> {
    let start = State::first(exponent);
    res64_of(ctx, exponent, |tester| Ok(tester.reach(ctx, start, step, &mut Onlooker(show, step))?.residue))
}

/// Returns the res64 of the result that it proves.
pub fn verify_proof(ctx: &DeviceContext, proof: &Proof, show: Show) -> Result<String> {
    res64_of(ctx, proof.exponent, |tester| {
        let result = proof::verify(tester, ctx, proof, &mut Onlooker(show, proof.squarings()))?;
        let verdict = if result == Residue::small(proof.exponent, 1) { "a probable prime" } else { "composite" };
        info!("the proof is valid: M{} is {verdict}, and the res64 of its test follows", proof.exponent);
        Ok(result)
    })
}
