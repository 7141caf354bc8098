//! Repairs a test's stored residues, and finds how far they can be trusted.
//!
//! Each residue follows from the one before it, so a lost one costs only the squarings between the two. If they are all
//! L squarings apart, the product of the earlier ones, squared L times, is the product of the later ones. So a whole
//! run of them is checked for about the cost of one, in the manner of Gerbicz's check.

use super::{
    context::WorkerContext,
    gerbicz::State,
    proof_residues::{ProofResidues, is_for_lack_of_room},
    run::PrpRun,
};
use crate::mersenne::arith::{Register, residue::Residue};
use anyhow::Result;
use std::{iter, time::Duration};
use tracing::warn;

const EARLIER: Register = 0;
const LATER: Register = 1;
const NEXT: Register = 2;

/// Stores a residue. The proof is worth more than the device's time, so this waits for the disk.
pub fn keep(worker: WorkerContext, residues: &mut ProofResidues, state: &State) -> Result<()> {
    let Err(problem) = residues.keep(state) else { return Ok(()) };
    if is_for_lack_of_room(&problem) {
        residues.make_room(&format!("the disk is full ({problem:#})"));
    }
    worker.retry(|| residues.keep(state))
}

impl PrpRun<'_> {
    /// Recomputes each residue after `start`, and up to the iteration `end`, that is missing or damaged.
    pub fn fill_gaps(&mut self, start: &State, end: u32) -> Result<()> {
        let (mut previous, mut is_in_gap) = (start.clone(), false);
        while let Some(iteration) = self.residues.next_proof_point(previous.iteration).filter(|&point| point <= end) {
            self.worker.check_stop()?;
            let loaded = self.residues.load(iteration);
            if let (Err(problem), false) = (&loaded, is_in_gap) {
                warn!("{}{problem:#}; recomputing from iteration {}", self.worker.log_prefix(), previous.iteration);
            }
            is_in_gap = loaded.is_err();
            previous = loaded.or_else(|_| self.recompute(previous, iteration))?;
        }
        Ok(())
    }

    /// The furthest state that follows from `start`, which must be correct: a stored residue, or `last` after them all.
    pub fn last_correct_state(&mut self, start: &State, last: Option<&State>) -> Result<State> {
        let end = last.map_or(self.residues.last_stored(), |last| last.iteration);
        self.fill_gaps(start, end)?;
        let next = |&after: &u32| self.residues.next_proof_point(after).filter(|&point| point <= end);
        let mut iterations = Vec::from_iter(iter::successors(next(&start.iteration), next));
        iterations.extend(last.map(|last| last.iteration));
        // The residues are nearly always all correct, so the bisection tries that first.
        let (mut right, mut wrong, mut count) = (0, iterations.len() + 1, iterations.len());
        while count > right {
            if self.are_correct(start, &iterations[..count], last)? {
                right = count
            } else {
                wrong = count
            }
            count = right.midpoint(wrong);
        }
        iterations[..right].last().map_or(Ok(start.clone()), |&iteration| self.load(iteration, last))
    }

    /// Replaces each wrong residue, and returns whether there was any. If an error has spread to all that follow,
    /// the test goes back to the last residue that is right.
    pub fn replace_wrong_residues(&mut self) -> Result<bool> {
        let (prefix, assignment, last) =
            (self.worker.log_prefix(), self.active.assignment.clone(), self.active.state.clone());
        let mut right = self.last_correct_state(&State::first(assignment.exponent), Some(&last))?;
        let was_wrong = right.iteration < last.iteration;
        while let Some(iteration) =
            self.residues.next_proof_point(right.iteration).filter(|&point| point <= last.iteration)
        {
            let from = right.iteration;
            warn!("{prefix}the stored residue of iteration {iteration} is wrong; recomputing from iteration {from}");
            let replaced = self.recompute(right, iteration)?;
            right = self.last_correct_state(&replaced, Some(&last))?;
            if right.iteration == iteration {
                break;
            }
        }
        if right.iteration < last.iteration {
            warn!("{prefix}{assignment} goes back to iteration {}, the last that is right", right.iteration);
        }
        self.active.record.are_residues_in_doubt = false;
        self.resume_from(right);
        Ok(was_wrong)
    }

    fn recompute(&mut self, from: State, iteration: u32) -> Result<State> {
        let state = self.square_to(from, iteration)?;
        keep(self.worker, &mut self.residues, &state).map(|()| state)
    }

    fn square_to(&mut self, mut state: State, end: u32) -> Result<State> {
        while state.iteration < end {
            self.worker.check_stop()?;
            self.squarer.advance(self.worker.ctx, &mut state, end, Duration::MAX, &mut self.worker)?;
        }
        Ok(state)
    }

    fn load(&self, iteration: u32, last: Option<&State>) -> Result<State> {
        self.worker.check_stop()?;
        last.filter(|last| last.iteration == iteration)
            .cloned()
            .map_or_else(|| self.worker.retry(|| self.residues.load(iteration)), Ok)
    }

    fn are_correct(&mut self, start: &State, iterations: &[u32], last: Option<&State>) -> Result<bool> {
        let gaps =
            Vec::from_iter(iter::once(&start.iteration).chain(iterations).zip(iterations).map(|(from, to)| to - from));
        let (ctx, longest) = (self.worker.ctx, gaps.iter().copied().max().unwrap_or(0));
        let arith = self.squarer.arith(ctx)?;
        arith.put(ctx, &[EARLIER], &start.residue)?;
        arith.put(ctx, &[LATER], &Residue::small(start.residue.exponent(), 1))?;
        for (iteration, gap) in iterations.iter().zip(gaps) {
            let (next, arith) = (self.load(*iteration, last)?, self.squarer.arith(ctx)?);
            arith.put(ctx, &[NEXT], &next.residue)?;
            if Some(iteration) != iterations.last() {
                arith.multiply(ctx, [EARLIER, NEXT], EARLIER)?;
            }
            // This makes every gap as long as the longest.
            arith.square(ctx, NEXT, longest - gap)?;
            arith.multiply(ctx, [LATER, NEXT], LATER)?;
        }
        let arith = self.squarer.arith(ctx)?;
        let (earlier, later) = (arith.get(ctx, EARLIER)?, arith.get(ctx, LATER)?);
        Ok(!earlier.is_zero() && self.square_to(State { iteration: 0, residue: earlier }, longest)?.residue == later)
    }
}
