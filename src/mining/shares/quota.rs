//! `--shares` and `--blocks`. Finds are held back near the end, so that a run stops at the exact count.
//!
//! Only the open finds of the same pool hold one back, or else a pool that never answers would block the others.
//! At a pool that confirms shares in batches none do, or else the last batch would never fill.

use super::ledger::Totals;
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Quota {
    /// Accepted shares, of all tasks together.
    pub shares: Option<u64>,
    pub blocks: Option<u64>,
}

/// The finds of one pool that await a verdict.
#[derive(Clone, Copy, Default)]
pub struct OpenFinds {
    pub all: u64,
    pub blocks: u64,
}

impl Quota {
    /// From 0 to 1, for the limit that is nearest to its end.
    pub(super) fn part_done(self, totals: &Totals) -> Option<f64> {
        let parts = [(totals.shares.all.accepted, self.shares), (totals.shares.all.blocks, self.blocks)];
        parts.into_iter().filter_map(|(count, limit)| Some((count as f64 / limit? as f64).min(1.0))).reduce(f64::max)
    }

    /// Whether one more find is wanted, even if all those that await a verdict are accepted.
    pub(super) fn has_room(self, totals: &Totals, open: OpenFinds, is_block: bool) -> bool {
        let is_below = |count: u64, limit: Option<u64>| limit.is_none_or(|limit| count < limit);
        match is_block {
            // A block is worth more than an exact count of shares.
            true => {
                is_below(totals.shares.all.accepted, self.shares)
                    && is_below(totals.shares.all.blocks + open.blocks, self.blocks)
            }
            false => is_below(totals.shares.all.accepted + open.all, self.shares),
        }
    }
}
