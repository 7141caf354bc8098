//! What the daemon tells systemd. Without systemd, all of it does nothing.

use sd_notify::NotifyState;
use std::time::{Duration, Instant};

fn notify(states: &[NotifyState]) {
    if let Err(error) = sd_notify::notify(states) {
        tracing::debug!("cannot notify systemd: {error}");
    }
}

pub fn ready() {
    notify(&[NotifyState::Ready]);
}

pub fn reloading() {
    notify(&[NotifyState::Reloading]);
}

pub fn stopping() {
    notify(&[NotifyState::Stopping]);
}

pub fn status(text: &str) {
    notify(&[NotifyState::Status(text)]);
}

/// It is fed during a pool's outage too, because a restart cannot repair a pool.
pub struct Watchdog {
    limit: Option<Duration>,
    fed: Instant,
}

impl Watchdog {
    pub fn new() -> Self {
        Self { limit: sd_notify::watchdog_enabled(), fed: Instant::now() }
    }

    pub fn feed(&mut self) {
        if self.limit.is_some_and(|limit| self.fed.elapsed() >= limit / 4) {
            self.fed = Instant::now();
            notify(&[NotifyState::Watchdog]);
        }
    }
}
