//! The part of an assignment that has passed every check.

use super::{Assignment, level::Level};
use rangemap::RangeSet;
use std::collections::BTreeSet;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Findings {
    /// Positions, as `level` numbers them.
    pub done: RangeSet<u128>,
    pub factors: BTreeSet<u128>,
}

impl Findings {
    /// Takes what was found for the range `from`, and keeps the levels that the range `to` has too.
    pub fn for_other_range(&self, from: Assignment, to: Assignment) -> Self {
        let (old_levels, mut done) = (Level::all_of(from), RangeSet::new());
        for Level { bitlo, positions: new, .. } in Level::all_of(to) {
            let Some(old) = old_levels.iter().find(|old| old.bitlo == bitlo).map(|old| &old.positions) else {
                continue;
            };
            let moved = |position: u128| position.clamp(old.start, old.end) - old.start + new.start;
            done.extend(self.done.overlapping(old).map(|part| moved(part.start)..moved(part.end)));
        }
        Self { done, factors: self.factors.iter().copied().filter(|&factor| to.contains(factor)).collect() }
    }

    pub fn add(&mut self, other: Self) {
        self.done.extend(other.done);
        self.factors.extend(other.factors);
    }
}
