//! A table in a device's memory: how many of its rows fit there.

use super::reference::Row;
use crate::{
    mining::{
        pow::DatasetKey,
        search::{NoRoom, gpu::SplitBuffer},
    },
    opencl::{self, Context, DeviceInfo, Queue},
    platform::storage,
    rig::Device,
};
use anyhow::Result;

const ROW_BYTES: u64 = size_of::<Row>() as u64;
/// Each missing percent adds 21 compressions to the 3 of a hash. Past this share, a card keeps under a tenth of its rate
/// by calculation, and does better at another pool.
const MAX_MISSING_PERCENT: u32 = 8;
/// For the buffers of launches, and for the small ones of other algorithms.
const RESERVED_BYTES: u64 = 8 << 20;
/// Any device but a GPU would take hours to build a real table, so it computes nearly every row when it needs it.
const MAX_ROWS_WITHOUT_GPU: u32 = 4096;
/// The self-test's table is split like this, and lacks rows, so that it covers all of the kernel.
const TRIAL_BUFFERS: usize = 4;

/// A complete table, of which a sample has been compared with the CPU.
pub struct Table {
    pub dataset: DatasetKey,
    /// The first rows. The search computes any others.
    pub store: SplitBuffer,
    /// How many rows of another table to build beside each launch.
    pub background_rows: u32,
}

fn is_trial(dataset: DatasetKey) -> bool {
    dataset == DatasetKey::trial(dataset.algorithm)
}

/// Whether the table is a chain's, on a GPU.
pub fn is_real(info: &DeviceInfo, dataset: DatasetKey) -> bool {
    info.is_gpu && !is_trial(dataset)
}

fn without_percent(rows: u32, percent: u32) -> u32 {
    rows - (u64::from(rows) * u64::from(percent) / 100) as u32
}

fn no_room(info: &DeviceInfo, dataset: DatasetKey, refusal: Option<opencl::Error>) -> NoRoom {
    NoRoom {
        dataset,
        needed: dataset.dag_bytes(),
        memory: info.memory,
        refusal: refusal.map(|error| error.to_string()),
    }
}

/// The rows that the device would store if it held nothing else. Fails if they are too few for a useful rate.
pub fn rows_to_store(info: &DeviceInfo, dataset: DatasetKey) -> Result<u32, NoRoom> {
    let (fewest, room) = (
        without_percent(dataset.rows, MAX_MISSING_PERCENT),
        info.usable_memory().saturating_sub(RESERVED_BYTES) / ROW_BYTES,
    );
    match room.min(dataset.rows.into()) as u32 {
        _ if is_trial(dataset) => Ok(fewest),
        _ if !info.is_gpu => Ok(dataset.rows.min(MAX_ROWS_WITHOUT_GPU)),
        rows if rows >= fewest => Ok(rows),
        _ => Err(no_room(info, dataset, None)),
    }
}

pub fn allocate_rows(context: &Context, queue: &Queue, dataset: DatasetKey, rows: u32) -> opencl::Result<SplitBuffer> {
    let min_buffers = if is_trial(dataset) { TRIAL_BUFFERS } else { 1 };
    SplitBuffer::allocate(context, queue, rows, size_of::<Row>() / 4, min_buffers)
}

/// Takes fewer rows if another program holds some memory. It does not for reaperd's own buffers, which can be freed.
pub fn allocate(context: &Context, queue: &Queue, dataset: DatasetKey) -> Result<SplitBuffer, NoRoom> {
    let (info, wanted) = (&context.device, rows_to_store(&context.device, dataset)?);
    let is_in_our_hands = u64::from(wanted) * ROW_BYTES > info.unreserved_memory();
    let fewer = (1..=MAX_MISSING_PERCENT).map(|percent| without_percent(dataset.rows, percent));
    let attempt = |rows| allocate_rows(context, queue, dataset, rows);
    let allocated = fewer
        .filter(|&rows| rows < wanted && !is_in_our_hands)
        .fold(attempt(wanted), |got, rows| got.or_else(|_| attempt(rows)));
    allocated.map_err(|refusal| no_room(info, dataset, Some(refusal)))
}

impl Table {
    /// The `TableShape` of `cl/autolykos2/table.cl`.
    pub fn shape_words(&self) -> [u32; 6] {
        let (height, rows) = (self.dataset.first_height(), self.dataset.rows);
        let reciprocal = u64::MAX / u64::from(rows);
        [height, rows, reciprocal as u32, (reciprocal >> 32) as u32, self.store.rows, self.store.rows_per_buffer()]
    }
}

/// What bounds the hash on a GPU that holds the whole table.
pub fn rows_read_per_second(device: &Device, dataset: DatasetKey) -> Result<Option<f64>> {
    let Some(info) = device.opencl().filter(|info| info.is_gpu) else { return Ok(None) };
    let context = Context::new(info, storage::cache_folder())?;
    let queue = context.queue()?;
    Ok(Some(allocate(&context, &queue, dataset)?.rows_read_per_second(&context, &queue)?))
}
