//! From the last step of an assignment to its outcome on disk, by way of a proof that has been verified.

use super::{
    Proof,
    active::ActivePrp,
    checkpoint::{Outcome, ProofSummary},
    context::{Stuck, WorkerContext},
    gerbicz::State,
    proof,
    proof_residues::{ProofResidues, Unreadable, is_for_lack_of_room},
    repair::Repair,
    squarer::CheckedSquarer,
};
use crate::compute::{FailedCheck, MAX_FAILURES};
use anyhow::{Result, bail};
use tracing::{error, info, warn};

/// The stored numbers contradict the last one, so the result may be wrong.
#[derive(Debug, thiserror::Error)]
#[error("the same wrong proof came twice")]
pub struct Refuted;

pub fn finalize(
    worker: WorkerContext,
    active: &mut ActivePrp,
    squarer: &mut CheckedSquarer,
    residues: &mut ProofResidues,
) -> Result<()> {
    if active.is_probable_prime() {
        announce(worker, active.assignment.exponent);
    }
    let length = squarer.plan.length;
    let mut proof = prove(worker, active, squarer, residues)?;
    let outcome =
        Outcome { length, proof: proof.as_ref().map(|proof| ProofSummary { power: proof.power, md5: proof.md5() }) };
    active.record.errors = squarer.errors;
    let mut lower = None;
    let finalized = worker.retry(|| {
        let released = proof.as_ref().map_or(Ok(()), |proof| active.release(proof)).map(|()| proof = None);
        let written = released.and_then(|()| active.amend(|record| record.outcome = Some(outcome.clone())));
        if written.as_ref().is_err_and(is_for_lack_of_room)
            && active.shares_disk_with_proofs()
            && !active.is_probable_prime()
            && residues.power > 1
        {
            lower.insert(residues.next_lower()).remove_spare();
        }
        written
    });
    // If this proof is given up, the next one makes do with the residues that are left.
    if let Some(lower) = lower {
        *residues = lower;
    }
    finalized
}

fn announce(worker: WorkerContext, exponent: u32) {
    let rule = "*".repeat(72);
    warn!("{rule}");
    warn!(
        event = "probable_prime",
        task = worker.task(),
        exponent,
        "{}M{exponent} IS A PROBABLE PRIME!",
        worker.log_prefix()
    );
    warn!("If it is not among the known Mersenne primes, tell GIMPS before anybody else, and keep all its files.");
    warn!("{rule}");
}

/// There is none if the power has come down to 0.
fn prove(
    worker: WorkerContext,
    active: &ActivePrp,
    squarer: &mut CheckedSquarer,
    residues: &mut ProofResidues,
) -> Result<Option<Proof>> {
    let (ctx, assignment, mut wrong) = (worker.ctx, active.assignment, Vec::new());
    let mut repairs = 0;
    while residues.power > 0 {
        let power = residues.power;
        worker.slot.with_progress(|report| report.is_proving = true);
        info!("{}making the proof of power {power} for {assignment}", worker.log_prefix());
        let mut load = |iteration| worker.check_stop().and_then(|()| Ok(residues.load(iteration)?.residue));
        let proof = match proof::prove(squarer.arith(ctx)?, ctx, &active.state.residue, power, &mut load) {
            Err(cause) if cause.is::<Unreadable>() && repairs == MAX_FAILURES => {
                return Err(cause.context(Stuck));
            }
            Err(cause) if cause.is::<Unreadable>() => {
                repairs += 1;
                Repair { worker, squarer, residues }
                    .fill_gaps(&State::first(assignment.exponent), assignment.exponent)?;
                continue;
            }
            made => made?,
        };
        if proof::check_last_claim(squarer, ctx, &proof, &mut ())?.is_some() {
            return Ok(Some(proof));
        }
        squarer.count_error(ctx);
        error!("{} made a proof of {assignment} that does not hold, and it is thrown away", ctx.device());
        let md5 = proof.md5();
        if wrong.contains(&md5) {
            bail!(Refuted);
        }
        wrong.push(md5);
        if wrong.len() >= MAX_FAILURES {
            bail!(FailedCheck(format!("it has made {MAX_FAILURES} wrong proofs in a row")));
        } else if wrong.len() == 1 {
            // A rounding error would come again, and look like a refutation.
            squarer.use_longer_transform(ctx);
        }
    }
    Ok(None)
}
