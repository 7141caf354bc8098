//! Matching whole addresses, for what ranges cannot express. `cl/vanity/patterns.cl` is the device's side.

use super::space::{Block, Space, overlap};
use crate::vanity::address::Kind;
use ruint::aliases::U256;
use std::collections::HashMap;

/// In a state, bit n says that the text so far can match the pattern's first n characters.
const START: u64 = 1;

pub struct Pattern {
    kind: Kind,
    /// For each symbol, the bits that it may lead to.
    advances: [u64; 58],
    /// The bits that are followed by a `*`.
    stays: u64,
    accepts: u64,
}

impl Pattern {
    /// Each of `sets` has a bit for each symbol that it allows. Bit n of `stars` is a `*` after n of them.
    pub fn new(kind: Kind, sets: &[u64], stars: u64) -> Self {
        let advances =
            std::array::from_fn(|symbol| sets.iter().rev().fold(0, |bits, set| (bits | set >> symbol & 1) << 1));
        Self { kind, advances, stays: stars, accepts: 1 << sets.len() }
    }

    fn step(&self, state: u64, symbol: usize) -> u64 {
        (state << 1 & self.advances[symbol]) | (state & self.stays)
    }

    /// `symbols` are those of an address of this kind.
    pub fn matches(&self, kind: Kind, symbols: &[usize]) -> bool {
        kind == self.kind && symbols.iter().fold(START, |state, &symbol| self.step(state, symbol)) & self.accepts != 0
    }

    /// As the kernel's `Pattern`.
    pub fn words(&self) -> impl Iterator<Item = u64> {
        self.advances.into_iter().chain([self.stays, self.accepts])
    }

    /// The chance that a key's address matches, from a count of the addresses that do.
    pub fn chance(&self) -> f64 {
        let space = Space::of(self.kind);
        let mut symbols = Vec::from_iter(0..self.kind.alphabet().len());
        symbols.sort_by_key(|&symbol| self.advances[symbol]);
        let classes = Vec::from_iter(symbols.chunk_by(|&one, &other| self.advances[one] == self.advances[other]));
        let mut counter = MatchCounter { pattern: self, space, classes: &classes, known: HashMap::new() };
        let count = |block: &Block| {
            let state = (0..block.zeros).fold(START, |state, _| self.step(state, 0));
            counter.count(block, state, U256::ZERO, block.digits)
        };
        space.chance(space.blocks.iter().map(count).sum())
    }
}

struct MatchCounter<'a> {
    pattern: &'a Pattern,
    space: &'a Space,
    /// The symbols that the pattern cannot tell apart.
    classes: &'a [&'a [usize]],
    /// How many ways there are to a match, from a state and with so many free digits.
    known: HashMap<(u64, usize), f64>,
}

impl MatchCounter<'_> {
    /// Counts the matches among the block's numbers from `first` on that differ only in their last `digits`.
    fn count(&mut self, block: &Block, state: u64, first: U256, digits: usize) -> f64 {
        let all = first..first + self.space.powers[digits];
        match overlap(&block.numbers, all.clone()) {
            None => 0.0,
            Some(own) if own == all => self.count_free(state, digits),
            Some(_) => (0..self.pattern.kind.alphabet().len())
                .map(|symbol| {
                    let next = first + self.space.powers[digits - 1] * U256::from(symbol);
                    self.count(block, self.pattern.step(state, symbol), next, digits - 1)
                })
                .sum(),
        }
    }

    fn count_free(&mut self, state: u64, digits: usize) -> f64 {
        // Bits that can no longer reach the end would only multiply the states.
        let state = state & !(self.pattern.accepts >> digits).saturating_sub(1);
        if state == 0 || digits == 0 {
            return f64::from(state != 0);
        } else if let Some(&count) = self.known.get(&(state, digits)) {
            return count;
        }
        let classes = self.classes.iter();
        let count = classes
            .map(|class| class.len() as f64 * self.count_free(self.pattern.step(state, class[0]), digits - 1))
            .sum();
        self.known.insert((state, digits), count);
        count
    }
}
