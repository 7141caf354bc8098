//! Measures a wait for a driver by polling, so that a suspended process is not mistaken for a hung driver.

use super::MAX_POLL_GAP;
use std::{
    mem,
    time::{Duration, Instant},
};

pub struct WaitClock {
    waited: Duration,
    last_poll: Instant,
}

impl WaitClock {
    pub fn start() -> Self {
        Self { waited: Duration::ZERO, last_poll: Instant::now() }
    }

    /// Returns the time waited so far.
    pub fn poll(&mut self) -> Duration {
        // A longer gap may be one in which the whole process was suspended.
        self.waited += mem::replace(&mut self.last_poll, Instant::now()).elapsed().min(MAX_POLL_GAP);
        self.waited
    }
}
