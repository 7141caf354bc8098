//! Makes a proof from the numbers that a test has put aside. The arithmetic is checked by verifying the outcome.

use super::Proof;
use super::schedule::spans;
use crate::mersenne::arith::fft::Multiplier;
use crate::mersenne::arith::fft::Slot;
use crate::mersenne::arith::residue::Residue;
use crate::rig::DeviceContext;
use anyhow::Result;

struct Prover<'a> {
    multiplier: &'a mut Multiplier,
    ctx: &'a DeviceContext<'a>,
    load: &'a mut dyn FnMut(u32) -> Result<Residue>,
}

/// `load` gives the number at a step. The multiplier needs as many slots as the power.
pub fn prove(
    multiplier: &mut Multiplier,
    ctx: &DeviceContext,
    last: &Residue,
    power: u32,
    load: &mut dyn FnMut(u32) -> Result<Residue>,
) -> Result<Proof> {
    let (mut proof, spans) = (Proof::begin(last, power), spans(last.exponent(), power));
    let mut prover = Prover { multiplier, ctx, load };
    for halving in 1..=power as usize {
        let earlier = Vec::from_iter(spans[1..].iter().copied().zip(proof.challenges()));
        prover.merge(&earlier, spans[halving], 0)?;
        proof.add(&prover.multiplier.get(ctx, 0)?);
    }
    Ok(proof)
}

impl Prover<'_> {
    /// Each earlier halving, with its span and its challenge, merges two numbers that are that span apart. Going depth
    /// first reads each number once.
    fn merge(&mut self, halvings: &[(u32, u64)], step: u32, slot: Slot) -> Result<()> {
        let Some((&(span, challenge), later)) = halvings.split_first() else {
            return self.multiplier.put(self.ctx, &[slot], &(self.load)(step)?);
        };
        self.merge(later, step, slot)?;
        self.multiplier.raise(self.ctx, slot, challenge)?;
        self.merge(later, step + span, slot + 1)?;
        self.multiplier.multiply(self.ctx, [slot, slot + 1], slot)
    }
}
