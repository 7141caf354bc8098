//! An epoch's DAG in a device's memory: whether it fits, and in how many buffers.

use super::{
    epoch,
    light_cache::{DAG_CACHE_ENTRIES, Entry, Item},
};
use crate::{
    mining::{pow::DatasetKey, search::NoRoom},
    opencl::{self, Arg, Buffer, Context, DeviceInfo, Queue},
};
use std::array;

/// OpenCL lets one buffer take a quarter of the memory at least.
pub const MAX_BUFFERS: usize = 4;
pub const ENTRY_WORDS: usize = size_of::<Entry>() / 4;
/// Any device but a GPU would take hours to build a real DAG, so past this length it computes entries on demand.
const MAX_ENTRIES_WITHOUT_GPU: u32 = 4096;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Layout {
    /// Each buffer holds consecutive entries.
    Stored { buffers: usize },
    /// The first buffer holds the DAG cache, and the second holds the light cache.
    OnDemand,
}

pub struct Dag {
    /// Only the epoch and the length matter, not the period.
    pub dataset: DatasetKey,
    pub layout: Layout,
    pub buffers: Vec<Buffer<u32>>,
    /// The driver may have forced more.
    pub min_buffers: usize,
}

impl Layout {
    /// What [`Dag::allocate`] will probably give. `known` is the number of buffers that it has given before.
    pub fn expected(info: &DeviceInfo, dataset: DatasetKey, min_buffers: usize, known: Option<usize>) -> Self {
        let by_size = if info.takes_ptx { 1 } else { dataset.dag_bytes().div_ceil(info.max_allocation.max(1)) };
        let buffers = known.unwrap_or(by_size as usize).clamp(min_buffers, MAX_BUFFERS);
        if is_stored(info, dataset) { Self::Stored { buffers } } else { Self::OnDemand }
    }

    pub fn entries_per_buffer(self, dataset: DatasetKey) -> u32 {
        match self {
            Self::Stored { buffers } => dataset.rows.div_ceil(buffers as u32),
            Self::OnDemand => DAG_CACHE_ENTRIES,
        }
    }
}

fn is_stored(info: &DeviceInfo, dataset: DatasetKey) -> bool {
    info.is_gpu || dataset.rows <= MAX_ENTRIES_WITHOUT_GPU
}

fn cache_words(dataset: DatasetKey) -> usize {
    epoch::cache_items(dataset.epoch) as usize * size_of::<Item>() / 4
}

fn no_room(info: &DeviceInfo, dataset: DatasetKey, refusal: Option<opencl::Error>) -> NoRoom {
    let needed = 4 * cache_words(dataset) as u64 + if is_stored(info, dataset) { dataset.dag_bytes() } else { 0 };
    NoRoom { dataset, needed, memory: info.memory, refusal: refusal.map(|error| error.to_string()) }
}

/// Refuses a DAG that would not fit even if the device held nothing else.
pub fn check_room(info: &DeviceInfo, dataset: DatasetKey) -> Result<(), NoRoom> {
    let no_room = no_room(info, dataset, None);
    if no_room.needed > info.usable_memory() { Err(no_room) } else { Ok(()) }
}

/// Drivers allocate lazily, so this writes to the buffer to make a lack of memory show now.
fn allocate_now(context: &Context, queue: &Queue, words: usize) -> opencl::Result<Buffer<u32>> {
    let buffer = context.allocate(words)?;
    queue.zero(&buffer, 1)?;
    queue.finish().map(|()| buffer)
}

impl Dag {
    /// Returns an empty DAG, and a buffer for the light cache from which to build it.
    pub fn allocate(
        context: &Context,
        queue: &Queue,
        dataset: DatasetKey,
        min_buffers: usize,
    ) -> Result<(Self, Buffer<u32>), NoRoom> {
        let info = &context.device;
        let attempt = |layout: Layout| {
            let count = if let Layout::Stored { buffers } = layout { buffers } else { 1 };
            let buffers = (0..count)
                .map(|_| allocate_now(context, queue, layout.entries_per_buffer(dataset) as usize * ENTRY_WORDS));
            let dag = Self { dataset, layout, buffers: buffers.collect::<opencl::Result<_>>()?, min_buffers };
            opencl::Result::Ok((dag, allocate_now(context, queue, cache_words(dataset))?))
        };
        let mut allocated = attempt(match is_stored(info, dataset) {
            true => Layout::Stored { buffers: min_buffers },
            false => Layout::OnDemand,
        });
        // NVIDIA's driver grants far more than the largest buffer that it reports, so only a refusal counts.
        for buffers in (min_buffers + 1..=MAX_BUFFERS).filter(|_| is_stored(info, dataset)) {
            allocated = allocated.or_else(|_| attempt(Layout::Stored { buffers }));
        }
        allocated.map_err(|refusal| no_room(info, dataset, Some(refusal)))
    }

    /// The `Dag` of `cl/progpow/dag.cl`. The kernel ignores buffers that it was not built for.
    pub fn args(&self) -> [Arg<'_>; MAX_BUFFERS] {
        array::from_fn(|number| self.buffers[number % self.buffers.len()].arg())
    }
}
