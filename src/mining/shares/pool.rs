//! One pool's state and counters.

use super::{ShareRecord, Tally, quota::OpenFinds};
use crate::{
    mining::pow::Difficulty,
    util::{text, unix_seconds},
};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use std::{fmt, sync::Arc};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum PoolState {
    /// Never tried, because a better pool is working.
    #[default]
    Unchecked,
    /// Worked when it was last tried, and a better pool is working.
    Standby,
    Connecting,
    /// Has work, but another pool is being mined.
    Ready,
    Active,
    Down,
    Disabled,
}

impl fmt::Display for PoolState {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(&text::name_of(self))
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct PoolSnapshot {
    pub task: String,
    /// The pool's index in its task.
    pub priority: usize,
    /// Whether `switch` has put it before the others.
    pub switched_to: bool,
    pub name: Option<String>,
    pub url: String,
    /// "stratum", "stratum2", "getwork" or "solo".
    pub protocol: String,
    pub user: String,
    /// `host:port`.
    pub proxy: Option<String>,
    pub algorithm: String,
    pub state: PoolState,
    pub difficulty: Option<Difficulty>,
    pub long_poll: bool,
    pub rolls_version: bool,
    pub jobs: u64,
    /// Unix seconds.
    pub last_job: Option<f64>,
    pub failures: u64,
    pub last_error: Option<String>,
    /// Whether it gave work when it was last tried.
    pub alive: Option<bool>,
    pub shares: Tally,
    /// Its chain, as of its latest job.
    pub chain: Option<ChainTip>,
    /// How often its chain has moved on.
    pub new_blocks: u64,
    /// For solo mining: the average time that its task needs for a block, at the rate of the last minute.
    pub seconds_per_block: Option<f64>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ChainTip {
    /// Empty for ProgPoW, where the height stands for it.
    pub previous_block: String,
    pub version: u32,
    /// Of the block that is being mined.
    pub height: Option<u64>,
    /// A ProgPoW pool need not send this.
    pub network_difficulty: Option<Difficulty>,
    pub hashes_per_block: Option<f64>,
    /// When this block was first heard of, in Unix seconds.
    pub since: f64,
}

impl PoolSnapshot {
    pub fn is_solo(&self) -> bool {
        self.protocol == "solo"
    }

    /// For solo mining, a summary of the chain and the expected time to a block.
    pub fn solo_summary(&self) -> Option<String> {
        let chain = self.chain.as_ref().filter(|_| self.is_solo())?;
        let height = chain.height.map_or(String::new(), |height| format!("height {height}, "));
        let wait =
            self.seconds_per_block.map(|seconds| format!(", a block is expected every {}", text::seconds(seconds)));
        Some(format!("{height}network difficulty {}{}", chain.network_difficulty?, wait.unwrap_or_default()))
    }
}

pub struct PoolStats {
    /// The pool's name in the log.
    pub label: String,
    pub url: String,
    /// Whether a share's verdict may come only once later shares are sent.
    pub confirms_in_batches: bool,
    pub(super) open: Mutex<OpenFinds>,
    current: Mutex<PoolSnapshot>,
}

impl PoolStats {
    /// `metadata` has what the config says about the pool.
    pub fn new(label: String, metadata: PoolSnapshot, confirms_in_batches: bool) -> Arc<Self> {
        Arc::new(Self {
            label,
            url: metadata.url.clone(),
            confirms_in_batches,
            open: Mutex::default(),
            current: Mutex::new(metadata),
        })
    }

    /// Sets the state of a pool that is not connected, from the result of its last try.
    pub fn set_resting(&self) {
        let mut current = self.current.lock();
        current.state = match current.alive {
            None => PoolState::Unchecked,
            Some(true) => PoolState::Standby,
            Some(false) => PoolState::Down,
        };
    }

    pub fn set_state(&self, state: PoolState) {
        self.current.lock().state = state;
    }

    pub fn set_long_poll(&self, long_poll: bool) {
        self.current.lock().long_poll = long_poll;
    }

    /// Returns the previous difficulty.
    pub fn count_job(&self, difficulty: Difficulty, rolls_version: bool) -> Option<Difficulty> {
        let mut current = self.current.lock();
        current.jobs += 1;
        current.last_job = Some(unix_seconds());
        current.rolls_version = rolls_version;
        current.alive = Some(true);
        current.difficulty.replace(difficulty)
    }

    /// Returns whether the chain has moved on.
    pub fn follow_chain(&self, mut tip: ChainTip) -> bool {
        let mut current = self.current.lock();
        let same = current.chain.as_ref().filter(|known| {
            known.previous_block == tip.previous_block && (!tip.previous_block.is_empty() || known.height == tip.height)
        });
        tip.since = same.map_or(tip.since, |known| known.since);
        let is_new = same.is_none() && current.chain.is_some();
        current.chain = Some(tip);
        current.new_blocks += u64::from(is_new);
        is_new
    }

    pub fn count_failure(&self, error: String) {
        let mut current = self.current.lock();
        current.failures += 1;
        current.alive = Some(false);
        current.last_error = Some(error);
    }

    pub fn count_share(&self, record: &ShareRecord) {
        self.current.lock().shares.count(record);
    }

    pub fn snapshot(&self) -> PoolSnapshot {
        self.current.lock().clone()
    }
}
