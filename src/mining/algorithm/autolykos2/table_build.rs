//! Fills one height's table, at full speed or beside a search, and then compares a sample with the CPU.

use super::{reference::row_words, table::Table};
use crate::{
    mining::{
        pow::DatasetKey,
        search::gpu::{Slice, SlicedBuild, SplitBuffer},
    },
    opencl::{self, Arg, Event, Kernel, Queue},
};
use anyhow::{Result, bail};
use std::time::Duration;

/// What a slice beside a search would take alone.
const BACKGROUND_SLICE: Duration = Duration::from_millis(25);

pub struct BuildKernel {
    pub kernel: Kernel,
    pub group: usize,
    pub compute_units: usize,
}

pub struct TableBuild {
    // First, because dropping a queue waits for the kernels that use the buffers.
    slices: SlicedBuild,
    store: SplitBuffer,
    pub dataset: DatasetKey,
    /// The size of its slices beside a search, which only a build at full speed can measure.
    background_rows: Option<u32>,
}

impl BuildKernel {
    fn one_group_per_unit(&self) -> usize {
        self.compute_units * self.group
    }

    fn launch(&self, queue: &Queue, dataset: DatasetKey, slice: Slice, max_items: usize) -> opencl::Result<Event> {
        let words = [dataset.first_height(), slice.first_row, slice.first_in_buffer, slice.rows];
        let items = max_items.min(slice.rows as usize);
        // SAFETY: the kernel writes only the slice's rows, which end within their buffer.
        unsafe { queue.launch(&self.kernel, items, self.group, &[Arg::words(&words), slice.buffer.arg()]) }
    }
}

impl TableBuild {
    pub fn new(kernel: &BuildKernel, queue: Queue, store: SplitBuffer, dataset: DatasetKey) -> Self {
        let slices = SlicedBuild::new(queue, kernel.one_group_per_unit() as u32);
        Self { slices, store, dataset, background_rows: None }
    }

    /// Waits for one slice. Returns whether the table is complete.
    pub fn advance(&mut self, kernel: &BuildKernel) -> opencl::Result<bool> {
        self.slices.advance(&self.store, |queue, slice| kernel.launch(queue, self.dataset, slice, usize::MAX))
    }

    /// Never waits. A thin build can use the time for which the search waits for memory.
    pub fn advance_beside(&mut self, kernel: &BuildKernel, searched: &Table) -> opencl::Result<()> {
        let (rows, items) = (*self.background_rows.insert(searched.background_rows), kernel.one_group_per_unit());
        self.slices.poll(&self.store, rows, |queue, slice| kernel.launch(queue, self.dataset, slice, items))
    }

    pub fn finish(self) -> Result<Table> {
        let Self { dataset, ref slices, .. } = self;
        if let Some(row) = self.store.find_wrong_row(&slices.queue, 1, |row| row_words(row, dataset.first_height()))? {
            bail!("row {row} of its {} differs from the CPU's", dataset.name());
        }
        let background_rows = self.background_rows.unwrap_or(slices.sizer.size_for(BACKGROUND_SLICE));
        Ok(Table { dataset, store: self.store, background_rows })
    }

    /// Waits for the slices in flight.
    pub fn abandon(self) -> SplitBuffer {
        drop(self.slices);
        self.store
    }
}
