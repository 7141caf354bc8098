//! Fills a [`SplitBuffer`] in short launches, so that hangs and heat are noticed in between.

use super::SplitBuffer;
use crate::{
    compute::LaunchSizer,
    opencl::{Buffer, Event, Queue, Result},
};
use std::{
    collections::VecDeque,
    time::{Duration, Instant},
};

const SLICE_TIME: Duration = Duration::from_millis(50);
const QUEUED_SLICES: usize = 2;
const MAX_SLICE_ROWS: u32 = 1 << 24;

/// Consecutive rows, which end within their buffer.
pub struct Slice<'a> {
    pub first_row: u32,
    pub buffer: &'a Buffer<u32>,
    pub first_in_buffer: u32,
    pub rows: u32,
}

pub struct SlicedBuild {
    /// Dropping it waits for the slices, so it must go before their buffers do.
    pub queue: Queue,
    pub sizer: LaunchSizer,
    rows_queued: u32,
    /// The slices in flight: each one's event, its number of rows, and when it was queued.
    slices: VecDeque<(Event, u32, Instant)>,
}

impl SlicedBuild {
    /// `min_rows` keep the device busy.
    pub fn new(queue: Queue, min_rows: u32) -> Self {
        Self { queue, sizer: LaunchSizer::new(min_rows..=MAX_SLICE_ROWS), rows_queued: 0, slices: VecDeque::new() }
    }

    pub fn rows_done(&self) -> u32 {
        self.rows_queued - self.slices.iter().map(|(_, rows, _)| rows).sum::<u32>()
    }

    /// Waits for one slice, with the next queued behind it. Returns whether every row is done.
    pub fn advance(&mut self, store: &SplitBuffer, launch: impl Fn(&Queue, Slice) -> Result<Event>) -> Result<bool> {
        while self.slices.len() < QUEUED_SLICES && self.rows_queued < store.rows {
            self.queue_slice(store, self.sizer.size_for(SLICE_TIME), &launch)?;
        }
        if let Some((event, rows, queued)) = self.slices.pop_front() {
            event.wait()?;
            self.sizer.finished(rows, queued, Instant::now());
        }
        Ok(self.rows_done() == store.rows)
    }

    /// Queues a slice of this size if the last has ended. It never waits.
    pub fn poll(
        &mut self,
        store: &SplitBuffer,
        rows: u32,
        launch: impl Fn(&Queue, Slice) -> Result<Event>,
    ) -> Result<()> {
        if self.slices.back().map_or(Ok(true), |(event, ..)| event.is_complete())? {
            self.slices.clear();
            if self.rows_queued < store.rows {
                self.queue_slice(store, rows, launch)?;
            }
        }
        Ok(())
    }

    fn queue_slice(
        &mut self,
        store: &SplitBuffer,
        max_rows: u32,
        launch: impl Fn(&Queue, Slice) -> Result<Event>,
    ) -> Result<()> {
        let first_row = self.rows_queued;
        let (buffer, first_in_buffer) = store.locate(first_row);
        let rows = max_rows.min(store.rows - first_row).min(store.rows_per_buffer() - first_in_buffer);
        let event = launch(&self.queue, Slice { first_row, buffer, first_in_buffer, rows })?;
        self.slices.push_back((event, rows, Instant::now()));
        self.rows_queued += rows;
        Ok(())
    }
}
