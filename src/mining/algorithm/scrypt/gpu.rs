//! The plan for scrypt.

use crate::{
    mining::search::{
        IN_FLIGHT,
        gpu::{
            Plan, Tuning,
            source::{Source, cl_file},
        },
    },
    opencl::{Arg, Buffer, Context, DeviceInfo, Event, Kernel, Queue, Result},
};
use std::ops::RangeInclusive;

const BLOCK_BYTES: usize = 128;
/// Hashes for each compute unit, in each launch: more gain nothing, and fewer leave it waiting on memory.
const AMPLE_HASHES: usize = 512;
const NEEDED_HASHES: usize = 128;

pub struct Scrypt {
    search: Kernel,
    tables: Vec<Buffer<u32>>,
    group: usize,
    sizes: RangeInclusive<u32>,
}

fn table_bytes(lookup_gap: usize) -> usize {
    1024usize.div_ceil(lookup_gap) * BLOCK_BYTES
}

/// All launches together take at most half of the device's memory.
fn affordable_hashes(info: &DeviceInfo, lookup_gap: usize) -> usize {
    (info.memory / 2 / IN_FLIGHT as u64).min(info.max_allocation) as usize / table_bytes(lookup_gap)
}

/// A gap costs arithmetic, so it is as small as the device's memory allows.
pub fn default_gap(info: &DeviceInfo) -> usize {
    (1..8).find(|&gap| affordable_hashes(info, gap) >= NEEDED_HASHES * info.compute_units).unwrap_or(8)
}

/// `None` if the group cannot be divided into teams.
pub fn local_memory(tuning: Tuning) -> Option<usize> {
    match tuning.is_fast() {
        true => tuning.group.is_multiple_of(8).then_some(tuning.group * (BLOCK_BYTES + 16)),
        false => Some(16),
    }
}

pub fn source(common: Source, tuning: Tuning) -> Source {
    common.define("LOOKUP_GAP", tuning.lookup_gap).define("TEAMS", tuning.is_fast()).with(&[
        cl_file!("scrypt/pbkdf2.cl"),
        cl_file!("scrypt/table.cl"),
        cl_file!("scrypt/search.cl"),
    ])
}

impl Scrypt {
    pub fn new(context: &Context, common: Source, tuning: Tuning) -> Result<Self> {
        let info = &context.device;
        let hashes = affordable_hashes(info, tuning.lookup_gap).min(AMPLE_HASHES * info.compute_units);
        let sizes = crate::mining::search::gpu::launch_sizes(info, tuning.group, hashes);
        let words = *sizes.end() as usize * table_bytes(tuning.lookup_gap) / 4;
        Ok(Self {
            search: source(common, tuning).build(context)?.kernel("scrypt_search")?,
            tables: (0..IN_FLIGHT).map(|_| context.allocate(words)).collect::<Result<_>>()?,
            group: tuning.group,
            sizes,
        })
    }
}

impl Plan for Scrypt {
    fn launch_sizes(&self) -> RangeInclusive<u32> {
        self.sizes.clone()
    }

    unsafe fn launch(&self, queue: &Queue, slot: usize, count: u32, [scan, finds]: [Arg; 2]) -> Result<Event> {
        // SAFETY: the buffer has a table for each work-item of the largest launch, which is in whole groups.
        unsafe { queue.launch(&self.search, count as usize, self.group, &[scan, finds, self.tables[slot].arg()]) }
    }
}
