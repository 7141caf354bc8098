//! A table in a device's memory: how many of its rows fit there.

use super::reference::Row;
use crate::{
    mining::{
        pow::DatasetKey,
        search::{
            NoRoom,
            gpu::{MAX_BUFFERS, SplitBuffer},
        },
    },
    opencl::{self, Context, DeviceInfo, Queue},
    platform::storage,
    rig::Device,
};
use anyhow::Result;

const ROW_BYTES: u64 = size_of::<Row>() as u64;
const ROW_WORDS: usize = size_of::<Row>() / 4;
/// The thousandths of the rows that a card may lack, in the steps that it tries. Each adds two compressions to the
/// three of a hash. Past the last, a card keeps under a tenth of its rate by calculation, and does better elsewhere.
const MISSING_STEPS: [u64; 13] = [1, 2, 4, 7, 10, 15, 20, 30, 40, 50, 60, 70, 80];
/// For the buffers of launches, and for the small ones of other algorithms.
const RESERVED_BYTES: u64 = 8 << 20;
/// Any device but a GPU would take hours to build a real table, so it computes nearly every row when it needs it.
const MAX_ROWS_WITHOUT_GPU: u32 = 4096;

/// A complete table, of which a sample has been compared with the CPU.
pub struct Table {
    pub dataset: DatasetKey,
    /// The first rows. The search computes any others.
    pub store: SplitBuffer,
    /// How many rows of another table to build beside each launch.
    pub background_rows: u32,
}

/// Whether the table is a chain's, on a GPU.
pub fn is_real(info: &DeviceInfo, dataset: DatasetKey) -> bool {
    info.is_gpu && !dataset.is_trial()
}

/// Ever fewer of the table's rows.
fn fewer_rows(dataset: DatasetKey) -> [u32; MISSING_STEPS.len()] {
    MISSING_STEPS.map(|missing| dataset.rows - (u64::from(dataset.rows) * missing / 1000) as u32)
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
    let ([.., fewest], room) = (fewer_rows(dataset), info.usable_memory().saturating_sub(RESERVED_BYTES) / ROW_BYTES);
    match room.min(dataset.rows.into()) as u32 {
        // With missing rows, and with every buffer in use, the self-test covers all of the kernel.
        _ if dataset.is_trial() => Ok(fewest),
        _ if !info.is_gpu => Ok(dataset.rows.min(MAX_ROWS_WITHOUT_GPU)),
        rows if rows >= fewest => Ok(rows),
        _ => Err(no_room(info, dataset, None)),
    }
}

/// Takes fewer rows if another program holds some memory, but not while reaperd holds some that it can release.
pub fn allocate(context: &Context, queue: &Queue, dataset: DatasetKey) -> Result<SplitBuffer, NoRoom> {
    let (info, wanted) = (&context.device, rows_to_store(&context.device, dataset)?);
    let (min_buffers, is_alone) =
        (if dataset.is_trial() { MAX_BUFFERS } else { 1 }, info.reserved_memory() <= RESERVED_BYTES);
    let attempt = |rows| SplitBuffer::allocate(context, queue, rows, ROW_WORDS, min_buffers..=MAX_BUFFERS);
    let fewer = fewer_rows(dataset).into_iter().filter(|&rows| rows < wanted && is_alone);
    let allocated = fewer.fold(attempt(wanted), |got, rows| got.or_else(|_| attempt(rows)));
    allocated.map_err(|refusal| no_room(info, dataset, Some(refusal)))
}

/// Memory for a table beside this one. It is asked for at every block, so it makes one attempt at most.
pub fn allocate_second(context: &Context, queue: &Queue, first: &Table, rows: u32) -> Option<SplitBuffer> {
    let (info, buffers) = (&context.device, first.store.buffers.len());
    // An integrated GPU would take it from the host's memory.
    let fits = !info.is_integrated
        && info.reserved_memory() + u64::from(rows) * ROW_BYTES + RESERVED_BYTES <= info.usable_memory();
    fits.then(|| SplitBuffer::allocate(context, queue, rows, ROW_WORDS, buffers..=buffers).ok())?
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
