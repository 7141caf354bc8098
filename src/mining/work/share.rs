//! A find on its way to a verdict.

use super::Work;
use crate::{
    mining::{
        pow::{Header, Proof},
        shares::{Account, FoundBlock, Outcome, ShareRecord},
    },
    status::DeviceStatus,
    util::{
        secret::{self, REASON_CHARS},
        unix_seconds,
    },
};
use std::{sync::Arc, time::Instant};

const JOB_ID_CHARS: usize = 64;

/// It is counted when it is dropped, as lost unless settled first. So every find ends in exactly
/// one counter, whichever queue or task lets go of it.
pub struct Share {
    pub work: Arc<Work>,
    pub nonce: u32,
    /// The CPU's own answer.
    pub proof: Proof,
    device: Arc<DeviceStatus>,
    account: Arc<Account>,
    sent: Option<Instant>,
    verdict: Option<(Outcome, Option<String>)>,
}

impl Share {
    pub fn new(work: Arc<Work>, nonce: u32, proof: Proof, device: Arc<DeviceStatus>, account: Arc<Account>) -> Self {
        account.ledger.enter_find(&work.job.pool, proof.hash.meets(work.header.network_target()));
        Self { work, nonce, proof, device, account, sent: None, verdict: None }
    }

    pub fn header(&self) -> Header {
        self.work.header.with_nonce(self.nonce)
    }

    pub fn mark_sent(&mut self) {
        self.sent = Some(Instant::now());
    }

    /// Settles a share that its pool has no more use for as stale, and hands any other back.
    pub fn unless_stale(self) -> Option<Self> {
        if self.work.job.sink.admits(&self.work.job) {
            return Some(self);
        }
        self.settle_as_stale();
        None
    }

    pub fn settle_as_stale(self) {
        self.settle(Outcome::Stale, Some("its job ended before it was sent".into()));
    }

    pub fn settle(mut self, outcome: Outcome, reason: Option<String>) {
        self.verdict = Some((outcome, reason));
    }
}

impl Drop for Share {
    fn drop(&mut self) {
        let (outcome, reason) = self.verdict.take().unwrap_or_else(|| {
            let when = if self.sent.is_some() { "a verdict came" } else { "it was sent" };
            (Outcome::Lost, Some(format!("the connection ended before {when}")))
        });
        let Work { job, header, .. } = &*self.work;
        let (algorithm, hash) = (header.algorithm(), self.proof.hash);
        let block = hash.meets(header.network_target());
        let is_reported = block && (self.sent.is_some() || outcome == Outcome::Lost);
        let record = ShareRecord {
            time: unix_seconds(),
            outcome,
            task: self.account.task.name.clone(),
            device: self.device.id.clone(),
            pool: job.pool.url.clone(),
            algorithm: algorithm.to_string(),
            hashes: job.target.expected_hashes(),
            job: secret::scrub(&job.id, JOB_ID_CHARS),
            nonce: algorithm.dialect.nonce_of(&self.header()).into(),
            hash: self.proof.hex(),
            difficulty: job.target.difficulty(algorithm),
            hash_difficulty: hash.as_target().difficulty(algorithm),
            block,
            found: is_reported.then(|| FoundBlock {
                block_id: self.header().block_id(hash).to_string(),
                height: job.template.height(),
            }),
            latency_ms: self.sent.map(|sent| sent.elapsed().as_secs_f64() * 1e3),
            reason: reason.map(|reason| secret::scrub(&reason, REASON_CHARS)),
        };
        if outcome == Outcome::Accepted {
            for meter in [&self.device.meter, &self.account.task.meter] {
                meter.lock().confirm(algorithm.measure(), record.hashes);
            }
        }
        self.account.settle(&job.pool, record);
    }
}
