//! Ends a run: makes and verifies the proof, and saves the outcome.

use super::{
    Proof,
    checkpoint::{Outcome, ProofSummary},
    cofactor,
    context::Stuck,
    gerbicz::State,
    proof,
    proof_residues::{Unreadable, is_for_lack_of_room},
    run::PrpRun,
};
use crate::compute::{FailedCheck, MAX_FAILURES};
use anyhow::{Result, bail};
use tracing::{error, info, warn};

/// The stored residues contradict the last one, so the result may be wrong.
#[derive(Debug, thiserror::Error)]
#[error("the same wrong proof came twice")]
pub struct Refuted;

impl PrpRun<'_> {
    pub fn finalize(&mut self) -> Result<()> {
        self.announce_if_prime();
        let length = self.squarer.length();
        let mut proof = self.prove()?;
        let (ctx, last, factors) =
            (self.worker.ctx, &self.active.state.residue, self.active.assignment.known_factors());
        let judge = || cofactor::is_probable_prime(&mut self.squarer, ctx, last, &factors);
        let is_cofactor_prp = (!factors.is_empty()).then(judge).transpose()?;
        let outcome = Outcome {
            length,
            proof: proof.as_ref().map(|proof| ProofSummary { power: proof.power, md5: proof.md5() }),
            is_cofactor_prp,
        };
        self.active.record.errors = self.squarer.errors;
        let mut lower = None;
        let finalized = self.worker.retry(|| {
            let published =
                proof.as_ref().map_or(Ok(()), |proof| self.active.write_proof(proof)).map(|()| proof = None);
            let written =
                published.and_then(|()| self.active.update_record(|record| record.outcome = Some(outcome.clone())));
            if written.as_ref().is_err_and(is_for_lack_of_room)
                && self.active.shares_disk_with_proofs()
                && !self.active.is_probable_prime()
                && self.residues.power > 1
            {
                lower.insert(self.residues.next_lower()).remove_spare();
            }
            written
        });
        // If this proof is given up, the next one makes do with the residues that are left.
        if let Some(lower) = lower {
            self.residues = lower;
        }
        finalized
    }

    /// Returns a verified proof, or `None` if the power has come down to 0.
    fn prove(&mut self) -> Result<Option<Proof>> {
        let (ctx, assignment, mut wrong) = (self.worker.ctx, self.active.assignment.clone(), Vec::new());
        let mut repairs = 0;
        while self.residues.power > 0 {
            let power = self.residues.power;
            self.worker.with_progress(|progress| progress.is_proving = true);
            info!("{}making the proof of power {power} for {assignment}", self.worker.log_prefix());
            let mut load =
                |iteration| self.worker.check_stop().and_then(|()| Ok(self.residues.load(iteration)?.residue));
            let (last, factors) = (&self.active.state.residue, assignment.known_factors());
            let proof = match proof::prove(self.squarer.arith(ctx)?, ctx, last, power, factors, &mut load) {
                Err(cause) if cause.is::<Unreadable>() && repairs == MAX_FAILURES => {
                    return Err(cause.context(Stuck));
                }
                Err(cause) if cause.is::<Unreadable>() => {
                    repairs += 1;
                    self.fill_gaps(&State::first(assignment.exponent), assignment.exponent)?;
                    continue;
                }
                made => made?,
            };
            if proof::check_last_claim(&mut self.squarer, ctx, &proof, &mut ())?.is_some() {
                return Ok(Some(proof));
            }
            self.squarer.count_error(ctx);
            error!("{} made a proof of {assignment} that does not hold, and it is thrown away", ctx.device());
            let md5 = proof.md5();
            if wrong.contains(&md5) {
                bail!(Refuted);
            }
            wrong.push(md5);
            if wrong.len() >= MAX_FAILURES {
                bail!(FailedCheck(format!("it has made {MAX_FAILURES} wrong proofs in a row")));
            } else if wrong.len() == 1 {
                // A roundoff error or a wrapped coefficient would repeat at this length, and look like a refutation.
                self.squarer.use_longer_transform(ctx);
            }
        }
        Ok(None)
    }

    pub fn announce_if_prime(&self) {
        if self.active.is_probable_prime() {
            let (rule, exponent) = ("*".repeat(72), self.active.assignment.exponent);
            warn!("{rule}");
            let (task, prefix) = (self.worker.task(), self.worker.log_prefix());
            warn!(event = "probable_prime", task, exponent, "{prefix}M{exponent} IS A PROBABLE PRIME!");
            warn!(
                "If it is not among the known Mersenne primes, tell GIMPS before anybody else, and keep all its files."
            );
            warn!("{rule}");
        }
    }
}
