//! A block header, or the part of it that a pool tells. The algorithm's dialect says where its fields are.

use super::{Algorithm, DatasetKey, Hash, Proof, Target};
use crate::{simd::sha256::SHA256_INITIAL_STATE, util::little_endian};
use anyhow::{Result, ensure};
use std::{array, ops::Range};

/// Byte positions in a header. A field that it lacks has an empty range, reads as zero and ignores writes.
pub struct Layout {
    pub length: usize,
    /// The bytes from here on only describe the job, and are not hashed.
    pub hashed: usize,
    pub version: Range<usize>,
    pub previous_block: Range<usize>,
    pub height: Range<usize>,
    /// The epoch and the DAG's rows, as two words.
    pub dataset: Range<usize>,
    pub time: Range<usize>,
    pub bits: Range<usize>,
    /// Whether zero in `bits` means that the pool did not tell the network's target.
    pub bits_are_optional: bool,
    /// The 32 bits that a device scans.
    pub nonce: Range<usize>,
    /// The high word of a 64-bit nonce, most significant byte first.
    pub high_nonce: Range<usize>,
    /// The bytes that pool and miner fill between them.
    pub extranonce: Range<usize>,
    /// Whether the version has the bits of BIP 320.
    pub has_rollable_version: bool,
}

impl Layout {
    pub const EMPTY: Self = Self {
        length: 0,
        hashed: 0,
        version: 0..0,
        previous_block: 0..0,
        height: 0..0,
        dataset: 0..0,
        time: 0..0,
        bits: 0..0,
        bits_are_optional: false,
        nonce: 0..0,
        high_nonce: 0..0,
        extranonce: 0..0,
        has_rollable_version: false,
    };
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Header {
    algorithm: Algorithm,
    bytes: [u8; 128],
}

impl Header {
    pub const MERKLE_ROOT: Range<usize> = 36..68;
    pub const PREVIOUS_BLOCK: Range<usize> = 4..36;
    /// The version bits that BIP 320 leaves to miners.
    pub const ROLLABLE_BITS: u32 = 0x1fff_e000;

    pub fn new(algorithm: Algorithm, bytes: &[u8]) -> Result<Self> {
        let length = algorithm.dialect.layout().length;
        ensure!(bytes.len() == length, "a header for {algorithm} has {length} bytes, not {}", bytes.len());
        Ok(Self::zeroed(algorithm).with_bytes(0, bytes))
    }

    pub fn zeroed(algorithm: Algorithm) -> Self {
        Self { algorithm, bytes: [0; 128] }
    }

    /// Zero except for the height and the dataset. `height` must lie in the dataset's period.
    pub fn at_height(dataset: DatasetKey, height: u32) -> Self {
        let layout = dataset.algorithm.dialect.layout();
        Self::zeroed(dataset.algorithm)
            .with_field(&layout.height, &u64::from(height).to_le_bytes())
            .with_field(&layout.dataset, [dataset.epoch, dataset.rows].map(u32::to_le_bytes).as_flattened())
    }

    /// Arbitrary but repeatable bytes, for tests of devices and for benchmarks.
    pub fn from_seed(dataset: impl Into<DatasetKey>, seed: u64) -> Self {
        let dataset = dataset.into();
        let mut header = Self::at_height(dataset, dataset.first_height());
        fastrand::Rng::with_seed(seed).fill(&mut header.bytes[..dataset.algorithm.dialect.layout().hashed]);
        header
    }

    pub fn algorithm(&self) -> Algorithm {
        self.algorithm
    }

    pub fn layout(&self) -> &'static Layout {
        self.algorithm.dialect.layout()
    }

    fn number(&self, field: &Range<usize>) -> u64 {
        little_endian(&self.bytes[field.clone()])
    }

    pub fn dataset(&self) -> DatasetKey {
        let Some(schedule) = &self.algorithm.schedule else { return DatasetKey::trial(self.algorithm) };
        let (height, words) = (self.number(&self.layout().height) as u32, self.number(&self.layout().dataset));
        let (epoch, rows) = (words as u32, (words >> 32) as u32);
        DatasetKey { algorithm: self.algorithm, epoch, period: height / schedule.blocks_per_period, rows }
    }

    pub fn height(&self) -> Option<u64> {
        Some(&self.layout().height).filter(|field| !field.is_empty()).map(|field| self.number(field))
    }

    /// With its high word, if it has one.
    pub fn whole_nonce(&self) -> u64 {
        self.number(&self.layout().high_nonce).swap_bytes() | self.number(&self.layout().nonce)
    }

    /// The hash of the block header, in a dialect whose jobs give only that.
    pub fn header_hash(&self) -> &[u8] {
        &self.bytes[..32]
    }

    pub fn bytes(&self) -> &[u8] {
        &self.bytes[..self.layout().length]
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
        self.number(&self.layout().version) as u32
    }

    pub fn previous_block(&self) -> &[u8] {
        &self.bytes[self.layout().previous_block.clone()]
    }

    pub fn time(&self) -> u64 {
        self.number(&self.layout().time)
    }

    /// The last time that the header's field can hold.
    pub fn max_time(&self) -> u64 {
        self.with_time(u64::MAX).time()
    }

    pub fn bits(&self) -> u32 {
        self.number(&self.layout().bits) as u32
    }

    pub fn network_target(&self) -> Target {
        Target::from_compact(self.bits())
    }

    pub fn with_bytes(mut self, offset: usize, bytes: &[u8]) -> Self {
        self.bytes[offset..][..bytes.len()].copy_from_slice(bytes);
        self
    }

    fn with_field(self, field: &Range<usize>, bytes: &[u8]) -> Self {
        self.with_bytes(field.start, &bytes[..field.len()])
    }

    pub fn with_version(self, version: u32) -> Self {
        self.with_field(&self.layout().version, &version.to_le_bytes())
    }

    pub fn with_previous_block(self, hash: &[u8; 32]) -> Self {
        self.with_field(&self.layout().previous_block, hash)
    }

    pub fn with_time(self, time: u64) -> Self {
        self.with_field(&self.layout().time, &time.to_le_bytes())
    }

    pub fn with_bits(self, bits: u32) -> Self {
        self.with_field(&self.layout().bits, &bits.to_le_bytes())
    }

    pub fn with_nonce(self, nonce: u32) -> Self {
        self.with_field(&self.layout().nonce, &nonce.to_le_bytes())
    }

    pub fn with_whole_nonce(self, nonce: u64) -> Self {
        self.with_nonce(nonce as u32).with_field(&self.layout().high_nonce, &nonce.to_be_bytes())
    }

    /// What a node calls the block.
    pub fn block_id(&self, proof_of_work: Hash) -> Hash {
        self.algorithm.dialect.block_id(self, proof_of_work)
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
