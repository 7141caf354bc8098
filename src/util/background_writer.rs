//! A bounded queue with its own writer thread, so that a stalled disk or reader stalls nothing else.

use super::background;
use std::{
    io, iter,
    path::{Path, PathBuf},
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::SeqCst},
        mpsc,
    },
    thread,
    time::{Duration, Instant},
};
use tracing::{error, warn};

pub struct BackgroundWriter<T> {
    queue: mpsc::SyncSender<T>,
    counts: Arc<Backlog>,
}

#[derive(Default)]
struct Backlog {
    unwritten: AtomicUsize,
    refused: AtomicUsize,
}

impl<T: Send + 'static> BackgroundWriter<T> {
    /// `write` gets a batch, and the number of items refused since the one before. The first batch is
    /// empty, so that a writer can say at once if it is unable to work.
    pub fn start(name: &str, capacity: usize, mut write: impl FnMut(&[T], usize) + Send + 'static) -> io::Result<Self> {
        let (queue, items) = mpsc::sync_channel(capacity);
        let counts = Arc::<Backlog>::default();
        let writer = Self { queue, counts: counts.clone() };
        background::thread(name, move || {
            write(&[], 0);
            while let Ok(first) = items.recv() {
                let batch: Vec<T> = iter::once(first).chain(items.try_iter()).take(capacity).collect();
                write(&batch, counts.refused.swap(0, SeqCst));
                counts.unwritten.fetch_sub(batch.len(), SeqCst);
            }
        })?;
        Ok(writer)
    }

    /// `append` opens the file anew for each batch, so rotation needs no signal. `title` names the file in the log.
    pub fn for_file(
        title: &'static str,
        path: PathBuf,
        capacity: usize,
        append: fn(&Path, &[T]) -> io::Result<()>,
    ) -> Option<Self> {
        let mut failing = false;
        let write = move |items: &[T], refused| {
            if refused > 0 {
                warn!("{refused} lines are missing from {}: the disk is too slow", path.display());
            }
            let result = append(&path, items);
            if let (Err(error), false) = (&result, failing) {
                error!("cannot write the {title} {}: {error}; mining goes on", path.display());
            }
            failing = result.is_err();
        };
        let failed = |error: &io::Error| error!("cannot start the {title}: {error}; mining goes on");
        Self::start(title, capacity, write).inspect_err(failed).ok()
    }

    pub fn push(&self, item: T) {
        self.counts.unwritten.fetch_add(1, SeqCst);
        if self.queue.try_send(item).is_err() {
            self.counts.unwritten.fetch_sub(1, SeqCst);
            self.counts.refused.fetch_add(1, SeqCst);
        }
    }

    pub fn is_idle(&self) -> bool {
        self.counts.unwritten.load(SeqCst) == 0
    }

    pub fn flush(&self, time_limit: Duration) {
        let start = Instant::now();
        while !self.is_idle() && start.elapsed() < time_limit {
            thread::sleep(Duration::from_millis(1));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stalled_writer_costs_items_that_are_counted_but_blocks_nobody() {
        let (written, report) = mpsc::sync_channel(0);
        let write = move |batch: &[u32], refused| written.send((batch.len(), refused)).unwrap();
        let writer = BackgroundWriter::start("test", 4, write).unwrap();
        (0..100).for_each(|item| writer.push(item));
        drop(writer);
        let (kept, refused) = report.iter().fold((0, 0), |sum, b| (sum.0 + b.0, sum.1 + b.1));
        assert!((1..=8).contains(&kept));
        assert_eq!(kept + refused, 100);
    }
}
