//! Starts threads, and waits for them.

use std::{
    io,
    thread::{Builder, JoinHandle},
    time::{Duration, Instant},
};

/// A driver's compiler runs on the caller's stack, and NVIDIA's needs more than the default 2 MiB for some kernels.
const COMPILER_STACK_BYTES: usize = 32 << 20;
const POLL_INTERVAL: Duration = Duration::from_millis(5);

pub fn thread<T: Send + 'static>(name: &str, work: impl FnOnce() -> T + Send + 'static) -> io::Result<JoinHandle<T>> {
    Builder::new().name(name.into()).spawn(work)
}

/// A thread that may build kernels.
pub fn compiler_thread<T: Send + 'static>(
    name: &str,
    work: impl FnOnce() -> T + Send + 'static,
) -> io::Result<JoinHandle<T>> {
    Builder::new().name(name.into()).stack_size(COMPILER_STACK_BYTES).spawn(work)
}

/// Polls until `is_done` holds or `time_limit` has passed, for threads that may hang and so cannot be joined. Returns
/// whether it holds.
pub async fn wait_until(time_limit: Duration, is_done: impl Fn() -> bool) -> bool {
    let began = Instant::now();
    while !is_done() {
        if began.elapsed() >= time_limit {
            return false;
        }
        tokio::time::sleep(POLL_INTERVAL).await;
    }
    true
}
