//! A bounded queue with its own writer thread, so that a stalled disk or reader stalls nothing else.

use super::background;
use std::{
    io, iter,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::SeqCst},
        mpsc,
    },
    thread,
    time::{Duration, Instant},
};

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

    pub fn push(&self, item: T) {
        self.counts.unwritten.fetch_add(1, SeqCst);
        if self.queue.try_send(item).is_err() {
            self.counts.unwritten.fetch_sub(1, SeqCst);
            self.counts.refused.fetch_add(1, SeqCst);
        }
    }

    pub fn flush(&self, time_limit: Duration) {
        let start = Instant::now();
        while self.counts.unwritten.load(SeqCst) > 0 && start.elapsed() < time_limit {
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
