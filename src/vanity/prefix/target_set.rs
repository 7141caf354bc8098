//! All the prefixes that one kernel can look for at once. Sets of different forms take turns.

use super::{
    parse::Prefix,
    table::{Table, density, merge},
};
use crate::vanity::address::Kind;

/// Narrower ranges are widened to this share of all digests. The near hits that follow show all along that the device
/// finds what is in its table, long before a real hit is due.
const MIN_DENSITY: f64 = 1.0 / (1 << 24) as f64;

/// What a kernel is built for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Form {
    pub kind: Kind,
    pub has_patterns: bool,
}

impl Form {
    /// Kinds with the same digest can share ranges, but not patterns.
    pub fn of(prefix: &Prefix) -> Self {
        let has_patterns = prefix.needs_pattern();
        Self { kind: if has_patterns { prefix.kind } else { prefix.kind.hashed_as() }, has_patterns }
    }

    pub fn all() -> impl Iterator<Item = Self> {
        let all = [false, true].into_iter().flat_map(|has_patterns| Kind::ALL.map(|kind| Self { kind, has_patterns }));
        all.filter(|form| form.has_patterns || form.kind.hashed_as() == form.kind)
    }
}

impl std::fmt::Display for Form {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        let kind = match self.kind {
            Kind::P2pkh if !self.has_patterns => "P2PKH and bech32",
            Kind::P2pkh => "P2PKH",
            Kind::Uncompressed => "uncompressed P2PKH",
            Kind::Nested => "P2SH",
            Kind::Bech32 => "bech32",
        };
        write!(f, "{kind} {}", if self.has_patterns { "patterns" } else { "prefixes" })
    }
}

pub struct TargetSet {
    pub form: Form,
    pub table: Table,
    /// The chance that a key matches any of the prefixes. Overlaps between patterns are not subtracted.
    pub chance: f64,
    /// Lower and upper bounds on the chance that a key is reported.
    pub report_chance: [f64; 2],
}

impl TargetSet {
    /// Each prefix comes with its own chance.
    pub fn new(form: Form, prefixes: &mut dyn Iterator<Item = (Prefix, f64)>) -> Self {
        let (mut ranges, mut patterns, mut sum, mut likeliest) = (Vec::new(), Vec::new(), 0.0, 0.0f64);
        for (prefix, chance) in prefixes {
            prefix.ranges(&mut |range| ranges.push(range));
            patterns.extend(form.has_patterns.then(|| prefix.pattern()));
            sum += chance;
            likeliest = likeliest.max(chance);
        }
        merge(&mut ranges);
        let chance = density(&ranges).min(sum);
        let mut bounds = Vec::from_iter(ranges.iter().map(|range| range.map(|end| (end >> 64) as u64)));
        drop(ranges);
        let report_chance = if form.has_patterns { [likeliest, chance] } else { [widen(&mut bounds); 2] };
        Self { form, table: Table::new(bounds, patterns), chance, report_chance }
    }
}

/// Widens the ranges to `MIN_DENSITY`, and returns their density. Ranges that are close merge, so this must loop.
fn widen(bounds: &mut Vec<[u64; 2]>) -> f64 {
    loop {
        merge(bounds);
        let reached = density(bounds);
        if reached > 0.99 * MIN_DENSITY {
            return reached;
        }
        let extra = ((MIN_DENSITY - reached) * 2f64.powi(63) / bounds.len() as f64) as u64;
        bounds
            .iter_mut()
            .for_each(|[first, last]| (*first, *last) = (first.saturating_sub(extra), last.saturating_add(extra)));
    }
}
