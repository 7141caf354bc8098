//! One pool's state and counters.

use super::{ShareRecord, Tally};
use crate::{mining::pow::Difficulty, plumbing::text};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use std::{fmt, sync::Arc};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum PoolState {
    /// It was never tried, because a better pool is working.
    #[default]
    Unchecked,
    /// It worked when it was last tried, and a better pool is working.
    Standby,
    Connecting,
    /// It has work, but another pool is being mined.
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
    /// Its place among the pools of its task, from 0.
    pub priority: usize,
    pub name: Option<String>,
    pub url: String,
    /// "stratum", "getwork" or "solo".
    pub protocol: String,
    pub user: String,
    pub algorithm: String,
    pub state: PoolState,
    pub difficulty: Option<Difficulty>,
    pub long_poll: bool,
    pub jobs: u64,
    pub failures: u64,
    pub last_error: Option<String>,
    /// Whether it gave work when it was last tried.
    pub alive: Option<bool>,
    pub shares: Tally,
}

pub struct PoolStats {
    /// What the log calls it.
    pub label: String,
    pub url: String,
    current: Mutex<PoolSnapshot>,
}

impl PoolStats {
    /// `facts` has what the config says about the pool.
    pub fn new(label: String, facts: PoolSnapshot) -> Arc<Self> {
        Arc::new(Self { label, url: facts.url.clone(), current: Mutex::new(facts) })
    }

    /// No connection is wanted, so what was last seen of it stands.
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

    /// Returns the difficulty before.
    pub fn count_job(&self, difficulty: Difficulty) -> Option<Difficulty> {
        let mut current = self.current.lock();
        current.jobs += 1;
        current.alive = Some(true);
        current.difficulty.replace(difficulty)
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
