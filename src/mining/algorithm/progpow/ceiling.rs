//! Measures what bounds ProgPoW on a GPU: the rate at which it reads random entries of a DAG of this size.

use super::{
    dag::{Dag, ENTRY_WORDS},
    reference::{LANES, ROUNDS},
};
use crate::{
    mining::{
        pow::DatasetKey,
        search::{ReadBound, bench::reads_per_second},
    },
    opencl::{Arg, Caching, Context, DeviceInfo, cl_file},
    platform::storage,
};
use anyhow::Result;

pub const READ_BOUND: ReadBound = ReadBound {
    reads_per_hash: ROUNDS as f64,
    reads_per_second: |device, dataset| {
        device.opencl().filter(|info| info.is_gpu).map(|info| entries_per_second(info, dataset)).transpose()
    },
};

/// If the DAG is split, only its first buffer is read, which is still far larger than any cache.
fn entries_per_second(info: &DeviceInfo, dataset: DatasetKey) -> Result<f64> {
    let context = Context::new(info, storage::cache_folder())?;
    let kernel = context.build(cl_file!("progpow/ceiling.cl"), "", Caching::OnDisk)?.kernel("progpow_ceiling")?;
    let (sink, queue) = (context.allocate::<u32>(1)?, context.queue()?);
    let (dag, _) = Dag::allocate(&context, &queue, dataset, 1)?;
    let (entries, buffer) = (dag.layout.entries_per_buffer(dataset), &dag.buffers[0]);
    queue.zero(buffer, entries as usize * ENTRY_WORDS)?;
    queue.finish()?;

    let (group, items) = (info.max_group_size.min(256), info.compute_units * 16_384);
    Ok(reads_per_second(items / LANES, |reads| {
        let (reads, entries) = ([reads], [entries]);
        let args = [Arg::words(&reads), Arg::words(&entries), buffer.arg(), sink.arg()];
        // SAFETY: the kernel reads only the first `entries` entries, and writes one word at most.
        unsafe { queue.launch(&kernel, items, group, &args) }?.wait()
    })?)
}
