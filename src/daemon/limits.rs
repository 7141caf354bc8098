//! The limits that end a run: time, shares and blocks.

use crate::{
    mining::shares::{Quota, Tally},
    monitor::snapshot::Observer,
    status::Progress,
};
use serde::{Deserialize, Serialize};
use std::time::{Duration, Instant};

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Limits {
    /// Counted from the start, so that a dead pool cannot keep a run going.
    pub running: Option<Duration>,
    /// Counted from the first hash.
    pub mining: Option<Duration>,
    pub quota: Quota,
}

impl Limits {
    /// What is left for a run that follows this one.
    pub fn remaining(&self, observer: &Observer) -> Self {
        let Tally { accepted, blocks, .. } = observer.snapshot().shares;
        let quota = Quota {
            shares: self.quota.shares.map(|limit| limit.saturating_sub(accepted)),
            blocks: self.quota.blocks.map(|limit| limit.saturating_sub(blocks)),
        };
        Self { running: self.running.map(|limit| limit.saturating_sub(observer.rig.started.elapsed())), quota, ..*self }
    }

    /// Shows the progress towards the nearest limit, and returns whether one is reached.
    pub fn are_reached(&self, observer: &Observer) -> bool {
        let running = observer.rig.started.elapsed().as_secs_f64();
        let tasks = observer.rig.tasks.lock();
        let mining = || tasks.iter().map(|task| task.meter.lock().read(Instant::now()).seconds).fold(0.0, f64::max);
        let parts = [
            self.running.map(|limit| running / limit.as_secs_f64()),
            self.mining.map(|limit| mining() / limit.as_secs_f64()),
            observer.ledger.part_of_quota(),
        ];
        let Some(done) = parts.into_iter().flatten().reduce(f64::max).map(|done| done.min(1.0)) else { return false };
        let seconds_left = (done > 0.0).then(|| running * (1.0 - done) / done);
        // A task with assignments reports the progress of its assignment instead.
        let endless = tasks.iter().filter(|task| task.assignments.lock().is_none());
        endless.for_each(|task| *task.progress.lock() = Some(Progress { done, seconds_left }));
        done == 1.0
    }
}
