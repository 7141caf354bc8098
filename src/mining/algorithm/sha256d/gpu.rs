//! The OpenCL host code for SHA-256d.

use crate::{
    mining::search::{
        Scan,
        gpu::{KernelConfig, Kernels, Plan, launch_sizes},
    },
    opencl::{Arg, Context, DeviceInfo, Event, Kernel, Program, Queue, Result, Source, cl_file},
    rig::params::Choices,
};
use std::ops::RangeInclusive;

/// At most 32: the kernel notes candidates in the bits of one word.
const NONCES_PER_ITEM: usize = 32;

struct Sha256dPlan {
    search: Kernel,
    group: usize,
    sizes: RangeInclusive<u32>,
}

pub struct Sha256dKernels;

impl Kernels for Sha256dKernels {
    fn source(&self, _: &DeviceInfo, common: Source, _: &KernelConfig) -> Source {
        common.define("NONCES_PER_ITEM", NONCES_PER_ITEM).with(&[cl_file!("sha256d/search.cl")])
    }

    fn plan(&self, context: &Context, program: &Program, config: &KernelConfig) -> Result<Box<dyn Plan>> {
        Ok(Box::new(Sha256dPlan {
            search: program.kernel("sha256d_search")?,
            group: config.group,
            sizes: launch_sizes(&context.device, config.group * NONCES_PER_ITEM, 1 << 31),
        }))
    }

    fn groups(&self, _: &Choices) -> &'static [usize] {
        &[256, 32, 64, 96, 128]
    }
}

impl Plan for Sha256dPlan {
    fn launch_sizes(&self) -> RangeInclusive<u32> {
        self.sizes.clone()
    }

    unsafe fn launch(&self, queue: &Queue, _: usize, scan: &Scan, output: [Arg; 2]) -> Result<Event> {
        // SAFETY: the kernel takes only `output`, for which the caller vouches.
        unsafe { queue.launch(&self.search, (scan.count as usize).div_ceil(NONCES_PER_ITEM), self.group, &output) }
    }
}
