//! Block headers: SolidCoin's 128 bytes and Bitcoin's 80.
//!
//! A ProgPoW miner never sees the real header, so its place is taken by what the job says: the header's hash,
//! the nonce, the height, the epoch, the DAG's rows and the network's target. The nonce's high word is its
//! extranonce, which leaves every algorithm with ranges of 32-bit nonces.

use super::{Algorithm, DatasetKey, Dialect, Hash, Proof, Target, sha256d, swap_words};
use crate::{simd::sha256::SHA256_INITIAL_STATE, util::little_endian};
use std::{array, ops::Range};

struct Layout {
    length: usize,
    time: Range<usize>,
    bits: usize,
    nonce: usize,
    extranonce: Range<usize>,
}

const SOLIDCOIN: Layout = Layout { length: 128, time: 76..84, bits: 124, nonce: 108, extranonce: 100..108 };
const BITCOIN: Layout = Layout { length: 80, time: 68..72, bits: 72, nonce: 76, extranonce: 0..0 };
const PROGPOW: Layout = Layout { length: 56, time: 0..0, bits: 52, nonce: 32, extranonce: 36..40 };
/// The height, the epoch and the rows are the three words from this one on.
const PROGPOW_ERA_WORD: usize = 10;

fn layout(algorithm: Algorithm) -> Layout {
    match algorithm.dialect {
        Dialect::SolidCoin => SOLIDCOIN,
        Dialect::Bitcoin => BITCOIN,
        Dialect::ProgPow => PROGPOW,
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Header {
    algorithm: Algorithm,
    bytes: [u8; 128],
}

#[derive(Debug, thiserror::Error)]
#[error("a header for {algorithm} has {} bytes, not {given}", Header::length(*algorithm))]
pub struct WrongLength {
    algorithm: Algorithm,
    given: usize,
}

impl Header {
    /// Only SolidCoin's header has it.
    pub const HEIGHT: Range<usize> = 68..76;
    pub const MERKLE_ROOT: Range<usize> = 36..68;
    pub const PREVIOUS_BLOCK: Range<usize> = 4..36;
    /// The version bits that BIP 320 leaves to miners.
    pub const ROLLABLE_BITS: u32 = 0x1fff_e000;

    pub fn length(algorithm: Algorithm) -> usize {
        layout(algorithm).length
    }

    /// The bytes that pool and miner fill between them: SolidCoin's nNonce3, or a ProgPoW nonce's high word.
    pub fn extranonce(algorithm: Algorithm) -> Range<usize> {
        layout(algorithm).extranonce
    }

    /// `height` must lie in the era's period.
    pub fn of_progpow(dataset: DatasetKey, height: u32, header_hash: &[u8; 32]) -> Self {
        let words = [height, dataset.epoch, dataset.rows].map(u32::to_le_bytes);
        Self::zeroed(dataset.algorithm)
            .with_bytes(0, header_hash)
            .with_bytes(4 * PROGPOW_ERA_WORD, words.as_flattened())
    }

    pub fn new(algorithm: Algorithm, bytes: &[u8]) -> Result<Self, WrongLength> {
        if bytes.len() != Self::length(algorithm) {
            return Err(WrongLength { algorithm, given: bytes.len() });
        }
        Ok(Self::zeroed(algorithm).with_bytes(0, bytes))
    }

    /// Classic getwork adds SHA-256's padding and reverses each word. SolidCoin's sends the bytes as they are.
    pub fn getwork_data(&self) -> [u8; 128] {
        if self.algorithm.dialect == Dialect::SolidCoin {
            return self.bytes;
        }
        let mut data = self.with_bytes(80, &[0x80]).with_bytes(126, &640u16.to_be_bytes()).bytes;
        swap_words(&mut data);
        data
    }

    pub fn from_getwork_data(algorithm: Algorithm, mut data: Vec<u8>) -> Result<Self, WrongLength> {
        if algorithm.dialect != Dialect::SolidCoin {
            data.truncate(Self::length(algorithm));
            swap_words(&mut data);
        }
        Self::new(algorithm, &data)
    }

    pub fn zeroed(algorithm: Algorithm) -> Self {
        Self { algorithm, bytes: [0; 128] }
    }

    /// Arbitrary but repeatable bytes, for tests of devices and for benchmarks.
    pub fn from_seed(dataset: impl Into<DatasetKey>, seed: u64) -> Self {
        let dataset = dataset.into();
        let (mut header, length) = match dataset.algorithm.dialect {
            Dialect::ProgPow => (Self::of_progpow(dataset, dataset.first_height(), &[0; 32]), PROGPOW.extranonce.end),
            _ => (Self::zeroed(dataset.algorithm), Self::length(dataset.algorithm)),
        };
        fastrand::Rng::with_seed(seed).fill(&mut header.bytes[..length]);
        header
    }

    pub fn algorithm(&self) -> Algorithm {
        self.algorithm
    }

    pub fn dataset(&self) -> DatasetKey {
        let Some(schedule) = &self.algorithm.schedule else { return DatasetKey::trial(self.algorithm) };
        let [height, epoch, rows] = array::from_fn(|i| self.words()[PROGPOW_ERA_WORD + i]);
        DatasetKey { algorithm: self.algorithm, epoch, period: height / schedule.blocks_per_period, rows }
    }

    /// Bitcoin's header does not have it.
    pub fn height(&self) -> Option<u64> {
        match self.algorithm.dialect {
            Dialect::Bitcoin => None,
            Dialect::SolidCoin => Some(little_endian(&self.bytes[Self::HEIGHT])),
            Dialect::ProgPow => Some(self.words()[PROGPOW_ERA_WORD].into()),
        }
    }

    /// The first 32 bytes, which only mean this for ProgPoW.
    pub fn header_hash(&self) -> &[u8] {
        &self.bytes[..PROGPOW.nonce]
    }

    /// As pools and the share log know it: with its high word, if it has one.
    pub fn whole_nonce(&self) -> u64 {
        let low = u64::from(self.words()[layout(self.algorithm).nonce / 4]);
        match self.algorithm.dialect {
            Dialect::ProgPow => u64::from(self.words()[PROGPOW.extranonce.start / 4].swap_bytes()) << 32 | low,
            _ => low,
        }
    }

    pub fn bytes(&self) -> &[u8] {
        &self.bytes[..Self::length(self.algorithm)]
    }

    /// Zero past the header's end.
    pub fn padded(&self) -> &[u8; 128] {
        &self.bytes
    }

    /// Little-endian words, zero past the header's end.
    pub fn words(&self) -> [u32; 32] {
        array::from_fn(|i| u32::from_le_bytes(self.bytes.as_chunks().0[i]))
    }

    /// The SHA-256 state after the first 64 bytes, which no nonce touches.
    pub fn midstate(&self) -> [u32; 8] {
        let mut state = SHA256_INITIAL_STATE;
        sha2::block_api::compress256(&mut state, &self.bytes.as_chunks().0[..1]);
        state
    }

    pub fn version(&self) -> u32 {
        self.words()[0]
    }

    /// Empty for ProgPoW, whose pools do not tell it.
    pub fn previous_block(&self) -> &[u8] {
        if self.algorithm.dialect == Dialect::ProgPow { &[] } else { &self.bytes[Self::PREVIOUS_BLOCK] }
    }

    pub fn time(&self) -> u64 {
        little_endian(&self.bytes[layout(self.algorithm).time])
    }

    /// The last time that the header's field can hold.
    pub fn max_time(&self) -> u64 {
        self.with_time(u64::MAX).time()
    }

    pub fn bits(&self) -> u32 {
        self.words()[layout(self.algorithm).bits / 4]
    }

    pub fn network_target(&self) -> Target {
        Target::from_compact(self.bits())
    }

    pub fn with_bytes(mut self, offset: usize, bytes: &[u8]) -> Self {
        self.bytes[offset..][..bytes.len()].copy_from_slice(bytes);
        self
    }

    pub fn with_version(self, version: u32) -> Self {
        self.with_bytes(0, &version.to_le_bytes())
    }

    pub fn with_time(self, time: u64) -> Self {
        let field = layout(self.algorithm).time;
        self.with_bytes(field.start, &time.to_le_bytes()[..field.len()])
    }

    pub fn with_bits(self, bits: u32) -> Self {
        self.with_bytes(layout(self.algorithm).bits, &bits.to_le_bytes())
    }

    pub fn with_nonce(self, nonce: u32) -> Self {
        self.with_bytes(layout(self.algorithm).nonce, &nonce.to_le_bytes())
    }

    /// Only for ProgPoW.
    pub fn with_whole_nonce(self, nonce: u64) -> Self {
        self.with_nonce(nonce as u32).with_bytes(PROGPOW.extranonce.start, &nonce.to_be_bytes()[..4])
    }

    /// What a node calls the block.
    pub fn block_id(&self, proof_of_work: Hash) -> Hash {
        match self.algorithm.dialect {
            Dialect::Bitcoin => Hash::from_digest(sha256d(self.bytes())),
            Dialect::SolidCoin | Dialect::ProgPow => proof_of_work,
        }
    }

    pub fn previous_block_id(&self) -> Hash {
        Hash::from_digest(self.previous_block().try_into().unwrap_or_default())
    }

    pub fn proof_of_work(&self) -> Hash {
        self.proof().hash
    }

    pub fn proof(&self) -> Proof {
        (self.algorithm.hash)(self)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{SCRYPT, SHA256D};

    fn genesis(algorithm: Algorithm, merkle_root: &str, time: u64, bits: u32) -> Header {
        let mut root = hex::decode(merkle_root).unwrap();
        root.reverse();
        let header = Header::zeroed(algorithm).with_version(1);
        header.with_bytes(36, &root).with_time(time).with_bits(bits)
    }

    #[test]
    fn bitcoins_first_block_has_its_known_hash() {
        let root = "4a5e1e4baab89f3a32518a88c31bc87f618f76673e2cc77ab2127b7afdeda33b";
        let header = genesis(SHA256D, root, 1231006505, 0x1d00ffff);
        let hash = header.with_nonce(2083236893).proof_of_work();
        assert_eq!(hash.to_string(), "000000000019d6689c085ae165831e934ff763ae46a2a6c172b3f1b60a8ce26f");
        assert_eq!(header.network_target(), SHA256D.unit_target());
        assert_eq!(header.time(), 1231006505);
    }

    #[test]
    fn litecoins_first_block_meets_its_target() {
        let root = "97ddfbbae6be97fd6cdf3e7ca13232a3afff2353e29badfab7f73011edd4ced9";
        let header = genesis(SCRYPT, root, 1317972665, 0x1e0ffff0);
        let meets = |nonce| header.with_nonce(nonce).proof_of_work().meets(header.network_target());
        assert!(meets(2084524493));
        let solved = header.with_nonce(2084524493);
        let id = solved.block_id(solved.proof_of_work());
        assert_eq!(id.to_string(), "12a765e31ffd4059bada1e25190f6e98c99d9714d334efa41a195a7e7e04bfe2");
        assert!(!meets(2084524494));
    }
}
