//! The plan for SHA-256d.

use crate::{
    mining::search::gpu::{
        Plan, Tuning,
        source::{Source, cl_file},
    },
    opencl::{Arg, Context, Event, Kernel, Queue, Result},
};
use std::ops::RangeInclusive;

/// At most 32: the kernel notes candidates in the bits of one word.
const NONCES_PER_ITEM: usize = 32;

pub struct Sha256d {
    search: Kernel,
    group: usize,
    sizes: RangeInclusive<u32>,
}

pub fn source(common: Source) -> Source {
    common.define("NONCES_PER_ITEM", NONCES_PER_ITEM).with(&[cl_file!("sha256d/search.cl")])
}

impl Sha256d {
    pub fn new(context: &Context, common: Source, tuning: Tuning) -> Result<Self> {
        Ok(Self {
            search: source(common).build(context)?.kernel("sha256d_search")?,
            group: tuning.group,
            sizes: crate::mining::search::gpu::launch_sizes(&context.device, tuning.group * NONCES_PER_ITEM, 1 << 31),
        })
    }
}

impl Plan for Sha256d {
    fn launch_sizes(&self) -> RangeInclusive<u32> {
        self.sizes.clone()
    }

    unsafe fn launch(&self, queue: &Queue, _: usize, count: u32, output: [Arg; 2]) -> Result<Event> {
        // SAFETY: the kernel takes only `output`, for which the caller vouches.
        unsafe { queue.launch(&self.search, (count as usize).div_ceil(NONCES_PER_ITEM), self.group, &output) }
    }
}
