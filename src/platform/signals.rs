//! The signals that the daemon obeys.
//!
//! They are blocked and waited for, not handled: drivers that contain LLVM install handlers of their
//! own, which kill the process or delete the files of a kernel that is being built.

use crate::util::background;
use futures_util::FutureExt;
use nix::sys::signal::{
    SigHandler, SigSet,
    Signal::{SIGHUP, SIGINT, SIGPIPE, SIGTERM, SIGTTOU, SIGXFSZ},
    signal,
};
use std::{
    io,
    sync::atomic::{AtomicBool, Ordering::Relaxed},
};
use tokio::sync::Notify;

static STOP: Notify = Notify::const_new();
static RELOAD: Notify = Notify::const_new();
static DEFERS_STOPS: AtomicBool = AtomicBool::new(false);
static UNDER_NOHUP: AtomicBool = AtomicBool::new(false);

pub enum Request {
    Stop,
    Reload,
}

/// Blocks the signals and starts the thread that waits for them. Call it before any other thread starts, since threads
/// inherit the signal mask. SIGHUP means stop unless the command `reloads`. A stop before [`defer_stops`] calls
/// `exit_early`.
pub fn start_thread(reloads: bool, exit_early: impl Fn() + Send + 'static) -> io::Result<()> {
    let signals = SigSet::from_iter([SIGTERM, SIGINT, SIGHUP]);
    signals.thread_block()?;
    // SAFETY: no handler is installed, and the signal is blocked.
    UNDER_NOHUP.store(matches!(unsafe { signal(SIGHUP, SigHandler::SigDfl) }?, SigHandler::SigIgn), Relaxed);
    // A write to a log must fail, and not end or stop the process, whatever handlers a driver installs.
    SigSet::from_iter([SIGXFSZ, SIGPIPE, SIGTTOU]).thread_block()?;
    let wait = move || {
        while let Ok(signal) = signals.wait() {
            match signal {
                SIGHUP if reloads => RELOAD.notify_one(),
                SIGHUP if UNDER_NOHUP.load(Relaxed) => {}
                _ if DEFERS_STOPS.load(Relaxed) => request_stop(),
                // There is no work to save yet, and the start may be stuck in a driver.
                _ => exit_early(),
            }
        }
    };
    background::thread("signals", wait).map(drop)
}

/// Passes the effect of `nohup` on to the next program in this process. Returns false if a stop has been asked
/// for. From now on, a stop signal ends the process at once.
pub fn prepare_for_exec() -> bool {
    DEFERS_STOPS.store(false, Relaxed);
    if UNDER_NOHUP.load(Relaxed) {
        // SAFETY: no handler is installed.
        let _ = unsafe { signal(SIGHUP, SigHandler::SigIgn) };
    }
    STOP.notified().now_or_never().is_none()
}

/// From now on, a stop signal waits for [`next`] or [`take_stop`] instead of ending the process at once.
pub fn defer_stops() {
    DEFERS_STOPS.store(true, Relaxed);
}

/// Acts as SIGTERM does after [`defer_stops`].
pub fn request_stop() {
    STOP.notify_one();
}

/// Consumes a pending request to stop, without waiting for one.
pub fn take_stop() -> bool {
    defer_stops();
    STOP.notified().now_or_never().is_some()
}

/// As [`take_stop`], but the request stays.
pub fn is_stop_pending() -> bool {
    take_stop().then(request_stop).is_some()
}

pub fn next() -> impl Future<Output = Request> {
    defer_stops();
    async {
        tokio::select! {
            () = STOP.notified() => Request::Stop,
            () = RELOAD.notified() => Request::Reload,
        }
    }
}
