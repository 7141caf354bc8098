//! The OpenCL host code for RSHash.

use super::{
    device_pad::{self, DevicePad, PAD_LAYOUT, PadLayout, SCRATCH},
    stages,
};
use crate::{
    compute::IN_FLIGHT,
    mining::search::{
        Scan,
        gpu::{KernelConfig, Kernels, Plan, launch_sizes},
    },
    opencl::{Arg, Buffer, Context, DeviceInfo, Event, Kernel, Program, Queue, Result, Source, cl_file},
    rig::params::{Choices, TuningParam},
};
use std::ops::RangeInclusive;

const BUCKETS: usize = 16_384;
/// A digest, a bucket with a rank in it, and an index.
const SORT_BYTES_PER_NONCE: u64 = 64 + 8 + 4;
/// With the local layout a compute unit holds one group only, so that group is large. Any larger, and an H100 halves
/// what is left for its L1 cache, where pending reads need room. Groups of 416 or 448 gain nothing on an H100.
const LOCAL_PAD_GROUP: usize = 352;

struct RshashPlan {
    search: Kernel,
    pad: DevicePad,
    sort: Option<Sort>,
    group: usize,
    /// Work-items take several nonces each if a launch has more than this. Starting a new group for each batch of
    /// nonces instead gains nothing on an H100.
    max_items: usize,
    sizes: RangeInclusive<u32>,
}

/// BLAKE-512 needs more registers than a larger group would leave it.
fn sort_group(search_group: usize) -> usize {
    search_group.min(64)
}

/// Both layouts together take 12 MiB. NVIDIA's driver reports the L1 caches and not the L2, but its
/// cards with over 100 compute units have at least 40 MiB.
fn has_cache_for_pairs(info: &DeviceInfo) -> bool {
    info.cache >= 24 << 20 || (info.takes_ptx && info.compute_units > 100)
}

/// The bytes for the scratch buffers or else the digests, for the header, and for the cached parts of the pad.
fn local_memory(group: usize, own: &Choices) -> usize {
    let step_c = if PadLayout::of(own) == PadLayout::Local { 80 << 10 } else { 8 };
    let per_item = if device_pad::has_local_scratch(own) { 320 } else { 64 };
    group.next_multiple_of(32) * per_item + 128 + 544 + step_c
}

fn with_layout(name: &str) -> Choices {
    Choices::default().with(&PAD_LAYOUT, name).with(&SCRATCH, "local")
}

pub struct RshashKernels;

impl Kernels for RshashKernels {
    fn source(&self, _: &DeviceInfo, common: Source, config: &KernelConfig) -> Source {
        device_pad::stages(common, config)
            .define("SORT_GROUP_SIZE", sort_group(config.group))
            .define("SORTED", config.is_fast)
            .define("BUCKETS", BUCKETS)
            .with(&[cl_file!("rshash/search.cl")])
            .with(if config.is_fast { &[cl_file!("rshash/sort.cl")] } else { &[] })
    }

    fn plan(&self, context: &Context, program: &Program, config: &KernelConfig) -> Result<Box<dyn Plan>> {
        let info = &context.device;
        let layout = PadLayout::of(&config.own);
        let affordable = (info.memory / 16).min(info.max_allocation) / SORT_BYTES_PER_NONCE;
        let sizes = launch_sizes(info, config.group, (info.compute_units * 32_768).min(affordable as usize));
        Ok(Box::new(RshashPlan {
            search: program.kernel("rshash_search")?,
            pad: DevicePad::upload(context, layout)?,
            sort: config.is_fast.then(|| Sort::new(context, program, *sizes.end() as usize)).transpose()?,
            group: config.group,
            // With one group per compute unit, each new group would wait for the last one's slowest work-item. So
            // groups are persistent: they stay for the whole launch.
            max_items: match layout {
                PadLayout::Local => info.compute_units * config.group,
                _ => usize::MAX,
            },
            sizes,
        }))
    }

    fn groups(&self, own: &Choices) -> &'static [usize] {
        match PadLayout::of(own) {
            PadLayout::Local => &[LOCAL_PAD_GROUP, 256, 320, 384, 416, 448],
            _ => &[128, 32, 64, 96, 256],
        }
    }

    fn local_memory(&self, config: &KernelConfig) -> Option<usize> {
        Some(local_memory(config.group, &config.own))
    }

    fn params(&self) -> &'static [&'static TuningParam] {
        &[&PAD_LAYOUT, &SCRATCH]
    }

    fn defaults(&self, info: &DeviceInfo, is_fast: bool) -> Choices {
        with_layout(match is_fast && has_cache_for_pairs(info) {
            true if info.is_gpu && local_memory(LOCAL_PAD_GROUP, &with_layout("local")) <= info.local_memory => "local",
            true => "paired",
            false => "plain",
        })
    }

    fn variants(&self) -> Vec<Choices> {
        let private = with_layout("plain").with(&SCRATCH, "private");
        ["local", "paired", "plain"].map(with_layout).into_iter().chain([private]).collect()
    }

    fn smallest(&self) -> Choices {
        with_layout("plain")
    }

    fn check_stages(&self, info: &DeviceInfo, config: &KernelConfig) -> anyhow::Result<()> {
        stages::check(info, config, device_pad::stages(config.common_source(info), config))
    }
}

impl Plan for RshashPlan {
    fn launch_sizes(&self) -> RangeInclusive<u32> {
        self.sizes.clone()
    }

    unsafe fn launch(&self, queue: &Queue, slot: usize, scan: &Scan, output: [Arg; 2]) -> Result<Event> {
        let count = scan.count;
        let mut args = [output, self.pad.args()].concat();
        if let Some(sort) = &self.sort {
            // SAFETY: the sort was made for the largest launch.
            args.extend(unsafe { sort.launch(queue, slot, count, sort_group(self.group), output[0]) }?);
        }
        // SAFETY: the kernel masks its reads of the pad, and takes the sort's buffers if it was built with one.
        unsafe { queue.launch(&self.search, self.max_items.min(count as usize), self.group, &args) }
    }
}

/// The kernels of `cl/rshash/sort.cl`.
struct Sort {
    digests: Kernel,
    histogram: Kernel,
    bucket_starts: Kernel,
    scatter: Kernel,
    slots: Vec<SortBuffers>,
}

struct SortBuffers {
    digests: Buffer<u32>,
    bucket_ranks: Buffer<u32>,
    sizes: Buffer<u32>,
    order: Buffer<u32>,
}

impl Sort {
    fn new(context: &Context, program: &Program, nonces: usize) -> Result<Self> {
        let buffers = |_| {
            Ok(SortBuffers {
                digests: context.allocate(16 * nonces)?,
                bucket_ranks: context.allocate(2 * nonces)?,
                sizes: context.allocate(BUCKETS + 1)?,
                order: context.allocate(nonces)?,
            })
        };
        Ok(Self {
            digests: program.kernel("rshash_digests")?,
            histogram: program.kernel("rshash_histogram")?,
            bucket_starts: program.kernel("rshash_bucket_starts")?,
            scatter: program.kernel("rshash_scatter")?,
            slots: (0..IN_FLIGHT).map(buffers).collect::<Result<_>>()?,
        })
    }

    /// Returns the search kernel's last arguments.
    ///
    /// # Safety
    ///
    /// `count` must be the scan's, and at most the nonces that the sort was made for.
    unsafe fn launch(&self, queue: &Queue, slot: usize, count: u32, group: usize, scan: Arg) -> Result<[Arg<'_>; 2]> {
        let buffers = &self.slots[slot];
        queue.zero(&buffers.sizes, BUCKETS + 1)?;
        let [digests, bucket_ranks, sizes, order] =
            [&buffers.digests, &buffers.bucket_ranks, &buffers.sizes, &buffers.order].map(Buffer::arg);
        // SAFETY: the buffers have room for `count` nonces, past which the kernels do nothing.
        unsafe {
            queue.enqueue(&self.digests, count as usize, group, &[scan, digests])?;
            queue.enqueue(&self.histogram, count as usize, group, &[scan, digests, bucket_ranks, sizes])?;
            queue.enqueue(&self.bucket_starts, BUCKETS, group, &[sizes])?;
            queue.enqueue(&self.scatter, count as usize, group, &[Arg::words(&[count]), bucket_ranks, sizes, order])?;
        }
        Ok([digests, order])
    }
}
