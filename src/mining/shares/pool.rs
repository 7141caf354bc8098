//! One pool's state and counters.

use super::{ShareRecord, Tally};
use crate::{
    mining::pow::{Algorithm, Difficulty},
    plumbing::text,
};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use std::{fmt, sync::Arc};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum PoolState {
    /// Not connected, because a better pool is working.
    Standby,
    Connecting,
    /// It has work, but another pool is being mined.
    Ready,
    Active,
    Down,
}

impl fmt::Display for PoolState {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(&text::name_of(self))
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PoolSnapshot {
    pub task: String,
    /// Its place among the pools of its task, from 0.
    pub priority: usize,
    pub url: String,
    pub user: String,
    pub algorithm: String,
    pub state: PoolState,
    pub difficulty: Option<Difficulty>,
    pub long_poll: bool,
    pub jobs: u64,
    pub failures: u64,
    pub last_error: Option<String>,
    pub shares: Tally,
}

pub struct PoolStats {
    pub url: String,
    current: Mutex<PoolSnapshot>,
}

impl PoolStats {
    pub fn new(url: String, user: String, algorithm: Algorithm) -> Arc<Self> {
        let current = PoolSnapshot {
            task: String::new(),
            priority: 0,
            url: url.clone(),
            user,
            algorithm: algorithm.to_string(),
            state: PoolState::Standby,
            difficulty: None,
            long_poll: false,
            jobs: 0,
            failures: 0,
            last_error: None,
            shares: Tally::default(),
        };
        Arc::new(Self { url, current: Mutex::new(current) })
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
        current.difficulty.replace(difficulty)
    }

    pub fn count_failure(&self, error: String) {
        let mut current = self.current.lock();
        current.failures += 1;
        current.last_error = Some(error);
    }

    pub fn count_share(&self, record: &ShareRecord) {
        self.current.lock().shares.count(record);
    }

    pub fn snapshot(&self) -> PoolSnapshot {
        self.current.lock().clone()
    }
}
