//! What a daemon that restarts itself passes on to its next run.

use super::{Limits, restart_gaps::RestartGaps};
use crate::{monitor::control::ControlCommand, platform::process, status::history::History, util::unix_seconds};
use anyhow::Result;
use serde::{Deserialize, Serialize};
use std::time::Duration;
use tracing::warn;

/// A longer time means that the clock was set meanwhile.
const MAX_DOWNTIME_SECONDS: f64 = 300.0;

#[derive(Default, Serialize, Deserialize)]
pub struct Handover {
    /// In Unix seconds.
    pub made_at: f64,
    pub history: History,
    /// What is left of the run's limits.
    pub limits: Limits,
    /// The pauses and switches that are in force.
    pub commands: Vec<ControlCommand>,
    pub gaps: RestartGaps,
    /// The number of cards that the daemon has restarted to reach. It restarts only for more, so it cannot loop.
    pub restarted_for: usize,
}

impl Handover {
    /// `None` unless this run is a restart.
    pub fn take() -> Option<Self> {
        let failed = |error: &_| warn!("pauses, switches and limits from before the restart are lost: {error}");
        serde_json::from_slice(&process::take_note()?).inspect_err(failed).ok()
    }

    /// Counts the restart, and the time that it has taken until now.
    pub fn after_downtime(mut self) -> Self {
        let downtime = Duration::from_secs_f64((unix_seconds() - self.made_at).clamp(0.0, MAX_DOWNTIME_SECONDS));
        self.history.advance(downtime, 0.0);
        self.history.restarts += 1;
        self.limits.running = self.limits.running.map(|left| left.saturating_sub(downtime));
        self
    }

    /// It returns only after an error or a request to stop.
    pub fn restart(&self) -> Result<()> {
        Ok(process::restart(&serde_json::to_vec(self)?)?)
    }
}
