//! The headers that one job allows, numbered as variants.

use super::{Header, sha256d};
use crate::util::little_endian;
use std::{
    hash::{DefaultHasher, Hash, Hasher},
    ops::RangeInclusive,
    time::Duration,
};

/// Coinbases from before BIP 34 begin with the time or the target.
const LIKELY_A_TIME: u64 = 400_000_000;
/// Pools refuse a time that is further from the job's own.
const MAX_ROLL_SECONDS: u64 = 7200;

#[derive(Clone, Debug)]
pub struct Template {
    pub header: Header,
    pub extranonce: Extranonce,
    /// The version bits that are ours to change.
    pub version_mask: u32,
    pub time_rule: TimeRule,
}

/// Where the miner's own counter goes.
#[derive(Clone, Debug, Hash)]
pub enum Extranonce {
    None,
    /// The last `size` bytes of the header's own extranonce.
    InHeader {
        size: usize,
    },
    InCoinbase(Coinbase),
}

#[derive(Clone, Debug, Hash)]
pub struct Coinbase {
    pub before: Vec<u8>,
    pub size: usize,
    pub after: Vec<u8>,
    pub merkle_branch: Vec<[u8; 32]>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum TimeRule {
    /// Never roll.
    Fixed,
    /// Keep the header's time current, as SolidCoin's miners did.
    FollowClock,
    /// Roll only when all else is used up, and at most this many seconds ahead of the clock.
    WhenNeeded { ahead: u64 },
}

impl Coinbase {
    /// BIP 34 puts it first in the script of the only input. Other chains may put anything there.
    fn height(&self) -> Option<u64> {
        // The version, one input that spends nothing, and the script's length.
        let (start, script) = self.before.split_first_chunk::<42>()?;
        if start[4] != 1 || start[5..37] != [0; 32] {
            return None;
        }
        match *script.first()? {
            small @ 0x51..=0x60 => Some(u64::from(small) - 0x50),
            length @ 1..=4 => script.get(1..=length.into()).map(little_endian).filter(|&height| height < LIKELY_A_TIME),
            _ => None,
        }
    }

    pub fn merkle_root(&self, extranonce: &[u8]) -> [u8; 32] {
        let leaf = sha256d(&[&self.before, extranonce, &self.after].concat());
        self.merkle_branch.iter().fold(leaf, |hash, step| sha256d([hash, *step].as_flattened()))
    }
}

impl Template {
    /// For a job in which only the nonce changes. The header's extranonce is a part of that.
    pub fn of_nonces(header: Header) -> Self {
        Self { header, extranonce: Extranonce::InHeader { size: 0 }, version_mask: 0, time_rule: TimeRule::Fixed }
    }

    /// Adds a Stratum pool's part of the extranonce, and leaves `miner_size` bytes to the miner.
    pub fn with_extranonces(mut self, pool_part: &[u8], miner_size: usize) -> Self {
        match &mut self.extranonce {
            Extranonce::None => {}
            Extranonce::InHeader { size } => {
                self.header = self.header.with_bytes(self.header.layout().extranonce.start, pool_part);
                *size = miner_size;
            }
            Extranonce::InCoinbase(coinbase) => {
                coinbase.before.extend(pool_part);
                coinbase.size = miner_size;
            }
        }
        self
    }

    /// Of the block that is being mined, where the job tells it.
    pub fn height(&self) -> Option<u64> {
        match &self.extranonce {
            Extranonce::None => None,
            Extranonce::InHeader { .. } => self.header.height(),
            Extranonce::InCoinbase(coinbase) => coinbase.height(),
        }
    }

    fn extranonce_size(&self) -> usize {
        match &self.extranonce {
            Extranonce::None => 0,
            Extranonce::InHeader { size } | Extranonce::InCoinbase(Coinbase { size, .. }) => *size,
        }
    }

    fn extranonce_bits(&self) -> u32 {
        (8 * self.extranonce_size()).min(63) as u32
    }

    pub fn variants(&self) -> u64 {
        1 << (self.extranonce_bits() + self.version_mask.count_ones()).min(63)
    }

    /// The variant whose extranonce is `steps` further on, wrapping around, with the same version bits.
    pub fn shifted(&self, variant: u64, steps: u64) -> u64 {
        let extranonce_mask = (1 << self.extranonce_bits()) - 1;
        variant & !extranonce_mask | variant.wrapping_add(steps) & extranonce_mask
    }

    /// The times that a header may carry when its job is this old.
    pub fn times(&self, age: Duration) -> RangeInclusive<u64> {
        let lead = match self.time_rule {
            TimeRule::Fixed => 0,
            TimeRule::FollowClock => age.as_secs() + 1,
            TimeRule::WhenNeeded { ahead } => (age.as_secs() + ahead).min(MAX_ROLL_SECONDS),
        };
        let issued = self.header.time();
        issued..=issued.saturating_add(lead).min(self.header.max_time())
    }

    /// The header and its extranonce. Version bits roll only once the extranonce is used up.
    pub fn build(&self, variant: u64, time: u64) -> (Header, Vec<u8>) {
        let mut extranonce = variant.to_le_bytes().to_vec();
        extranonce.resize(self.extranonce_size(), 0);
        extranonce.reverse();

        let rolled = spread_over(self.version_mask, variant >> self.extranonce_bits());
        let header = self.header.with_time(time).with_version(self.header.version() ^ rolled);
        let header = match &self.extranonce {
            Extranonce::None => header,
            Extranonce::InHeader { size } => header.with_bytes(header.layout().extranonce.end - size, &extranonce),
            Extranonce::InCoinbase(coinbase) => {
                header.with_bytes(Header::MERKLE_ROOT.start, &coinbase.merkle_root(&extranonce))
            }
        };
        (header, extranonce)
    }

    /// Equal for templates that can yield the same header, whatever their job ids and times.
    pub fn fingerprint(&self) -> u64 {
        let mut hasher = DefaultHasher::new();
        let header = self.build(0, 0).0.with_nonce(0);
        (header.dataset(), &header.bytes()[..header.layout().hashed]).hash(&mut hasher);
        hasher.finish()
    }
}

/// Deposits the low bits of `value` in the set bits of `mask`, as x86's `pdep` does.
fn spread_over(mask: u32, value: u64) -> u32 {
    let places = (0..32).filter(|place| mask >> place & 1 == 1);
    places.enumerate().map(|(bit, place)| ((value >> bit & 1) as u32) << place).sum()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{SHA256D, seeded};
    use proptest::prelude::*;

    proptest! {
        #![proptest_config(seeded())]
        #[test]
        fn variants_differ_and_touch_only_what_was_granted(size in 0..17usize, mask: u32, a: u64, b: u64) {
            let coinbase = Coinbase { before: vec![1], size, after: vec![2], merkle_branch: vec![[3; 32]] };
            let template = Template {
                header: Header::from_seed(SHA256D, a),
                extranonce: Extranonce::InCoinbase(coinbase),
                version_mask: mask,
                time_rule: TimeRule::Fixed,
            };
            let (a, b) = (a % template.variants(), b % template.variants());
            let (header, extranonce) = template.build(a, 5);
            prop_assert_eq!(extranonce.len(), size);
            prop_assert_eq!((header.version() ^ template.header.version()) & !mask, 0);
            prop_assert_eq!(header == template.build(b, 5).0, a == b);
        }
    }
}
