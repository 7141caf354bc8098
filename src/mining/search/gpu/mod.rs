//! Searching on an OpenCL device. Each algorithm brings its [`Kernels`]; the rest is shared.

mod kernels;
pub mod source;
#[cfg(test)]
mod tests;
pub mod tuning;

pub use kernels::{Kernels, Plan, USUAL_GROUPS};

pub use tuning::Tuning;

use super::{FIND_CAPACITY, IN_FLIGHT, Scan, Searcher};
use crate::{
    opencl,
    opencl::{Arg, Buffer, Context, DeviceInfo, Event, Queue},
    plumbing::storage,
};
use anyhow::{Context as _, Result, ensure};
use source::Source;
use std::{collections::VecDeque, ops::RangeInclusive};

/// Each launch in flight has its own queue, so the next one fills the device while the last groups
/// of this one finish.
pub struct Slot {
    pub queue: Queue,
    pub finds: Buffer<u32>,
}

pub struct GpuSearcher {
    // First, because dropping a queue waits for the kernels that use the plan.
    slots: Vec<Slot>,
    plan: Box<dyn Plan>,
    /// Takes no launch, so a write through it reaches a kernel that is running.
    side_queue: Queue,
    running: VecDeque<(usize, Scan, Event)>,
    description: String,
}

impl GpuSearcher {
    pub fn new(info: &DeviceInfo, tuning: &Tuning) -> Result<Self> {
        Self::from_source(info, tuning, Source::common(info, tuning))
    }

    fn from_source(info: &DeviceInfo, tuning: &Tuning, common: Source) -> Result<Self> {
        let build = || -> opencl::Result<Self> {
            let context = Context::new(info, storage::cache_folder())?;
            let program = tuning.kernels.source(common, tuning).build(&context)?;
            let slot = |_| Ok(Slot { queue: context.queue()?, finds: context.allocate(1 + FIND_CAPACITY as usize)? });
            Ok(Self {
                slots: (0..IN_FLIGHT).map(slot).collect::<opencl::Result<_>>()?,
                plan: tuning.kernels.plan(&context, &program, tuning)?,
                side_queue: context.queue()?,
                running: VecDeque::new(),
                description: tuning.to_string(),
            })
        };
        build().map_err(|error| match error {
            opencl::Error::OutOfMemory { .. } => error.into(),
            _ => anyhow::anyhow!([vec![error.to_string()], opencl::access_hints()].concat().join("; ")),
        })
    }

    fn launch(&self, slot: usize, scan: &Scan) -> Result<Event> {
        let Slot { queue, finds } = &self.slots[slot];
        ensure!(scan.count <= *self.launch_sizes().end(), "the launch is too large");
        queue.zero(finds, 1)?;
        // SAFETY: the count was just checked, and the slot's buffer has that capacity.
        Ok(unsafe { self.plan.launch(queue, slot, scan.count, [Arg::words(&scan_words(scan)), finds.arg()]) }?)
    }

    fn collect(&self, slot: usize, scan: &Scan, event: &Event) -> Result<Vec<u32>> {
        let Slot { queue, finds } = &self.slots[slot];
        event.wait()?;
        let words = queue.read(finds, 1 + FIND_CAPACITY as usize)?;
        let found = words[0];
        ensure!(found <= scan.count, "it reported {found} finds among {} nonces", scan.count);
        if found <= FIND_CAPACITY {
            return scan.tidy(words[1..][..found as usize].to_vec());
        }
        let mut all = Vec::new();
        for half in scan.pieces(scan.count.div_ceil(2)) {
            all.extend(self.collect(slot, &half, &self.launch(slot, &half)?)?);
        }
        Ok(all)
    }
}

impl Searcher for GpuSearcher {
    fn describe(&self) -> String {
        self.description.clone()
    }

    fn launch_sizes(&self) -> RangeInclusive<u32> {
        self.plan.launch_sizes()
    }

    fn start(&mut self, scan: &Scan) -> Result<()> {
        ensure!(self.running.len() < IN_FLIGHT, "no room for the launch");
        let slot = self.running.back().map_or(0, |(slot, ..)| (slot + 1) % IN_FLIGHT);
        self.running.push_back((slot, *scan, self.launch(slot, scan)?));
        Ok(())
    }

    fn finish(&mut self) -> Result<Vec<u32>> {
        let (slot, scan, event) = self.running.pop_front().context("no launch is running")?;
        self.collect(slot, &scan, &event)
    }

    /// OpenCL does not promise that a running kernel sees the write. Where it does not, the launch just runs on.
    fn finish_unless(&mut self, is_void: &dyn Fn() -> bool) -> Result<Option<Vec<u32>>> {
        let (slot, scan, event) = self.running.pop_front().context("no launch is running")?;
        let mut is_cut = false;
        event.watch(|| {
            // At every look, because a launch that has yet to begin will clear the count.
            is_cut |= is_void();
            if is_cut { self.side_queue.write(&self.slots[slot].finds, &[FIND_CAPACITY + 1]) } else { Ok(()) }
        })?;
        if is_cut {
            // A write that came late would spoil the next launch in this slot.
            self.side_queue.finish()?;
            return Ok(None);
        }
        self.collect(slot, &scan, &event).map(Some)
    }
}

/// The `Scan` of `cl/common/scan.cl`.
pub fn scan_words(scan: &Scan) -> Vec<u32> {
    [&scan.header.words()[..], &scan.header.midstate(), &scan.target.words(), &[scan.first_nonce, scan.count]].concat()
}

/// From one group for each compute unit up to `most` nonces, in whole groups.
pub fn launch_sizes(info: &DeviceInfo, nonces_per_group: usize, most: usize) -> RangeInclusive<u32> {
    let groups = (most / nonces_per_group).max(1);
    (groups.min(info.compute_units) * nonces_per_group) as u32..=(groups * nonces_per_group) as u32
}
