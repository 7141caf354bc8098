//! The demo pool's blocks and jobs, and its judgement of a share.

use crate::{
    mining::pow::{
        Algorithm, DatasetKey, Difficulty, Hash, Header, Proof, Target,
        dialect::{DemoJob, Refusal, Solution},
    },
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

#[derive(Clone, Copy, Default)]
pub struct Counts {
    pub valid: u64,
    pub valid_difficulty: Difficulty,
    pub stale: u64,
    pub invalid: u64,
    pub duplicate: u64,
}

/// As Stratum V1 and getwork report it.
pub fn code_and_reason(refusal: Refusal) -> (u8, &'static str) {
    match refusal {
        Refusal::Malformed => (20, "Malformed share"),
        Refusal::Time => (20, "Time out of range"),
        Refusal::Altered => (20, "A field that belongs to the pool was changed"),
        Refusal::WrongMix => (20, "The mix hash is wrong"),
        Refusal::Stale => (21, "Stale or unknown work"),
        Refusal::Duplicate => (22, "Duplicate work"),
        Refusal::LowDifficulty => (23, "Hash does not meet share target"),
    }
}

pub struct Chain {
    pub counts: Counts,
    /// Gives each connection and each getwork its own headers.
    serial: u32,
    block: Header,
    height: u32,
    last_id: u32,
    /// Of this block, the newest first.
    jobs: VecDeque<Arc<DemoJob>>,
    seen: HashSet<Hash>,
}

impl Chain {
    /// `height` is that of its first job.
    pub fn new(algorithm: Algorithm, height: u32, difficulty: Difficulty) -> Self {
        let block = new_block(algorithm, height).expect("the first height can be mined");
        let (counts, jobs, seen) = Default::default();
        let mut chain = Self { counts, serial: 0, block, height, last_id: 0, jobs, seen };
        chain.issue(difficulty);
        chain
    }

    /// A job must be issued next. The chain stays at the last height that can be mined.
    pub fn next_block(&mut self) {
        let block_at = |height| Some((height, new_block(self.block.algorithm(), height)?));
        let next = block_at(self.height.saturating_add(1)).or_else(|| block_at(self.height));
        (self.height, self.block) = next.unwrap_or((self.height, self.block));
        self.jobs.clear();
        self.seen.clear();
    }

    pub fn issue(&mut self, difficulty: Difficulty) {
        self.last_id = self.last_id.wrapping_add(1);
        let (algorithm, id, height) = (self.block.algorithm(), self.last_id, self.height);
        let header = algorithm.dialect.job_header(self.block.with_time(unix_seconds() as u64), id);
        let target = Target::from_difficulty(algorithm, difficulty).unwrap_or(algorithm.unit_target());
        self.jobs.truncate(KEPT_JOBS - 1);
        self.jobs.push_front(Arc::new(DemoJob { id, height, header, difficulty, target, issued: Instant::now() }));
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

    /// `rebuild` makes the share's header from its job. Its time may lead the clock by `lead` seconds.
    pub fn judge(
        &mut self,
        id: Option<u32>,
        lead: u64,
        rebuild: impl FnOnce(&DemoJob) -> Result<Solution, Refusal>,
    ) -> Result<Hash, Refusal> {
        let examine = || {
            let id = id.ok_or(Refusal::Malformed)?;
            let job = self.jobs.iter().find(|job| job.id == id).ok_or(Refusal::Stale)?;
            let (header, claimed_mix) = rebuild(job)?;
            let (Proof { hash, mix, .. }, issued) = (header.proof(), job.header.time());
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

fn new_block(algorithm: Algorithm, height: u32) -> Option<Header> {
    let header = Header::at_height(DatasetKey::at(algorithm, height).ok()?, height);
    Some(header.with_version(1).with_bits(NETWORK_BITS).with_previous_block(&[(); 32].map(|()| fastrand::u8(..))))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        mining::{
            algorithm,
            pow::dialect::{Call, Submission},
        },
        testing::{KAWPOW, SHA256D},
    };

    #[test]
    fn both_sides_of_each_dialect_build_the_same_header() {
        for algorithm in algorithm::all() {
            let (dialect, job, serial) =
                (algorithm.dialect, Chain::new(algorithm, 7, Difficulty(1.0)).newest(), [1, 2, 3, 4]);
            let (_, params) = dialect.announce(&job, serial, true).pop().unwrap();
            let notify = dialect.read_job(algorithm, &params).unwrap();
            let sizes = notify.extranonces.unwrap_or_else(|| {
                let Call::Other(reply) = dialect.read_call("mining.subscribe", &params, serial) else { panic!() };
                dialect.read_extranonces(algorithm, &reply[1], &reply[2]).unwrap()
            });
            let (header, extranonce) =
                &notify.template.with_extranonces(&sizes.first, sizes.second_size).build(5, job.header.time());
            let header = header.with_nonce(0x9876_5432);
            let (user, session_id, job_id, proof) = ("", &*hex::encode(serial), "1", header.proof());
            let (_, share) =
                dialect.submit(&Submission { user, session_id, job_id, header, extranonce, version_mask: 0, proof });
            assert_eq!(dialect.read_share(&job, serial, &share).map(|(header, _)| header.proof()), Ok(proof));
        }
    }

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
