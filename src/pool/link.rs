//! What one connection to a pool shares with the rest of the miner, whatever its protocol.

use super::rpc::Verdict;
use crate::{
    config::PoolConfig,
    pow::Target,
    status::{Outcome, PoolStats},
    sync::Mutex,
    text,
    work::{Epoch, Job, Outlet, Share, Template},
};
use base64::prelude::*;
use std::{
    sync::Arc,
    time::{Duration, Instant},
};
use tokio::sync::{Notify, mpsc};
use tracing::{debug, info, warn};

const QUEUED_SHARES: usize = 1024;
const REASON_CHARS: usize = 200;
const REMARKS_PER_MINUTE: u32 = 10;
/// A burst of stale shares is normal at a new block. Only a lasting run is the pool's fault.
const STALE_RUN: Duration = Duration::from_secs(30);

/// Why a connection ended.
#[derive(Debug, PartialEq)]
pub enum Failure {
    /// Worth trying again soon.
    Broken(String),
    /// The pool works but will not have us, so it is left to cool down.
    Refused(String),
}

/// A pool across its connections.
pub struct Pool {
    pub config: PoolConfig,
    pub stats: Arc<PoolStats>,
    pub offer: Mutex<Offer>,
    changed: Arc<Notify>,
}

#[derive(Clone, Default)]
pub struct Offer {
    pub job: Option<Arc<Job>>,
    /// Since when it has had work without a break.
    pub healthy_since: Option<Instant>,
    pub has_failed: bool,
    /// Connections in a row that were sent shares and accepted none.
    pub fruitless: u32,
}

impl Pool {
    /// `changed` is notified whenever the offer changes.
    pub fn new(config: PoolConfig, changed: Arc<Notify>) -> Arc<Self> {
        let stats = PoolStats::new(config.name(), config.user.clone(), config.algorithm);
        Arc::new(Self { config, stats, offer: Mutex::default(), changed })
    }

    pub fn update(&self, change: impl FnOnce(&mut Offer)) {
        change(&mut self.offer.lock());
        self.changed.notify_one();
    }

    /// The pool's words made fit for a log. Pools do quote the login back.
    pub fn clean(&self, words: &str) -> String {
        let (user, password) = (&self.config.user, self.config.password.expose());
        let mut words = words.replace(&BASE64_STANDARD_NO_PAD.encode(format!("{user}:{password}")), "(hidden)");
        // Hiding the customary "x" would only garble the text.
        if password.len() >= 4 {
            // Also as JSON writes it, within a message or within a message's message.
            let escape =
                |text: &str| serde_json::Value::from(text).to_string()[1..].strip_suffix('"').map(str::to_owned);
            for form in std::iter::successors(Some(password.to_owned()), |form| escape(form)).take(3) {
                words = words.replace(&form, "(hidden)");
            }
        }
        text::printable(&words, REASON_CHARS)
    }

    pub fn settle(&self, share: Share, verdict: &Verdict) {
        share.settle(verdict.outcome, verdict.reason.as_deref().map(|reason| self.clean(reason)));
    }
}

struct Inbox {
    shares: mpsc::Sender<Share>,
    work_wanted: Arc<Notify>,
}

impl Outlet for Inbox {
    fn submit(&self, share: Share) {
        // If the connection is gone, the share comes back in the error and is counted as lost.
        let _ = self.shares.blocking_send(share);
    }

    fn want_work(&self) {
        self.work_wanted.notify_one();
    }
}

/// Dropping it voids its jobs, so a share can only go to the connection that issued its work.
pub struct Link {
    pub pool: Arc<Pool>,
    pub shares: mpsc::Receiver<Share>,
    pub work_wanted: Arc<Notify>,
    inbox: Arc<Inbox>,
    epoch: Arc<Epoch>,
    /// How many shares in a row were refused, and since when.
    rejected_run: u32,
    refused_run: Option<(u32, Instant)>,
    remarks: (u32, Instant),
}

impl Link {
    pub fn new(pool: Arc<Pool>) -> Self {
        let ((sender, shares), work_wanted) = (mpsc::channel(QUEUED_SHARES), Arc::new(Notify::new()));
        Self {
            pool,
            shares,
            inbox: Arc::new(Inbox { shares: sender, work_wanted: work_wanted.clone() }),
            work_wanted,
            epoch: Epoch::new(),
            rejected_run: 0,
            refused_run: None,
            remarks: (0, Instant::now()),
        }
    }

    pub fn void_jobs(&mut self) {
        std::mem::replace(&mut self.epoch, Epoch::new()).end();
    }

    pub fn publish(&mut self, id: String, template: Template, target: Target, received: Instant) {
        let (stats, difficulty) = (self.pool.stats.clone(), target.difficulty(self.pool.config.algorithm));
        debug!("{}: job {}", stats.url, self.pool.clean(&id));
        if stats.count_job(difficulty) != Some(difficulty) && self.may_remark() {
            info!("{}: difficulty {}", stats.url, text::difficulty(difficulty));
        }
        let job =
            Job { id, template, target, received, epoch: self.epoch.clone(), pool: stats, outlet: self.inbox.clone() };
        self.pool.update(|offer| {
            offer.job = Some(Arc::new(job));
            offer.healthy_since.get_or_insert_with(Instant::now);
        });
    }

    /// Notes how a share ended, and gives up on a pool that takes none.
    pub fn tally(&mut self, verdict: &Verdict, now: Instant) -> Result<(), Failure> {
        match verdict.outcome {
            Outcome::Accepted => (self.rejected_run, self.refused_run) = (0, None),
            Outcome::Rejected | Outcome::Stale => {
                self.rejected_run += u32::from(verdict.outcome == Outcome::Rejected);
                let (run, since) = self.refused_run.get_or_insert((0, now));
                *run += 1;
                let limit = self.pool.config.reject_limit;
                if self.rejected_run >= limit || (*run >= limit && now - *since >= STALE_RUN) {
                    let reason = verdict.reason.as_deref().unwrap_or_default();
                    return Err(Failure::Refused(format!(
                        "it rejected {run} shares in a row, the last with: {reason}"
                    )));
                }
            }
            Outcome::Lost | Outcome::HardwareError => {}
        }
        Ok(())
    }

    /// A warning about something that the connection survives.
    pub fn complain(&mut self, problem: &str) {
        if self.may_remark() {
            warn!("{}: {}", self.pool.stats.url, self.pool.clean(problem));
        }
    }

    pub fn relay_message(&mut self, message: &str) {
        if self.may_remark() {
            info!("{} says: {}", self.pool.stats.url, self.pool.clean(message));
        }
    }

    /// Keeps a pool from flooding the log.
    fn may_remark(&mut self) -> bool {
        if self.remarks.1.elapsed() > Duration::from_secs(60) {
            self.remarks = (0, Instant::now());
        }
        self.remarks.0 = self.remarks.0.saturating_add(1);
        if self.remarks.0 == REMARKS_PER_MINUTE + 1 {
            warn!("{}: its further messages and faults go unlogged for up to a minute", self.pool.stats.url);
        }
        self.remarks.0 <= REMARKS_PER_MINUTE
    }
}

impl Drop for Link {
    fn drop(&mut self) {
        self.epoch.end();
        self.pool.update(|offer| (offer.job, offer.healthy_since) = (None, None));
    }
}
