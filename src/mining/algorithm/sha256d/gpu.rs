//! The OpenCL host code for SHA-256d.

use crate::{
    mining::search::{
        Scan,
        gpu::{KernelConfig, Kernels, Plan, launch_sizes},
    },
    opencl::{Arg, Context, DeviceInfo, Event, Kernel, Program, Queue, Result, Source, cl_file},
    rig::params::{Choices, ParamValues, TuningParam},
};
use std::ops::RangeInclusive;

/// At most 32: the kernel notes candidates in the bits of one word.
const NONCES_PER_ITEM: usize = 32;

const SHIFTS: TuningParam = TuningParam {
    key: "sha256d_shifts",
    help: "On NVIDIA cards, \"doubles\" moves some of SHA-256d's shifts to FP64, which pays only where that is fast",
    phrase: "shifts in {}",
    values: ParamValues::Words(&["integers", "doubles"]),
};

fn with_shifts(in_doubles: bool) -> Choices {
    Choices::default().with(&SHIFTS, if in_doubles { "doubles" } else { "integers" })
}

struct Sha256dPlan {
    search: Kernel,
    group: usize,
    sizes: RangeInclusive<u32>,
}

pub struct Sha256dKernels;

impl Kernels for Sha256dKernels {
    fn source(&self, info: &DeviceInfo, common: Source, config: &KernelConfig) -> Source {
        let has_double_shifts = config.is_fast && info.takes_ptx && config.own.word(&SHIFTS) == Some("doubles");
        common
            .define("DOUBLE_SHIFTS", has_double_shifts)
            .define("NONCES_PER_ITEM", NONCES_PER_ITEM)
            .with(&[cl_file!("sha256d/search.cl")])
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

    fn params(&self) -> &'static [&'static TuningParam] {
        &[&SHIFTS]
    }

    /// Only NVIDIA's fast kernel has the choice.
    fn defaults(&self, info: &DeviceInfo, is_fast: bool) -> Choices {
        if is_fast && info.takes_ptx { with_shifts(info.is_hopper()) } else { Choices::default() }
    }

    fn refinements(&self, info: &DeviceInfo) -> Vec<Choices> {
        [false, true].into_iter().filter(|_| info.takes_ptx).map(with_shifts).collect()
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
