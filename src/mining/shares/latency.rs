//! Percentiles of recent delays.

use serde::{Deserialize, Serialize};
use std::{collections::VecDeque, time::Duration};

const KEPT: usize = 1000;

#[derive(Default)]
pub struct Latencies(VecDeque<Duration>);

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct LatencySummary {
    pub samples: usize,
    pub median_ms: f64,
    pub p99_ms: f64,
}

impl Latencies {
    pub fn add(&mut self, delay: Duration) {
        self.0.truncate(KEPT - 1);
        self.0.push_front(delay);
    }

    pub fn summary(&self) -> Option<LatencySummary> {
        let mut sorted = Vec::from(self.0.clone());
        sorted.sort_unstable();
        let percentile = |p: usize| Some(sorted.get(sorted.len() * p / 100)?.as_secs_f64() * 1e3);
        Some(LatencySummary { samples: sorted.len(), median_ms: percentile(50)?, p99_ms: percentile(99)? })
    }
}
