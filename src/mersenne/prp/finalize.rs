//! From the last step of an assignment to its outcome on disk, by way of a proof that has been verified.

use super::Proof;
use super::active::Dossier;
use super::checkpoint::Outcome;
use super::checkpoint::Released;
use super::context::Post;
use super::context::Stuck;
use super::gerbicz::State;
use super::proof;
use super::proof_residues::Store;
use super::proof_residues::Unreadable;
use super::proof_residues::is_for_lack_of_room;
use super::repair::Repair;
use super::squarer::MAX_FAILURES_IN_A_ROW;
use super::squarer::Tester;
use crate::compute::FailedCheck;
use anyhow::Result;
use anyhow::bail;
use tracing::error;
use tracing::info;
use tracing::warn;

/// The stored numbers contradict the last one, so the result may be wrong.
#[derive(Debug, thiserror::Error)]
#[error("the same wrong proof came twice")]
pub struct Refuted;

pub fn conclude(post: Post, dossier: &mut Dossier, tester: &mut Tester, store: &mut Store) -> Result<()> {
    if dossier.is_probable_prime() {
        announce(post, dossier.assignment.exponent);
    }
    let length = tester.plan.length;
    let mut proof = prove(post, dossier, tester, store)?;
    let outcome =
        Outcome { length, proof: proof.as_ref().map(|proof| Released { power: proof.power, md5: proof.md5() }) };
    dossier.record.errors = tester.errors;
    let mut lower = None;
    let concluded = post.persist(|| {
        let released = proof.as_ref().map_or(Ok(()), |proof| dossier.release(proof)).map(|()| proof = None);
        let written = released.and_then(|()| dossier.amend(|record| record.outcome = Some(outcome.clone())));
        if written.as_ref().is_err_and(is_for_lack_of_room)
            && dossier.shares_disk_with_proofs()
            && !dossier.is_probable_prime()
            && store.power > 1
        {
            lower.insert(store.next_lower()).remove_spare();
        }
        written
    });
    // If this proof is given up, the next one makes do with the residues that are left.
    if let Some(lower) = lower {
        *store = lower;
    }
    concluded
}

fn announce(post: Post, exponent: u32) {
    let rule = "*".repeat(72);
    warn!("{rule}");
    warn!(
        event = "probable_prime",
        task = post.task(),
        exponent,
        "{}M{exponent} IS A PROBABLE PRIME!",
        post.log_prefix()
    );
    warn!("If it is not among the known Mersenne primes, tell GIMPS before anybody else, and keep all its files.");
    warn!("{rule}");
}

/// There is none if the power has come down to 0.
fn prove(post: Post, dossier: &Dossier, tester: &mut Tester, store: &mut Store) -> Result<Option<Proof>> {
    let (ctx, assignment, mut wrong) = (post.ctx, dossier.assignment, Vec::new());
    let mut repairs = 0;
    while store.power > 0 {
        let power = store.power;
        post.seat.with_report(|report| report.is_proving = true);
        info!("{}making the proof of power {power} for {assignment}", post.log_prefix());
        let mut load = |step| post.check_stop().and_then(|()| Ok(store.load(step)?.residue));
        let proof = match proof::prove(tester.multiplier(ctx)?, ctx, &dossier.state.residue, power, &mut load) {
            Err(cause) if cause.is::<Unreadable>() && repairs == MAX_FAILURES_IN_A_ROW => {
                return Err(cause.context(Stuck));
            }
            Err(cause) if cause.is::<Unreadable>() => {
                repairs += 1;
                Repair { post, tester, store }.fill_gaps(&State::first(assignment.exponent), assignment.exponent)?;
                continue;
            }
            made => made?,
        };
        if proof::check_last_claim(tester, ctx, &proof, &mut ())?.is_some() {
            return Ok(Some(proof));
        }
        tester.count_error(ctx);
        error!("{} made a proof of {assignment} that does not hold, and it is thrown away", ctx.device());
        let md5 = proof.md5();
        if wrong.contains(&md5) {
            bail!(Refuted);
        }
        wrong.push(md5);
        if wrong.len() >= MAX_FAILURES_IN_A_ROW as usize {
            bail!(FailedCheck(format!("it has made {MAX_FAILURES_IN_A_ROW} wrong proofs in a row")));
        } else if wrong.len() == 1 {
            // A rounding error would come again, and look like a refutation.
            tester.lengthen(ctx);
        }
    }
    Ok(None)
}
