//! What the daemon tells systemd. Without systemd, all of it does nothing.

pub use sd_notify::NotifyState;

use crate::util::background_writer::BackgroundWriter;
use std::{
    sync::LazyLock,
    time::{Duration, Instant},
};

const QUEUED_NOTICES: usize = 64;
const RESTART_TIMEOUT: Duration = Duration::from_secs(300);

/// Notices have their own thread, because sending blocks while systemd does not read.
static NOTICES: LazyLock<Option<BackgroundWriter<String>>> = LazyLock::new(|| {
    let send = |notices: &[String], _| {
        for notice in notices {
            if let Err(error) = sd_notify::notify(&[NotifyState::Custom(notice)]) {
                tracing::debug!("cannot notify systemd: {error}");
            }
        }
    };
    BackgroundWriter::start("systemd", QUEUED_NOTICES, send)
        .inspect_err(|error| tracing::error!("cannot notify systemd: {error}"))
        .ok()
});

pub fn notify(state: NotifyState) {
    if let Some(notices) = &*NOTICES {
        notices.push(state.to_string());
    }
}

pub fn flush() {
    if let Some(notices) = &*NOTICES {
        notices.flush(Duration::from_millis(50));
    }
}

/// The watchdog is fed during a pool's outage too, because a restart cannot repair a pool.
pub struct Watchdog {
    limit: Option<Duration>,
    fed: Instant,
}

impl Watchdog {
    pub fn new() -> Self {
        Self { limit: sd_notify::watchdog_enabled(), fed: Instant::now() }
    }

    /// Gives a restart the time that a start has. Otherwise systemd might end it, and the gaps between restarts with it.
    pub fn extend(&self) {
        self.set_limit(self.limit.map(|limit| limit.max(RESTART_TIMEOUT)));
    }

    /// Undoes [`Self::extend`], in the run after the restart.
    pub fn restore(&self) {
        self.set_limit(self.limit);
    }

    fn set_limit(&self, limit: Option<Duration>) {
        limit
            .into_iter()
            .for_each(|limit| notify(NotifyState::Custom(&format!("WATCHDOG_USEC={}", limit.as_micros()))));
    }

    pub fn feed(&mut self) {
        if self.limit.is_some_and(|limit| self.fed.elapsed() >= limit / 4) {
            self.fed = Instant::now();
            notify(NotifyState::Watchdog);
        }
    }
}
