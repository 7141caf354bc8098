//! One bit level of an assignment, divided into classes.
//!
//! Every divisor of 2^p - 1 is q = 2kp + 1. A class is a value of k modulo 4,620, and only 960 classes are live once q
//! must be 1 or 7 modulo 8 and no multiple of 3, 5, 7 or 11. A `k_index` counts the values of k within a class.
//!
//! An assignment's *positions* number its candidates: by level, then by class, and then by `k_index`. Checkpoints store
//! positions, so this order must never change.

use super::assignment::{Assignment, credit};
use std::ops::Range;

pub const CLASSES: u32 = 4620;
pub const LIVE_CLASSES: u32 = 960;

#[derive(Clone, Debug)]
pub struct Level {
    pub exponent: u32,
    /// The level's candidates are at least 2^bitlo.
    pub bitlo: u32,
    first_k: u128,
    /// The candidates in each class. All classes have as many, so the last may lie just past the level.
    pub k_count: u128,
    pub positions: Range<u128>,
    /// How far each class's first k is from the level's, in ascending order of the classes.
    pub class_offsets: Vec<u32>,
}

/// The candidates of one launch: either a part of one class, or whole classes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Batch {
    /// Counts only the live classes.
    pub first_class: u32,
    pub classes: u32,
    pub first_index: u128,
    pub k_count: u32,
}

/// The largest batch that a launch takes.
#[derive(Clone, Copy)]
pub struct BatchLimit {
    /// The candidates in all its classes together.
    pub size: u32,
    pub classes: u32,
}

impl Batch {
    pub fn size(&self) -> u32 {
        self.classes * self.k_count
    }
}

impl Level {
    /// The assignment's levels, without any that hold no candidate.
    pub fn all_of(assignment: Assignment) -> Vec<Self> {
        let mut position = 0;
        let levels = (assignment.bitlo..assignment.bithi).map(|bitlo| {
            let level = Self::new(assignment.exponent, bitlo, position);
            position = level.positions.end;
            level
        });
        levels.filter(|level| level.k_count > 0).collect()
    }

    pub fn new(exponent: u32, bitlo: u32, first_position: u128) -> Self {
        let min_k = |bits: u32| ((1u128 << bits) - 1).div_ceil(2 * u128::from(exponent)).max(1);
        let first_k = min_k(bitlo);
        let k_count = (min_k(bitlo + 1) - first_k).div_ceil(CLASSES.into());
        let is_live = |class: &u32| {
            let q = 2 * u64::from(*class) * u64::from(exponent) + 1;
            matches!(q % 8, 1 | 7) && [3, 5, 7, 11].iter().all(|prime| q % prime != 0)
        };
        let offset = |class| (class + CLASSES - (first_k % u128::from(CLASSES)) as u32) % CLASSES;
        Self {
            exponent,
            bitlo,
            first_k,
            k_count,
            positions: first_position..first_position + k_count * u128::from(LIVE_CLASSES),
            class_offsets: (0..CLASSES).filter(is_live).map(offset).collect(),
        }
    }

    /// The candidate at this `k_index` of a class whose offset is 0.
    pub fn base(&self, k_index: u128) -> u128 {
        2 * u128::from(self.exponent) * (self.first_k + k_index * u128::from(CLASSES)) + 1
    }

    pub fn candidate(&self, class: u32, k_index: u128) -> u128 {
        self.base(k_index) + 2 * u128::from(self.exponent) * u128::from(self.class_offsets[class as usize])
    }

    /// The value of k modulo 4,620.
    pub fn class_number(&self, class: u32) -> u32 {
        ((self.first_k + u128::from(self.class_offsets[class as usize])) % u128::from(CLASSES)) as u32
    }

    /// The class and `k_index` of a candidate of this level.
    pub fn place_of(&self, candidate: u128) -> Option<(u32, u128)> {
        let past_first = (candidate / (2 * u128::from(self.exponent))).checked_sub(self.first_k)?;
        let offset = (past_first % u128::from(CLASSES)) as u32;
        Some((self.class_offsets.iter().position(|&own| own == offset)? as u32, past_first / u128::from(CLASSES)))
    }

    pub fn position(&self, class: u32, k_index: u128) -> u128 {
        self.positions.start + u128::from(class) * self.k_count + k_index
    }

    /// The largest batch at the start of these positions, which must lie in this level.
    pub fn batch(&self, positions: Range<u128>, limit: BatchLimit) -> Batch {
        let place = positions.start - self.positions.start;
        let (first_class, first_index) = ((place / self.k_count) as u32, place % self.k_count);
        let size = (positions.end - positions.start).min(limit.size.into());
        let classes = if first_index == 0 { ((size / self.k_count) as u32).clamp(1, limit.classes) } else { 1 };
        Batch { first_class, classes, first_index, k_count: size.min(self.k_count - first_index) as u32 }
    }

    /// In GHz-seconds.
    pub fn credit_for(&self, positions: u128) -> f64 {
        credit(self.exponent, self.bitlo) * positions as f64 / (self.positions.end - self.positions.start) as f64
    }
}
