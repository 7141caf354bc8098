//! A set of positions.

use std::ops::Range;

/// Sorted ranges that neither touch nor are empty.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Spans(Vec<Range<u128>>);

impl Spans {
    pub fn insert(&mut self, new: Range<u128>) {
        if new.is_empty() {
            return;
        }
        let first = self.0.partition_point(|span| span.end < new.start);
        let touched = first..self.0.partition_point(|span| span.start <= new.end);
        let joined =
            self.0[touched.clone()].iter().fold(new, |all, span| all.start.min(span.start)..all.end.max(span.end));
        self.0.splice(touched, [joined]);
    }

    /// The first run of these positions that is not in the set.
    pub fn first_gap(&self, within: Range<u128>) -> Option<Range<u128>> {
        let mut later = self.0.iter().skip_while(|span| span.end <= within.start).peekable();
        let start = later.next_if(|span| span.start <= within.start).map_or(within.start, |span| span.end);
        Some(start..later.next().map_or(within.end, |span| span.start.min(within.end))).filter(|gap| !gap.is_empty())
    }

    pub fn count(&self, within: &Range<u128>) -> u128 {
        self.iter().map(|span| span.end.min(within.end).saturating_sub(span.start.max(within.start))).sum()
    }

    pub fn iter(&self) -> impl Iterator<Item = Range<u128>> {
        self.0.iter().cloned()
    }
}

impl Extend<Range<u128>> for Spans {
    fn extend<I: IntoIterator<Item = Range<u128>>>(&mut self, ranges: I) {
        ranges.into_iter().for_each(|range| self.insert(range));
    }
}

impl FromIterator<Range<u128>> for Spans {
    fn from_iter<I: IntoIterator<Item = Range<u128>>>(ranges: I) -> Self {
        let mut spans = Self::default();
        spans.extend(ranges);
        spans
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::seeded;
    use proptest::prelude::*;

    proptest! {
        #![proptest_config(seeded())]
        #[test]
        fn it_agrees_with_a_plain_list(ends in prop::collection::vec((0..60u128, 0..9u128), 0..12), from in 0..60u128) {
            let ranges = Vec::from_iter(ends.iter().map(|&(start, length)| start..start + length));
            let spans = Spans::from_iter(ranges.clone());
            let has = |position: &u128| ranges.iter().any(|range| range.contains(position));
            let gap = Vec::from_iter((from..60).skip_while(has).take_while(|position| !has(position)));
            prop_assert_eq!(Vec::from_iter(spans.first_gap(from..60).into_iter().flatten()), gap);
            prop_assert_eq!(spans.count(&(from..60)), (from..60).filter(has).count() as u128);
            prop_assert!(spans.0.windows(2).all(|pair| pair[0].end < pair[1].start));
        }
    }
}
