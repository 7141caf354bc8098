//! The demo pool's blocks and jobs, and its judgement of a share.

use crate::{
    mining::pow::{Algorithm, DatasetKey, Dialect, Difficulty, Hash, Header, Proof, Target},
    util::unix_seconds,
};
use std::{
    collections::{HashSet, VecDeque},
    sync::Arc,
    time::Instant,
};

const KEPT_JOBS: usize = 64;
const SHARES_PER_BLOCK: usize = 1 << 18;
const NETWORK_BITS: u32 = 0x1b00_ffff;

pub struct DemoJob {
    pub id: u32,
    pub height: u64,
    /// Its merkle root starts with the id, by which getwork shares are recognised. ProgPoW's has a random hash.
    pub header: Header,
    pub difficulty: Difficulty,
    pub target: Target,
    pub issued: Instant,
}

#[derive(Clone, Copy, Default)]
pub struct Counts {
    pub valid: u64,
    pub valid_difficulty: Difficulty,
    pub stale: u64,
    pub invalid: u64,
    pub duplicate: u64,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Refusal {
    Malformed,
    Stale,
    Duplicate,
    LowDifficulty,
    Time,
    Altered,
    WrongMix,
}

impl Refusal {
    pub fn code_and_reason(self) -> (u8, &'static str) {
        match self {
            Self::Malformed => (20, "Malformed share"),
            Self::Time => (20, "Time out of range"),
            Self::Altered => (20, "A field that belongs to the pool was changed"),
            Self::WrongMix => (20, "The mix hash is wrong"),
            Self::Stale => (21, "Stale or unknown work"),
            Self::Duplicate => (22, "Duplicate work"),
            Self::LowDifficulty => (23, "Hash does not meet share target"),
        }
    }
}

pub struct Chain {
    pub counts: Counts,
    /// Gives each connection and each getwork its own headers.
    serial: u32,
    block: Header,
    height: u64,
    last_id: u32,
    /// Of this block, the newest first.
    jobs: VecDeque<Arc<DemoJob>>,
    seen: HashSet<Hash>,
}

impl Chain {
    /// `height` is that of its first job.
    pub fn new(algorithm: Algorithm, height: u32, difficulty: Difficulty) -> Self {
        let block = Header::zeroed(algorithm).with_version(1).with_bits(NETWORK_BITS);
        let mut chain = Self {
            counts: Counts::default(),
            serial: 0,
            block,
            height: height.into(),
            last_id: 0,
            jobs: VecDeque::new(),
            seen: HashSet::new(),
        };
        chain.begin_block();
        chain.issue(difficulty);
        chain
    }

    /// A job must be issued next.
    pub fn next_block(&mut self) {
        self.height += u64::from(self.dataset_at(self.height + 1).is_some());
        self.begin_block();
    }

    /// `None` past the last height that can be mined, where the chain stays.
    fn dataset_at(&self, height: u64) -> Option<DatasetKey> {
        DatasetKey::at(self.block.algorithm(), height.try_into().ok()?).ok()
    }

    fn begin_block(&mut self) {
        let previous = self.block.with_bytes(Header::PREVIOUS_BLOCK.start, &random_hash());
        self.block = match (self.block.algorithm().dialect, self.dataset_at(self.height)) {
            (Dialect::ProgPow, Some(dataset)) => {
                Header::of_progpow(dataset, self.height as u32, &[0; 32]).with_bits(NETWORK_BITS)
            }
            (Dialect::SolidCoin, _) => previous.with_bytes(Header::HEIGHT.start, &self.height.to_le_bytes()),
            _ => previous,
        };
        self.jobs.clear();
        self.seen.clear();
    }

    pub fn issue(&mut self, difficulty: Difficulty) {
        self.last_id = self.last_id.wrapping_add(1);
        let time = unix_seconds() as u64;
        let header = match self.block.algorithm().dialect {
            Dialect::ProgPow => self.block.with_bytes(0, &random_hash()),
            _ => self.block.with_time(time).with_bytes(Header::MERKLE_ROOT.start, &self.last_id.to_le_bytes()),
        };
        let target =
            Target::from_difficulty(header.algorithm(), difficulty).unwrap_or(header.algorithm().unit_target());
        self.jobs.truncate(KEPT_JOBS - 1);
        self.jobs.push_front(Arc::new(DemoJob {
            id: self.last_id,
            height: self.height,
            header,
            difficulty,
            target,
            issued: Instant::now(),
        }));
    }

    pub fn newest(&self) -> Arc<DemoJob> {
        self.jobs[0].clone()
    }

    pub fn is_full(&self) -> bool {
        self.seen.len() >= SHARES_PER_BLOCK
    }

    pub fn next_serial(&mut self) -> u32 {
        self.serial = self.serial.wrapping_add(1);
        self.serial
    }

    /// `rebuild` makes the share's header from its job, and gives any mix hash that it claims.
    /// Time may lead the clock by `lead` seconds.
    pub fn judge(
        &mut self,
        id: Option<u32>,
        lead: u64,
        rebuild: impl FnOnce(&DemoJob) -> Result<(Header, Option<[u8; 32]>), Refusal>,
    ) -> Result<Hash, Refusal> {
        let examine = || {
            let id = id.ok_or(Refusal::Malformed)?;
            let job = self.jobs.iter().find(|job| job.id == id).ok_or(Refusal::Stale)?;
            let (header, claimed_mix) = rebuild(job)?;
            let (Proof { hash, mix }, issued) = (header.proof(), job.header.time());
            if !(issued..=issued + job.issued.elapsed().as_secs() + lead).contains(&header.time()) {
                Err(Refusal::Time)
            } else if mix != claimed_mix {
                Err(Refusal::WrongMix)
            } else if !hash.meets(job.target) {
                Err(Refusal::LowDifficulty)
            } else if !self.seen.insert(hash) {
                Err(Refusal::Duplicate)
            } else {
                self.counts.valid_difficulty += job.difficulty;
                Ok(hash)
            }
        };
        let verdict = examine();
        *match verdict {
            Ok(_) => &mut self.counts.valid,
            Err(Refusal::Stale) => &mut self.counts.stale,
            Err(Refusal::Duplicate) => &mut self.counts.duplicate,
            Err(_) => &mut self.counts.invalid,
        } += 1;
        verdict
    }
}

fn random_hash() -> [u8; 32] {
    [(); 32].map(|()| fastrand::u8(..))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{KAWPOW, SHA256D};

    #[test]
    fn a_progpow_share_needs_the_right_mix_hash() {
        let mut chain = Chain::new(KAWPOW, 1, Difficulty(1e-12));
        let verdicts = [Some([0; 32]), chain.newest().header.proof().mix]
            .map(|mix| chain.judge(Some(1), 0, |job| Ok((job.header, mix))).err());
        assert_eq!(verdicts, [Some(Refusal::WrongMix), None]);
    }

    #[test]
    fn each_kind_of_bad_share_is_refused() {
        let mut chain = Chain::new(SHA256D, 1, Difficulty(1e-12));
        let mut judge =
            |id, seconds| chain.judge(id, 1, |job| Ok((job.header.with_time(job.header.time() + seconds), None))).err();
        assert_eq!([judge(Some(1), 0), judge(Some(1), 0)], [None, Some(Refusal::Duplicate)]);
        assert_eq!([judge(Some(1), 999), judge(None, 0)], [Some(Refusal::Time), Some(Refusal::Malformed)]);
        chain.next_block();
        chain.issue(Difficulty(1e9));
        assert_eq!(
            [1, 2].map(|id| chain.judge(Some(id), 0, |job| Ok((job.header, None)))),
            [Err(Refusal::Stale), Err(Refusal::LowDifficulty)]
        );
    }
}
