//! The OpenCL host code for scrypt.

use crate::{
    compute::IN_FLIGHT,
    mining::search::{
        Scan,
        gpu::{KernelConfig, Kernels, Plan, launch_sizes},
    },
    opencl::{Arg, Buffer, Context, DeviceInfo, Event, Kernel, Program, Queue, Result, Source, cl_file},
    rig::params::{Choices, ParamValues, TuningParam},
};
use std::ops::RangeInclusive;

const BLOCK_BYTES: usize = 128;
/// Hashes for each compute unit, in each launch: more gain nothing, and fewer leave it waiting on memory.
const AMPLE_HASHES: usize = 512;
const NEEDED_HASHES: usize = 128;

const LOOKUP_GAP: TuningParam = TuningParam {
    key: "lookup_gap",
    help: "scrypt stores every Nth block and recomputes the others",
    phrase: "lookup gap {}",
    values: ParamValues::Numbers(1..=16),
};

struct ScryptPlan {
    search: Kernel,
    scratchpads: Vec<Buffer<u32>>,
    group: usize,
    sizes: RangeInclusive<u32>,
}

fn scratchpad_bytes(lookup_gap: usize) -> usize {
    1024usize.div_ceil(lookup_gap) * BLOCK_BYTES
}

/// All launches together take at most half of the device's memory.
fn affordable_hashes(info: &DeviceInfo, lookup_gap: usize) -> usize {
    (info.memory / 2 / IN_FLIGHT as u64).min(info.max_allocation) as usize / scratchpad_bytes(lookup_gap)
}

fn lookup_gap(config: &KernelConfig) -> usize {
    config.own.number(&LOOKUP_GAP).unwrap_or(1)
}

pub struct ScryptKernels;

impl Kernels for ScryptKernels {
    fn source(&self, _: &DeviceInfo, common: Source, config: &KernelConfig) -> Source {
        common.define("LOOKUP_GAP", lookup_gap(config)).define("COALESCED", config.is_fast).with(&[
            cl_file!("scrypt/pbkdf2.cl"),
            cl_file!("scrypt/scratchpad.cl"),
            cl_file!("scrypt/search.cl"),
        ])
    }

    fn plan(&self, context: &Context, program: &Program, config: &KernelConfig) -> Result<Box<dyn Plan>> {
        let info = &context.device;
        let hashes = affordable_hashes(info, lookup_gap(config)).min(AMPLE_HASHES * info.compute_units);
        let sizes = launch_sizes(info, config.group, hashes);
        let words = *sizes.end() as usize * scratchpad_bytes(lookup_gap(config)) / 4;
        Ok(Box::new(ScryptPlan {
            search: program.kernel("scrypt_search")?,
            scratchpads: (0..IN_FLIGHT).map(|_| context.allocate(words)).collect::<Result<_>>()?,
            group: config.group,
            sizes,
        }))
    }

    fn groups(&self, _: &Choices) -> &'static [usize] {
        &[64, 32, 96, 128, 256]
    }

    /// In the fast kernel, eight work-items move each block together.
    fn local_memory(&self, config: &KernelConfig) -> Option<usize> {
        match config.is_fast {
            true => config.group.is_multiple_of(8).then_some(config.group * (BLOCK_BYTES + 16)),
            false => Some(16),
        }
    }

    fn params(&self) -> &'static [&'static TuningParam] {
        &[&LOOKUP_GAP]
    }

    /// A gap costs arithmetic, so it is as small as the device's memory allows.
    fn defaults(&self, info: &DeviceInfo, _: bool) -> Choices {
        let gap = (1..8).find(|&gap| affordable_hashes(info, gap) >= NEEDED_HASHES * info.compute_units);
        Choices::default().with(&LOOKUP_GAP, gap.unwrap_or(8))
    }

    fn variants(&self) -> Vec<Choices> {
        (1..=4).map(|gap| Choices::default().with(&LOOKUP_GAP, gap)).collect()
    }

    fn smallest(&self) -> Choices {
        Choices::default().with(&LOOKUP_GAP, 8)
    }
}

impl Plan for ScryptPlan {
    fn launch_sizes(&self) -> RangeInclusive<u32> {
        self.sizes.clone()
    }

    unsafe fn launch(&self, queue: &Queue, slot: usize, scan: &Scan, [words, finds]: [Arg; 2]) -> Result<Event> {
        // SAFETY: the buffer has a scratchpad for each work-item of the largest launch, which is in whole groups.
        unsafe {
            queue.launch(&self.search, scan.count as usize, self.group, &[words, finds, self.scratchpads[slot].arg()])
        }
    }
}
