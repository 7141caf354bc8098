//! The rows of a DAG or a table in a device's memory, split over as many buffers as the driver needs.

use crate::{
    mining::search::bench::operations_per_second,
    opencl::{Arg, Buffer, Caching, Context, Queue, Result, cl_file},
};
use std::{array, ops::RangeInclusive};

/// OpenCL lets one buffer take a quarter of the memory at least.
pub const MAX_BUFFERS: usize = 4;
const RANDOM_SAMPLES: usize = 128;

pub struct SplitBuffer {
    /// Each holds consecutive rows.
    pub buffers: Vec<Buffer<u32>>,
    pub rows: u32,
    row_words: usize,
}

/// Drivers allocate lazily, so this writes to the buffer to make a lack of memory show now.
pub fn allocate_now(context: &Context, queue: &Queue, words: usize) -> Result<Buffer<u32>> {
    let buffer = context.allocate(words)?;
    queue.zero(&buffer, 1)?;
    queue.finish().map(|()| buffer)
}

impl SplitBuffer {
    /// Takes the first of these numbers of buffers that the driver grants. NVIDIA's grants far more than the largest
    /// buffer that it reports, so only a refusal counts.
    pub fn allocate(
        context: &Context,
        queue: &Queue,
        rows: u32,
        row_words: usize,
        counts: RangeInclusive<usize>,
    ) -> Result<Self> {
        let attempt = |count: usize| -> Result<Vec<_>> {
            (0..count).map(|_| allocate_now(context, queue, rows.div_ceil(count as u32) as usize * row_words)).collect()
        };
        let buffers = counts.clone().skip(1).fold(attempt(*counts.start()), |got, more| got.or_else(|_| attempt(more)));
        Ok(Self { buffers: buffers?, rows, row_words })
    }

    pub fn rows_per_buffer(&self) -> u32 {
        self.rows.div_ceil(self.buffers.len() as u32)
    }

    /// The buffer that holds a row, and the row's index in it.
    pub fn locate(&self, row: u32) -> (&Buffer<u32>, u32) {
        (&self.buffers[(row / self.rows_per_buffer()) as usize], row % self.rows_per_buffer())
    }

    /// A kernel always takes [`MAX_BUFFERS`] buffers, and ignores those that hold no rows.
    pub fn args(&self) -> [Arg<'_>; MAX_BUFFERS] {
        array::from_fn(|number| self.buffers[number % self.buffers.len()].arg())
    }

    /// For a message: nothing, or " in 2 buffers".
    pub fn describe_split(&self) -> String {
        if self.buffers.len() > 1 { format!(" in {} buffers", self.buffers.len()) } else { String::new() }
    }

    /// Compares a sample with the CPU: the `leading` rows, random ones, and those where a wrong size or a 32-bit offset
    /// would show.
    pub fn find_wrong_row<const N: usize>(
        &self,
        queue: &Queue,
        leading: u32,
        expected: impl Fn(u32) -> [u32; N],
    ) -> Result<Option<u32>> {
        let starts = (0..self.rows).step_by(self.rows_per_buffer() as usize).skip(1);
        let at_4_gib = (1 << 30) / self.row_words as u32;
        let edges = starts.chain([at_4_gib, self.rows]).flat_map(|start| [start - 1, start]);
        let random = (0..RANDOM_SAMPLES).map(|_| fastrand::u32(..self.rows));
        for row in (0..leading).chain(edges).chain(random).filter(|&row| row < self.rows) {
            let (buffer, offset) = self.locate(row);
            let first_word = offset as usize * self.row_words;
            if queue.read_range(buffer, first_word..first_word + self.row_words)? != expected(row) {
                return Ok(Some(row));
            }
        }
        Ok(None)
    }

    /// Measures how many random rows the device reads in a second, and overwrites them. It reads only the first buffer,
    /// which is still far larger than any cache.
    pub fn rows_read_per_second(&self, context: &Context, queue: &Queue) -> Result<f64> {
        let (info, lanes, rows) = (&context.device, self.row_words / 4, self.rows_per_buffer());
        let program =
            context.build(cl_file!("common/random_reads.cl"), &format!("-DLANES={lanes}"), Caching::OnDisk)?;
        let (kernel, sink) = (program.kernel("random_reads")?, context.allocate::<u32>(1)?);
        queue.zero(&self.buffers[0], rows as usize * self.row_words)?;
        queue.finish()?;

        let (group, items) = (info.max_group_size.min(256), info.compute_units * 16_384);
        operations_per_second(items / lanes, |reads| {
            let (reads, rows) = ([reads], [rows]);
            let args = [Arg::words(&reads), Arg::words(&rows), self.buffers[0].arg(), sink.arg()];
            // SAFETY: the kernel reads only the buffer's rows, and writes one word at most.
            unsafe { queue.launch(&kernel, items, group, &args) }?.wait()
        })
    }
}
