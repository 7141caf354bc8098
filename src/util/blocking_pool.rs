//! Runs calls that may block, without holding up the async runtime.
//!
//! A call that is stuck in a disk or a driver cannot be cancelled, only abandoned. Each kind of call has its own small
//! pool, so that abandoned calls cost a bounded number of threads and stall no other kind.

use std::{io, sync::Arc, time::Duration};
use tokio::{sync::Semaphore, task::spawn_blocking, time::timeout};

pub struct BlockingPool(Arc<Semaphore>);

impl BlockingPool {
    /// With one thread, calls run in the order in which they were made.
    pub fn with_threads(permits: usize) -> Self {
        Self(Arc::new(Semaphore::new(permits)))
    }

    /// Fails if the call panics or is not done within `time_limit`, which includes the wait for a free thread.
    pub async fn run<T: Send + 'static>(
        &self,
        time_limit: Duration,
        call: impl FnOnce() -> T + Send + 'static,
    ) -> io::Result<T> {
        let running = async {
            let permit = self.0.clone().acquire_owned().await.map_err(io::Error::other)?;
            // The permit goes with the call, which outlives this future if it is stuck.
            let (output, _permit) = spawn_blocking(|| (call(), permit))
                .await
                .map_err(|_| io::Error::other("an internal error stopped it"))?;
            Ok(output)
        };
        let overdue = |_| io::Error::new(io::ErrorKind::TimedOut, format!("it did not finish within {time_limit:?}"));
        timeout(time_limit, running).await.map_err(overdue)?
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::sync::mpsc;

    #[tokio::test]
    async fn a_stuck_call_holds_its_permit_until_it_returns() {
        let (blocking, brief) = (BlockingPool::with_threads(1), Duration::from_millis(20));
        let (release, stuck) = mpsc::channel::<()>();
        let overdue = blocking.run(brief, move || stuck.recv()).await.unwrap_err();
        assert_eq!(overdue.to_string(), "it did not finish within 20ms");
        assert!(blocking.run(brief, || 7).await.is_err());
        drop(release);
        assert_eq!(blocking.run(Duration::from_secs(60), || 7).await.unwrap(), 7);
    }
}
