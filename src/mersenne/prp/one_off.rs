//! Checked work that writes no file: the res64 at one iteration, and the verification of a proof.

use super::{
    Proof, cofactor,
    gerbicz::{Observer, State},
    proof,
    squarer::{CheckedSquarer, plan_for},
};
use crate::{
    mersenne::arith::{ibdwt::lengths::Lengths, residue::Residue},
    rig::DeviceContext,
};
use anyhow::Result;
use tracing::info;

/// Gets the iterations done, and the total.
type Show<'a> = &'a mut dyn FnMut(u32, u32);

struct ProgressObserver<'a>(Show<'a>, u32);

impl Observer for ProgressObserver<'_> {
    fn has_reached(&mut self, iteration: u32) -> bool {
        self.0(iteration, self.1);
        true
    }
}

pub fn res64_at(ctx: &DeviceContext, exponent: u32, iteration: u32, show: Show) -> Result<String> {
    let start = State::first(exponent);
    CheckedSquarer::scoped(ctx, plan_for(ctx, exponent, Lengths::default(), 0)?, |squarer| {
        Ok(squarer.reach(ctx, start, iteration, &mut ProgressObserver(show, iteration))?.residue.hex(64))
    })
}

/// Returns the res64 of the result that the proof confirms.
pub fn verify_proof(ctx: &DeviceContext, proof: &Proof, show: Show) -> Result<String> {
    CheckedSquarer::scoped(ctx, plan_for(ctx, proof.exponent, Lengths::default(), 0)?, |squarer| {
        let result = proof::verify(squarer, ctx, proof, &mut ProgressObserver(show, proof.squarings()))?;
        let is_prp = match proof.known_factors.is_empty() {
            true => result == Residue::small(proof.exponent, 1),
            false => cofactor::is_probable_prime(squarer, ctx, &proof.residue(0)?, &proof.known_factors)?,
        };
        let verdict = if is_prp { "a probable prime" } else { "composite" };
        let tested = proof.known_factors.number_name(proof.exponent);
        info!("the proof is valid: {tested} is {verdict}, and the res64 of its test follows");
        Ok(result.hex(64))
    })
}
