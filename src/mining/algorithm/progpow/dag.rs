//! An epoch's DAG in a device's memory: whether it fits, and in how many buffers.

use super::{
    epoch,
    light_cache::{DAG_CACHE_ENTRIES, Entry, Item},
};
use crate::{
    mining::{
        pow::DatasetKey,
        search::{
            NoRoom,
            gpu::{MAX_BUFFERS, SplitBuffer, allocate_now},
        },
    },
    opencl::{self, Arg, Buffer, Context, DeviceInfo, Queue},
};

const ENTRY_WORDS: usize = size_of::<Entry>() / 4;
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
    pub entries: SplitBuffer,
    /// Only a DAG that is computed on demand keeps it.
    pub light_cache: Option<Buffer<u32>>,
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

impl Dag {
    /// Returns an empty DAG, and a buffer for the light cache from which to build it.
    pub fn allocate(
        context: &Context,
        queue: &Queue,
        dataset: DatasetKey,
        min_buffers: usize,
    ) -> Result<(Self, Buffer<u32>), NoRoom> {
        let info = &context.device;
        let (rows, buffers) =
            if is_stored(info, dataset) { (dataset.rows, min_buffers) } else { (DAG_CACHE_ENTRIES, 1) };
        let refused = |refusal| no_room(info, dataset, Some(refusal));
        let entries =
            SplitBuffer::allocate(context, queue, rows, ENTRY_WORDS, buffers..=MAX_BUFFERS).map_err(refused)?;
        let light_cache = allocate_now(context, queue, cache_words(dataset)).map_err(refused)?;
        let layout =
            if is_stored(info, dataset) { Layout::Stored { buffers: entries.buffers.len() } } else { Layout::OnDemand };
        Ok((Self { dataset, layout, entries, light_cache: None, min_buffers }, light_cache))
    }

    /// The `Dag` of `cl/progpow/dag.cl`.
    pub fn args(&self) -> [Arg<'_>; MAX_BUFFERS] {
        let mut args = self.entries.args();
        args[1] = self.light_cache.as_ref().map_or(args[1], Buffer::arg);
        args
    }
}
