//! Makes a proof from the residues that a test has stored. The arithmetic is checked by verifying the proof.

use super::{Proof, schedule::spans};
use crate::{
    mersenne::{
        arith::{ModArith, Register, residue::Residue},
        prp::known_factors::KnownFactors,
    },
    rig::DeviceContext,
};
use anyhow::Result;

struct Prover<'a> {
    arith: &'a mut dyn ModArith,
    ctx: &'a DeviceContext<'a>,
    load: &'a mut dyn FnMut(u32) -> Result<Residue>,
}

/// `load` gives the residue at an iteration. `arith` needs as many registers as the power.
pub fn prove(
    arith: &mut dyn ModArith,
    ctx: &DeviceContext,
    last: &Residue,
    power: u32,
    known_factors: KnownFactors,
    load: &mut dyn FnMut(u32) -> Result<Residue>,
) -> Result<Proof> {
    let (mut proof, spans) = (Proof::begin(last, power, known_factors), spans(last.exponent(), power));
    let mut prover = Prover { arith, ctx, load };
    for halving in 1..=power as usize {
        let earlier = Vec::from_iter(spans[1..].iter().copied().zip(proof.challenges()));
        prover.merge(&earlier, spans[halving], 0)?;
        proof.add(&prover.arith.get(ctx, 0)?);
    }
    Ok(proof)
}

impl Prover<'_> {
    /// Each earlier halving, with its span and its challenge, merges two numbers that are that span apart. Going depth
    /// first reads each number once.
    fn merge(&mut self, halvings: &[(u32, u64)], iteration: u32, register: Register) -> Result<()> {
        let Some((&(span, challenge), later)) = halvings.split_first() else {
            return self.arith.put(self.ctx, &[register], &(self.load)(iteration)?);
        };
        self.merge(later, iteration, register)?;
        self.arith.pow(self.ctx, register, challenge)?;
        self.merge(later, iteration + span, register + 1)?;
        self.arith.multiply(self.ctx, [register, register + 1], register)
    }
}
