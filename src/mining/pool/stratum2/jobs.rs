//! A channel's jobs, and the block, target and prefix that belong to each.
//!
//! A job takes the prefix that holds when it arrives, and the target that holds when it starts.

use crate::mining::pow::{Algorithm, Coinbase, Extranonce, Header, Target, Template, TimeRule};
use mining_sv2::{NewExtendedMiningJobOwned, NewMiningJobOwned, SetNewPrevHashOwned};
use std::{collections::VecDeque, time::Instant};

const MAX_FUTURE_JOBS: usize = 64;
/// A running job this many times harder than the latest target is worth a new channel.
const MAX_DIFFICULTY_RATIO: f64 = 8.0;

pub struct Jobs {
    pub target: Target,
    pub prefix: Vec<u8>,
    /// A standard channel has none.
    pub extranonce_size: usize,
    algorithm: Algorithm,
    rolls_version: bool,
    tip: Option<SetNewPrevHashOwned>,
    /// The oldest first.
    future: VecDeque<PendingJob>,
    pub running: Option<RunningJob>,
}

/// A job that still needs its previous hash and time.
pub struct PendingJob {
    id: u32,
    min_time: Option<u32>,
    template: Template,
}

pub struct RunningJob {
    pub id: u32,
    pub template: Template,
    pub target: Target,
    pub started: Instant,
}

impl Jobs {
    pub fn new(algorithm: Algorithm, rolls_version: bool, target: Target, prefix: Vec<u8>, size: usize) -> Self {
        let future = VecDeque::new();
        Self { target, prefix, extranonce_size: size, algorithm, rolls_version, tip: None, future, running: None }
    }

    pub fn standard(&self, job: NewMiningJobOwned) -> PendingJob {
        let mut template = self.template(job.version, true, Extranonce::None);
        template.header = template.header.with_bytes(Header::MERKLE_ROOT.start, job.merkle_root.as_bytes());
        PendingJob { id: job.job_id, min_time: job.min_ntime.into_inner(), template }
    }

    /// A standard channel gets such jobs through its group. Its prefix is then the whole extranonce.
    pub fn extended(&self, job: NewExtendedMiningJobOwned) -> PendingJob {
        let coinbase = Coinbase {
            before: [job.coinbase_tx_prefix.as_bytes(), &self.prefix].concat(),
            size: self.extranonce_size,
            after: job.coinbase_tx_suffix.into_bytes(),
            merkle_branch: job.merkle_path.iter().map(|step| step.to_array()).collect(),
        };
        let template = self.template(job.version, job.version_rolling_allowed, Extranonce::InCoinbase(coinbase));
        PendingJob { id: job.job_id, min_time: job.min_ntime.into_inner(), template }
    }

    fn template(&self, version: u32, may_roll: bool, extranonce: Extranonce) -> Template {
        Template {
            header: Header::zeroed(self.algorithm).with_version(version),
            extranonce,
            version_mask: if may_roll && self.rolls_version { Header::ROLLABLE_BITS } else { 0 },
            time_rule: TimeRule::WhenNeeded { ahead: 0 },
        }
    }

    /// Returns whether the job starts at once.
    pub fn add(&mut self, job: PendingJob, now: Instant) -> bool {
        let is_awaited = |tip: &SetNewPrevHashOwned| tip.job_id == job.id && self.running.is_none();
        let starts = self.tip.as_ref().is_some_and(|tip| job.min_time.is_some() || is_awaited(tip));
        if starts {
            self.start(job, now);
        } else {
            if self.future.len() == MAX_FUTURE_JOBS {
                self.future.pop_front();
            }
            self.future.push_back(job);
        }
        starts
    }

    /// Starts the job that the message names, if it is known, and forgets all others.
    pub fn set_prev_hash(&mut self, tip: SetNewPrevHashOwned, now: Instant) {
        // Some pools send a block's first job as one that starts at once, and some repeat a block.
        let running = self.running.take().map(|RunningJob { id, template, .. }| {
            let is_same_block = template.header.previous_block() == tip.prev_hash.as_bytes();
            PendingJob { id, min_time: is_same_block.then(|| template.header.time() as u32), template }
        });
        let named = running.into_iter().chain(self.future.drain(..)).rfind(|job| job.id == tip.job_id);
        self.tip = Some(tip);
        if let Some(job) = named {
            self.start(job, now);
        }
    }

    pub fn is_running_far_too_hard(&self) -> bool {
        self.running
            .as_ref()
            .is_some_and(|job| job.target.expected_hashes() > MAX_DIFFICULTY_RATIO * self.target.expected_hashes())
    }

    fn start(&mut self, PendingJob { id, min_time, mut template }: PendingJob, now: Instant) {
        let Some(tip) = &self.tip else { return };
        template.header = template
            .header
            .with_previous_block(&tip.prev_hash.to_array())
            .with_bits(tip.nbits)
            .with_time(tip.min_ntime.max(min_time.unwrap_or(0)).into());
        self.running = Some(RunningJob { id, template, target: self.target, started: now });
    }
}
