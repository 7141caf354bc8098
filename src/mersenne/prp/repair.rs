//! Puts a test's stored residues right, and finds how far they can be trusted.
//!
//! Each residue follows from the one before it, so a lost one costs only the squarings between the two. If they are all
//! L squarings apart, the product of the earlier ones, squared L times, is the product of the later ones. So a whole
//! run of them is checked for about the cost of one, in the manner of Gerbicz's check.

use super::context::Post;
use super::gerbicz::State;
use super::gerbicz::Witness;
use super::proof_residues::Store;
use super::proof_residues::is_for_lack_of_room;
use super::squarer::Tester;
use crate::mersenne::arith::fft::Slot;
use crate::mersenne::arith::residue::Residue;
use anyhow::Result;
use std::iter;
use std::time::Duration;
use tracing::warn;

const EARLIER: Slot = 0;
const LATER: Slot = 1;
const NEXT: Slot = 2;

pub struct Repair<'a> {
    pub post: Post<'a>,
    pub tester: &'a mut Tester,
    pub store: &'a mut Store,
}

/// The proof is worth more than the device's time, so this waits for the disk.
pub fn keep(post: Post, store: &mut Store, state: &State) -> Result<()> {
    let Err(problem) = store.keep(state) else { return Ok(()) };
    if is_for_lack_of_room(&problem) {
        store.make_room(&format!("the disk is full ({problem:#})"));
    }
    post.persist(|| store.keep(state))
}

impl Witness for Post<'_> {
    fn has_reached(&mut self, _: u32) -> bool {
        self.seat.is_wanted()
    }
}

impl Repair<'_> {
    /// Recomputes each residue after `start`, and up to the step `end`, that is missing or damaged.
    pub fn fill_gaps(&mut self, start: &State, end: u32) -> Result<()> {
        let (mut previous, mut is_in_gap) = (start.clone(), false);
        while let Some(step) = self.store.next_mark(previous.step).filter(|&step| step <= end) {
            self.post.check_stop()?;
            let loaded = self.store.load(step);
            if let (Err(problem), false) = (&loaded, is_in_gap) {
                warn!("{}{problem:#}; recomputing from step {}", self.post.log_prefix(), previous.step);
            }
            is_in_gap = loaded.is_err();
            previous = loaded.or_else(|_| self.recompute(previous, step))?;
        }
        Ok(())
    }

    /// The furthest state that follows from `start`, which must be right: a stored residue, or `last` after them all.
    pub fn furthest_right(&mut self, start: &State, last: Option<&State>) -> Result<State> {
        let end = last.map_or(self.store.last_stored(), |last| last.step);
        self.fill_gaps(start, end)?;
        let marks = iter::successors(self.store.next_mark(start.step), |&step| self.store.next_mark(step));
        let steps = Vec::from_iter(marks.take_while(|&step| step <= end).chain(last.map(|last| last.step)));
        // Nearly always they are all right, so the bisection tries that first.
        let (mut right, mut wrong, mut count) = (0, steps.len() + 1, steps.len());
        while count > right {
            if self.are_right(start, &steps[..count], last)? {
                right = count
            } else {
                wrong = count
            }
            count = right.midpoint(wrong);
        }
        steps[..right].last().map_or(Ok(start.clone()), |&step| self.load(step, last))
    }

    /// Replaces each wrong residue between `start` and `last`. Returns whether there was any, and the state to go on
    /// from, which is an earlier one than `last` if an error has spread to all that follow.
    pub fn replace_wrong(&mut self, start: &State, last: &State) -> Result<(bool, State)> {
        let mut right = self.furthest_right(start, Some(last))?;
        let was_wrong = right.step < last.step;
        while let Some(step) = self.store.next_mark(right.step) {
            warn!(
                "{}the stored residue of step {step} is wrong; recomputing from step {}",
                self.post.log_prefix(),
                right.step
            );
            let replaced = self.recompute(right, step)?;
            right = self.furthest_right(&replaced, Some(last))?;
            if right.step == step {
                break;
            }
        }
        Ok((was_wrong, right))
    }

    fn recompute(&mut self, from: State, step: u32) -> Result<State> {
        let state = self.square(from, step)?;
        keep(self.post, self.store, &state).map(|()| state)
    }

    fn square(&mut self, mut state: State, end: u32) -> Result<State> {
        while state.step < end {
            self.post.check_stop()?;
            self.tester.advance(self.post.ctx, &mut state, end, Duration::MAX, &mut self.post)?;
        }
        Ok(state)
    }

    fn load(&self, step: u32, last: Option<&State>) -> Result<State> {
        self.post.check_stop()?;
        last.filter(|last| last.step == step).cloned().map_or_else(|| self.post.persist(|| self.store.load(step)), Ok)
    }

    fn are_right(&mut self, start: &State, steps: &[u32], last: Option<&State>) -> Result<bool> {
        let gaps = Vec::from_iter(iter::once(&start.step).chain(steps).zip(steps).map(|(from, to)| to - from));
        let (ctx, longest) = (self.post.ctx, gaps.iter().copied().max().unwrap_or(0));
        let multiplier = self.tester.multiplier(ctx)?;
        multiplier.put(ctx, &[EARLIER], &start.residue)?;
        multiplier.put(ctx, &[LATER], &Residue::small(start.residue.exponent(), 1))?;
        for (step, gap) in steps.iter().zip(gaps) {
            let (next, multiplier) = (self.load(*step, last)?, self.tester.multiplier(ctx)?);
            multiplier.put(ctx, &[NEXT], &next.residue)?;
            if Some(step) != steps.last() {
                multiplier.multiply(ctx, [EARLIER, NEXT], EARLIER)?;
            }
            // This makes every gap as long as the longest.
            multiplier.square(ctx, NEXT, longest - gap)?;
            multiplier.multiply(ctx, [LATER, NEXT], LATER)?;
        }
        let multiplier = self.tester.multiplier(ctx)?;
        let (earlier, later) = (multiplier.get(ctx, EARLIER)?, multiplier.get(ctx, LATER)?);
        Ok(!earlier.is_zero() && self.square(State { step: 0, residue: earlier }, longest)?.residue == later)
    }
}
