//! Runs a kernel with Reaper's interface, which the user supplies as the benchmark's baseline.
//!
//! It is `search(header, slots, pad)`. The nonce is the global id, the filter is 17 zero bits, and a
//! find goes to the slot of its low byte.

use super::pad::pad;
use crate::{
    mining::search::{IN_FLIGHT, Scan, Searcher, gpu::Slot},
    opencl::{Buffer, Caching, Context, DeviceInfo, Event, Kernel},
    plumbing::storage,
};
use anyhow::{Context as _, Result};
use std::{collections::VecDeque, ops::RangeInclusive};

const SLOTS: usize = 256;

pub struct ReaperKernel {
    slots: Vec<Slot>,
    context: Context,
    search: Kernel,
    pad: Buffer<u8>,
    group: usize,
    /// Each launch keeps its header alive.
    running: VecDeque<(usize, Scan, Event, Buffer<u8>)>,
}

impl ReaperKernel {
    /// # Safety
    ///
    /// The source must keep to Reaper's interface, and within its three buffers.
    pub unsafe fn new(info: &DeviceInfo, source: &str) -> Result<Self> {
        let context = Context::new(info, storage::cache_folder())?;
        let slot = |_| Ok(Slot { queue: context.queue()?, finds: context.allocate(SLOTS)? });
        Ok(Self {
            slots: (0..IN_FLIGHT).map(slot).collect::<Result<_>>()?,
            search: context
                .build(source, "", Caching::Skip)
                .and_then(|p| p.kernel("search"))
                .context("the baseline kernel")?,
            pad: context.upload(pad())?,
            group: info.max_group_size.min(128),
            running: VecDeque::new(),
            context,
        })
    }
}

impl Searcher for ReaperKernel {
    fn describe(&self) -> String {
        format!("baseline, groups of {}", self.group)
    }

    /// On a GPU each launch is many waves of groups, however long that takes, to be fair to the baseline.
    fn launch_sizes(&self) -> RangeInclusive<u32> {
        match self.context.device.is_gpu {
            true => 1 << 22..=1 << 22,
            false => crate::mining::search::gpu::launch_sizes(&self.context.device, self.group, 1 << 22),
        }
    }

    fn start(&mut self, scan: &Scan) -> Result<()> {
        let slot = self.running.back().map_or(0, |(slot, ..)| (slot + 1) % IN_FLIGHT);
        let (Slot { queue, finds }, header) = (&self.slots[slot], self.context.upload(scan.header.bytes())?);
        queue.zero(finds, SLOTS)?;
        let (first, args) = (scan.first_nonce as usize, [header.arg(), finds.arg(), self.pad.arg()]);
        // SAFETY: the caller of `new` vouched for the kernel.
        let event = unsafe { queue.launch_range(&self.search, first..first + scan.count as usize, self.group, &args) }?;
        self.running.push_back((slot, *scan, event, header));
        Ok(())
    }

    fn finish(&mut self) -> Result<Vec<u32>> {
        let (slot, scan, event, _header) = self.running.pop_front().context("no launch is running")?;
        event.wait()?;
        let slots = self.slots[slot].queue.read(&self.slots[slot].finds, SLOTS)?;
        scan.tidy(slots.into_iter().filter(|&nonce| nonce != 0).collect())
    }
}
