//! An address is a number written in digits, so a prefix is a few ranges of numbers.
//!
//! The number is the version, the digest and the checksum. The checksum is taken to be as random as the digest.

use crate::vanity::address::Kind;
use ruint::aliases::U256;
use std::{ops::Range, sync::LazyLock};

/// All the addresses that have the same number of leading zero symbols and the same length.
pub struct Block {
    /// Base58Check writes a zero symbol for each leading zero byte.
    pub zeros: usize,
    pub digits: usize,
    pub numbers: Range<U256>,
}

/// All the addresses of one kind.
pub struct Space {
    pub blocks: Vec<Block>,
    /// The powers of the base, from the zeroth on.
    pub powers: Vec<U256>,
    /// The bits of the digest and the checksum together.
    bits: usize,
}

impl Space {
    pub fn of(kind: Kind) -> &'static Self {
        static P2PKH: LazyLock<Space> = LazyLock::new(|| {
            Space::base58((1..25).map(|zeros| (zeros, U256::ONE << (192 - 8 * zeros)..U256::ONE << (200 - 8 * zeros))))
        });
        static P2SH: LazyLock<Space> =
            LazyLock::new(|| Space::base58([(0, U256::from(5) << 192..U256::from(6) << 192)].into_iter()));
        static BECH32: LazyLock<Space> = LazyLock::new(|| Space {
            blocks: vec![Block { zeros: 0, digits: 38, numbers: U256::ZERO..U256::ONE << 190 }],
            powers: Vec::from_iter((0..=38).map(|digits| U256::ONE << (5 * digits))),
            bits: 190,
        });
        match kind {
            Kind::P2pkh | Kind::Uncompressed => &P2PKH,
            Kind::Nested => &P2SH,
            Kind::Bech32 => &BECH32,
        }
    }

    fn base58(windows: impl Iterator<Item = (usize, Range<U256>)>) -> Self {
        let powers = Vec::from_iter((0..=34).map(|digits| U256::from(58).pow(U256::from(digits))));
        let mut blocks = Vec::new();
        for (zeros, window) in windows {
            for digits in 1..powers.len() {
                let numbers = overlap(&window, powers[digits - 1]..powers[digits]);
                blocks.extend(numbers.map(|numbers| Block { zeros, digits, numbers }));
            }
        }
        Self { blocks, powers, bits: 192 }
    }

    pub fn max_symbols(&self) -> usize {
        self.powers.len() - 1
    }

    /// The chance that a key's address is one of this many.
    pub fn chance(&self, count: f64) -> f64 {
        count / 2f64.powi(self.bits as i32)
    }

    /// The first 128 bits of the first and the last digest that these numbers hold.
    pub fn digests(&self, numbers: &Range<U256>) -> [u128; 2] {
        [numbers.start, numbers.end - U256::ONE].map(|number| (number >> (self.bits - 128)).wrapping_to())
    }

    /// Calls `found` with each range of addresses that have at least `length` symbols, and whose first ones are in
    /// `sets`, which have a bit for each symbol. The ranges do not overlap.
    pub fn pieces(&self, sets: &[u64], length: usize, found: &mut dyn FnMut(Range<U256>)) {
        for block in self.blocks.iter().filter(|block| block.zeros + block.digits >= length) {
            let (for_zeros, for_digits) = sets.split_at(block.zeros.min(sets.len()));
            if for_zeros.iter().all(|set| set & 1 == 1) {
                self.descend(block, for_digits, U256::ZERO, block.digits, found);
            }
        }
    }

    /// Among the numbers from `first` on that differ only in their last `digits`.
    fn descend(&self, block: &Block, sets: &[u64], first: U256, digits: usize, found: &mut dyn FnMut(Range<U256>)) {
        let Some(numbers) = overlap(&block.numbers, first..first + self.powers[digits]) else { return };
        let Some((&(mut set), later)) = sets.split_first() else { return found(numbers) };
        while set != 0 {
            let next = first + self.powers[digits - 1] * U256::from(set.trailing_zeros());
            self.descend(block, later, next, digits - 1, found);
            set &= set - 1;
        }
    }
}

pub fn overlap(one: &Range<U256>, other: Range<U256>) -> Option<Range<U256>> {
    Some(one.start.max(other.start)..one.end.min(other.end)).filter(|both| !both.is_empty())
}
