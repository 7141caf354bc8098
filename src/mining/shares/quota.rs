//! `--shares` and `--blocks`. Finds are held back near the end, so that a run stops at the exact count.

use super::ledger::Totals;

#[derive(Clone, Copy, Default, PartialEq)]
pub struct Quota {
    /// Accepted ones, of all tasks together.
    pub shares: Option<u64>,
    pub blocks: Option<u64>,
}

impl Quota {
    /// From 0 to 1, for the limit that is nearest to its end.
    pub(super) fn part_done(self, totals: &Totals) -> Option<f64> {
        let parts = [(totals.shares.accepted, self.shares), (totals.shares.blocks, self.blocks)];
        parts.into_iter().filter_map(|(count, limit)| Some((count as f64 / limit? as f64).min(1.0))).reduce(f64::max)
    }

    /// Whether one more find is wanted, even if all those that await a verdict are accepted.
    pub(super) fn has_room(self, totals: &Totals, is_block: bool) -> bool {
        let is_below = |count: u64, limit: Option<u64>| limit.is_none_or(|limit| count < limit);
        let open_shares = totals.found - totals.shares.total();
        match is_block {
            // A block is worth more than an exact count of shares.
            true => {
                is_below(totals.shares.accepted, self.shares)
                    && is_below(totals.shares.blocks + totals.open_blocks, self.blocks)
            }
            false => is_below(totals.shares.accepted + open_shares, self.shares),
        }
    }
}
