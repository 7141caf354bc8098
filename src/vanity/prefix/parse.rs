//! Reads one prefix, and refuses one that no address has.

use super::{pattern::Pattern, space::Space};
use crate::{util::text, vanity::address::Kind};
use anyhow::{Result, bail, ensure};

/// A prefix that expands to more exact texts than this is matched as a pattern, which is slower.
const MAX_EXPANSIONS: u64 = 1 << 16;
/// A pattern's first characters are expanded to ranges, so that most keys need no address encoded.
const MAX_HEAD_EXPANSIONS: u64 = 1 << 10;

/// The flags that change what a prefix means.
#[derive(Clone, Copy)]
pub struct PrefixOptions {
    pub ignores_case: bool,
    pub is_uncompressed: bool,
}

pub struct Prefix {
    pub kind: Kind,
    /// For each character but `*`, a bit for each symbol that it allows.
    sets: Vec<u64>,
    /// Bit n is a `*` after n of those characters. A text without any has one at its end.
    stars: u64,
}

impl PrefixOptions {
    fn kind_of(self, typed: &str) -> Result<Kind> {
        let start = String::from_iter(typed.chars().take(4));
        let kind = match start.to_ascii_lowercase().as_bytes() {
            [b'1', ..] => return Ok(if self.is_uncompressed { Kind::Uncompressed } else { Kind::P2pkh }),
            [b'3', ..] => Kind::Nested,
            b"bc1q" => Kind::Bech32,
            b"bc1p" => bail!("addresses that start with bc1p are taproot, which is not supported; use bc1q"),
            [b'?' | b'*', ..] => bail!("a pattern must start with 1, 3 or bc1q too, as 1*Love does"),
            // The rest is not shown, since it may be a key in the wrong file.
            _ => bail!(
                "a prefix must start with 1, 3 or bc1q, and this one starts with \"{}\"",
                text::printable(&start, 4)
            ),
        };
        ensure!(!self.is_uncompressed, "--uncompressed is only for prefixes that start with 1");
        Ok(kind)
    }
}

impl Prefix {
    pub fn parse(typed: &str, options: PrefixOptions) -> Result<Self> {
        let kind = options.kind_of(typed)?;
        let most = kind.lead().len() + Space::of(kind).max_symbols();
        // This comes before any message that quotes the text, which may be a key in the wrong place.
        ensure!(
            typed.chars().count() <= 2 * most && typed.chars().filter(|&character| character != '*').count() <= most,
            "the prefix that starts with \"{}\" is too long: its address has at most {most} characters",
            text::printable(typed, 6)
        );
        let mut prefix = Self { kind, sets: Vec::new(), stars: 0 };
        let bit = |character| kind.symbol(character).map_or(0, |symbol| 1 << symbol);
        for (position, character) in (1..).zip(typed.chars()).skip(kind.lead().len()) {
            let set = match character {
                '*' => {
                    prefix.stars |= 1 << prefix.sets.len();
                    continue;
                }
                '?' => prefix.any(),
                _ if options.ignores_case || kind == Kind::Bech32 => {
                    bit(character.to_ascii_lowercase()) | bit(character.to_ascii_uppercase())
                }
                _ => bit(character),
            };
            ensure!(set != 0, invalid_character_message(kind, typed, position, character));
            prefix.sets.push(set);
        }
        if prefix.stars == 0 {
            prefix.stars = 1 << prefix.sets.len();
        }
        Ok(prefix)
    }

    fn any(&self) -> u64 {
        (1 << self.kind.alphabet().len()) - 1
    }

    /// The characters before the first `*`, without any trailing `?`.
    fn head(&self) -> &[u64] {
        let head = &self.sets[..self.stars.trailing_zeros() as usize];
        &head[..head.iter().rposition(|&set| set != self.any()).map_or(0, |last| last + 1)]
    }

    fn head_within(&self, max_expansions: u64) -> &[u64] {
        let mut expansions = 1;
        let fitting = self.head().iter().take_while(|set| {
            expansions *= u64::from(set.count_ones());
            expansions <= max_expansions
        });
        &self.sets[..fitting.count()]
    }

    pub fn needs_pattern(&self) -> bool {
        self.stars != 1 << self.sets.len() || self.head_within(MAX_EXPANSIONS) != self.head()
    }

    pub fn pattern(&self) -> Pattern {
        Pattern::new(self.kind, &self.sets, self.stars)
    }

    /// Calls `found` with ranges that hold the first 128 bits of every matching digest, and returns the chance that an
    /// address lies in them. Unless the prefix needs a pattern, only their very ends can hold other digests.
    pub fn ranges(&self, found: &mut dyn FnMut([u128; 2])) -> f64 {
        let head = if self.needs_pattern() { self.head_within(MAX_HEAD_EXPANSIONS) } else { self.head() };
        let (space, mut count) = (Space::of(self.kind), 0.0);
        space.pieces(head, self.sets.len(), &mut |numbers| {
            count += f64::from(numbers.end - numbers.start);
            found(space.digests(&numbers));
        });
        space.chance(count)
    }

    /// Explains why no address has this prefix.
    pub fn impossible_message(&self, typed: &str) -> String {
        let [first, last] = [0, 255].map(|byte| self.kind.encode(&[byte; 20]));
        let limits = match self.kind {
            Kind::P2pkh | Kind::Uncompressed => {
                format!("those of 34 characters end at {last}, and the others are shorter")
            }
            Kind::Nested | Kind::Bech32 => format!("those of its kind run only from {first} to {last}"),
        };
        format!("no address matches {typed}: {limits}")
    }
}

fn invalid_character_message(kind: Kind, typed: &str, position: usize, character: char) -> String {
    let rule = match kind {
        Kind::Bech32 => "after bc1q an address has only letters and digits, and never 1, b, i or o",
        _ if character.is_ascii_alphabetic() => "an address never has O, I or l; --ignore-case would take o, i or L",
        _ => "an address has only letters and digits, and never 0, O, I or l",
    };
    let shown = if character.is_ascii() { "".into() } else { format!(" (U+{:04X})", u32::from(character)) };
    let (typed, character) = (text::printable(typed, 80), text::printable(&character.to_string(), 1));
    format!("character {position} of \"{typed}\" is \"{character}\"{shown}, but {rule}")
}
