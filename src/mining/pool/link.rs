//! What one connection to a pool shares with the rest of the miner, whatever its protocol.

use super::{
    Failure, PoolConfig, Verdict,
    log_limiter::{LogLimiter, WARNINGS_PER_MINUTE},
};
use crate::{
    mining::{
        pow::{Target, Template},
        shares::{ChainTip, Outcome, PoolSnapshot, PoolState, PoolStats},
        work::{Generation, Job, Share, ShareSink},
    },
    status::TaskStatus,
    util::{
        secret::{self, REASON_CHARS},
        text, unix_seconds,
    },
};
use futures_util::future::BoxFuture;
use parking_lot::Mutex;
use std::{
    collections::HashSet,
    convert::Infallible,
    sync::{Arc, OnceLock, Weak},
    time::{Duration, Instant},
};
use tokio::sync::{Notify, mpsc};
use tracing::{debug, info, warn};

const LOGGED_BLOCKS_PER_MINUTE: u32 = 60;
const QUEUED_SHARES: usize = 1024;
/// About 2^96, which is 100,000 times the work of a Bitcoin block.
const MAX_HASHES_PER_SHARE: f64 = 8e28;
/// A burst of stale shares is normal at a new block. Only a lasting run is the pool's fault.
const STALE_RUN: Duration = Duration::from_secs(30);

/// Connects to a pool in one protocol. It keeps what one connection learns for the next.
pub trait Connector: Send {
    fn serve<'a>(&'a mut self, link: &'a mut Link) -> BoxFuture<'a, Result<Infallible, Failure>>;

    /// Whether the next connection will ask for something else than the one that has just failed.
    fn has_fallback(&self) -> bool {
        false
    }
}

/// A pool across its connections.
pub struct Pool {
    pub config: PoolConfig,
    pub stats: Arc<PoolStats>,
    pub work: Mutex<PoolWork>,
    /// The task that mines here.
    pub task: Arc<TaskStatus>,
    changed: Arc<Notify>,
    message_limiter: Mutex<LogLimiter>,
    block_limiter: Mutex<LogLimiter>,
    warned_kinds: Mutex<HashSet<&'static str>>,
}

#[derive(Clone, Default)]
pub struct PoolWork {
    pub job: Option<Arc<Job>>,
    /// Since when it has had work without a break.
    pub healthy_since: Option<Instant>,
    pub has_failed: bool,
    /// When it was first logged as down.
    pub down_since: Option<Instant>,
    /// Connections in a row that were sent shares and accepted none.
    pub wasted_connections: u32,
}

impl Pool {
    /// `changed` is notified whenever `work` changes.
    pub fn new(config: PoolConfig, task: Arc<TaskStatus>, changed: Arc<Notify>) -> Arc<Self> {
        let metadata = PoolSnapshot {
            name: config.name.clone(),
            url: config.shown_url(),
            protocol: config.protocol.name().into(),
            user: config.user.clone(),
            proxy: config.proxy.as_ref().map(|proxy| proxy.address.clone()),
            algorithm: config.algorithm.to_string(),
            ..PoolSnapshot::default()
        };
        let stats = PoolStats::new(config.label(), metadata, config.stratum2().is_some());
        Arc::new(Self {
            config,
            stats,
            work: Mutex::default(),
            task,
            changed,
            message_limiter: Mutex::new(LogLimiter::per_minute(WARNINGS_PER_MINUTE)),
            warned_kinds: Mutex::default(),
            block_limiter: Mutex::new(LogLimiter::per_minute(LOGGED_BLOCKS_PER_MINUTE)),
        })
    }

    pub fn update(&self, change: impl FnOnce(&mut PoolWork)) {
        change(&mut self.work.lock());
        self.changed.notify_one();
    }

    /// A warning about something that the connection survives.
    pub fn warn(&self, problem: &str) {
        if self.may_log() {
            warn!("{}: {}", self.stats.label, secret::scrub(problem, REASON_CHARS));
        }
    }

    /// For a warning that is logged only once, across all connections.
    pub fn is_first_warning(&self, kind: &'static str) -> bool {
        self.warned_kinds.lock().insert(kind)
    }

    /// `text` is appended to the pool's label.
    pub fn info(&self, text: &str) {
        if self.may_log() {
            info!("{}{}", self.stats.label, secret::scrub(text, REASON_CHARS));
        }
    }

    /// Logs that the pool is up again, or that its chain has a new block, if the job shows either.
    fn log_job_events(&self, template: &Template) {
        let (label, pool) = (&self.stats.label, &self.stats.url);
        if let Some(since) = self.work.lock().down_since.take() {
            info!(event = "pool_up", pool, "{label} is back after {}", text::seconds(since.elapsed().as_secs_f64()));
        }
        let (header, height) = (&template.header, template.height());
        let target = (header.bits() != 0 || !header.layout().bits_are_optional).then(|| header.network_target());
        let network_difficulty = target.map(|target| target.difficulty(self.config.algorithm));
        let previous_block = hex::encode(Vec::from_iter(header.previous_block().iter().rev().copied()));
        let tip = ChainTip {
            previous_block: previous_block.clone(),
            version: header.version(),
            height,
            network_difficulty,
            hashes_per_block: target.map(Target::expected_hashes),
            since: unix_seconds(),
        };
        if self.stats.follow_chain(tip) && self.block_limiter.lock().allow(label, "new blocks") {
            let next = height.map(|height| format!("next height {height}"));
            let metadata =
                next.into_iter().chain(network_difficulty.map(|difficulty| format!("network difficulty {difficulty}")));
            info!(
                event = "new_block",
                pool,
                previous_block,
                height,
                network_difficulty = network_difficulty.map(|difficulty| difficulty.0),
                "new block on {label}: {}",
                Vec::from_iter(metadata).join(", ")
            );
        }
    }

    fn may_log(&self) -> bool {
        self.message_limiter.lock().allow(&self.stats.label, "messages and faults")
    }
}

struct ShareQueue {
    /// Weak, because a share that is sent just as the receiver closes stays in the channel for as long
    /// as any sender does, and is not counted until it is dropped.
    shares: Weak<mpsc::Sender<Share>>,
    work_wanted: Arc<Notify>,
}

impl ShareSink for ShareQueue {
    fn submit(&self, share: Share) {
        // If the connection is gone, the share is dropped here and counted as lost.
        if let Some(shares) = self.shares.upgrade() {
            let _ = shares.blocking_send(share);
        }
    }

    fn want_work(&self) {
        self.work_wanted.notify_one();
    }
}

/// One connection. Dropping it voids its jobs, so a share can only go to the connection that issued its work.
pub struct Link {
    pub pool: Arc<Pool>,
    pub shares: mpsc::Receiver<Share>,
    pub work_wanted: Arc<Notify>,
    /// Where the finds of its jobs go. That is `shares`, unless the protocol delivers them itself.
    pub sink: Arc<dyn ShareSink>,
    _sender: Arc<mpsc::Sender<Share>>,
    generation: Arc<Generation>,
    /// Rejections since the last accepted share.
    rejected_run: u32,
    /// The same with the stale shares, and when the first came.
    refused_run: Option<(u32, Instant)>,
}

impl Link {
    pub fn new(pool: Arc<Pool>) -> Self {
        let (sender, shares) = mpsc::channel(QUEUED_SHARES);
        let (sender, work_wanted) = (Arc::new(sender), Arc::new(Notify::new()));
        Self {
            pool,
            shares,
            sink: Arc::new(ShareQueue { shares: Arc::downgrade(&sender), work_wanted: work_wanted.clone() }),
            work_wanted,
            _sender: sender,
            generation: Generation::new(),
            rejected_run: 0,
            refused_run: None,
        }
    }

    pub fn void_jobs(&mut self) {
        std::mem::replace(&mut self.generation, Generation::new()).supersede();
    }

    pub fn publish(&mut self, id: String, template: Template, target: Target, received: Instant) {
        let (stats, difficulty) = (self.pool.stats.clone(), target.difficulty(self.pool.config.algorithm));
        if target.expected_hashes() > MAX_HASHES_PER_SHARE {
            return self.suspend("its difficulty is so high that no share can be found".into());
        }
        self.pool.log_job_events(&template);
        debug!("{}: job {}", stats.label, secret::scrub(&id, REASON_CHARS));
        if stats.count_job(difficulty, template.version_mask != 0) != Some(difficulty) {
            self.pool.info(&format!(": difficulty {difficulty}"));
        }
        if self.generation.is_over() {
            self.generation = Generation::new();
        }
        let job = Job {
            id,
            template,
            target,
            received,
            generation: self.generation.clone(),
            pool: stats,
            sink: self.sink.clone(),
            used_up: OnceLock::new(),
        };
        self.pool.update(|work| {
            work.job = Some(Arc::new(job));
            work.healthy_since.get_or_insert_with(Instant::now);
        });
    }

    /// Stays connected but offers no work, so that other pools are mined until the next job.
    pub fn suspend(&mut self, reason: String) {
        let shown = self.pool.stats.snapshot();
        if shown.state != PoolState::Down || shown.last_error.as_ref() != Some(&reason) {
            self.pool.warn(&format!("not mining here for now: {reason}"));
            self.pool.work.lock().down_since.get_or_insert_with(Instant::now);
            self.pool.stats.count_failure(reason);
            self.pool.stats.set_state(PoolState::Down);
        }
        self.withdraw();
    }

    fn withdraw(&self) {
        self.generation.abandon();
        self.pool.update(|work| (work.job, work.healthy_since) = (None, None));
    }

    /// Fails once the pool has refused `reject_limit` shares in a row.
    pub fn count_verdict(&mut self, verdict: &Verdict, now: Instant) -> Result<(), Failure> {
        match verdict.outcome {
            Outcome::Accepted => (self.rejected_run, self.refused_run) = (0, None),
            Outcome::Rejected | Outcome::Stale => {
                self.rejected_run += u32::from(verdict.outcome == Outcome::Rejected);
                if self.rejected_run == 1 && verdict.says_hash_is_too_high() && self.has_accepted_nothing() {
                    self.pool.warn(&format!("it rejects a hash that the CPU confirms; {}", self.advice_on_algorithm()));
                }
                let (run, since) = self.refused_run.get_or_insert((0, now));
                *run += 1;
                let limit = self.pool.config.reject_limit;
                if self.rejected_run >= limit || (*run >= limit && now - *since >= STALE_RUN) {
                    let reason = verdict.reason.as_deref().unwrap_or_default();
                    let mut problem = format!("it rejected {run} shares in a row, the last with: {reason}");
                    if self.rejected_run > 0 && self.has_accepted_nothing() {
                        problem += &format!("; it has accepted none, so {}", self.advice_on_algorithm());
                    }
                    return Err(Failure::Refused(problem));
                }
            }
            Outcome::Lost | Outcome::HardwareError => {}
        }
        Ok(())
    }

    fn has_accepted_nothing(&self) -> bool {
        self.pool.stats.snapshot().shares.accepted == 0
    }

    fn advice_on_algorithm(&self) -> String {
        format!("check that algorithm = \"{}\" is what it mines", self.pool.config.algorithm)
    }
}

impl Drop for Link {
    fn drop(&mut self) {
        self.withdraw();
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        mining::pool::fuzz::{account, any_share, pool},
        testing::{SCRYPT, job},
    };

    #[test]
    fn a_share_that_is_sent_as_the_connection_ends_is_counted() {
        let (pool, account) = (pool(SCRYPT, ""), account());
        let mut link = Link::new(pool.clone());
        let Job { template, target, .. } = job(SCRYPT, 1, Target::one_in(1), Arc::default());
        link.publish("1".into(), template, target, Instant::now());
        let share = any_share(&pool, &account).unwrap();

        // The two halves of `blocking_send`, with the end of the connection between them.
        let sender = link._sender.clone();
        let permit = sender.try_reserve().unwrap();
        drop(link);
        permit.send(share);
        drop(sender);
        assert_eq!(account.tally(None).lost, 1);
    }
}
