//! A command queue, and the buffer in which its launch reports finds.

use super::Plan;
use crate::{
    mining::search::{FIND_CAPACITY, Scan},
    opencl::{self, Arg, Buffer, Context, Event, Queue},
};
use anyhow::{Result, ensure};

/// Each launch in flight has its own queue, so the next one fills the device while the last groups
/// of this one finish.
pub struct Slot {
    /// Which of the plan's working buffers its launches use.
    number: usize,
    pub queue: Queue,
    pub finds: Buffer<u32>,
}

impl Slot {
    pub fn new(context: &Context, number: usize) -> opencl::Result<Self> {
        Ok(Self { number, queue: context.queue()?, finds: context.allocate(1 + FIND_CAPACITY as usize)? })
    }

    pub fn launch(&self, plan: &dyn Plan, scan: &Scan) -> Result<Event> {
        ensure!(scan.count <= *plan.launch_sizes().end(), "the launch is too large");
        self.queue.zero(&self.finds, 1)?;
        // SAFETY: the count was just checked, and the slot's buffer has that capacity.
        Ok(unsafe { plan.launch(&self.queue, self.number, scan, [Arg::words(&scan_words(scan)), self.finds.arg()]) }?)
    }

    /// Waits for the launch. If its finds overflow, it is scanned again in halves.
    pub fn collect(&self, plan: &dyn Plan, scan: &Scan, event: &Event) -> Result<Vec<u32>> {
        event.wait()?;
        let words = self.queue.read(&self.finds, 1 + FIND_CAPACITY as usize)?;
        let found = words[0];
        ensure!(found <= scan.count, "it reported {found} finds among {} nonces", scan.count);
        if found <= FIND_CAPACITY {
            return scan.sort_and_check(words[1..][..found as usize].to_vec());
        }
        let mut all = Vec::new();
        for half in scan.pieces(scan.count.div_ceil(2)) {
            all.extend(self.scan(plan, &half)?);
        }
        Ok(all)
    }

    pub fn scan(&self, plan: &dyn Plan, scan: &Scan) -> Result<Vec<u32>> {
        self.collect(plan, scan, &self.launch(plan, scan)?)
    }
}

/// The `Scan` of `cl/common/scan.cl`.
pub fn scan_words(scan: &Scan) -> Vec<u32> {
    [&scan.header.words()[..], &scan.header.midstate(), &scan.target.words(), &[scan.first_nonce, scan.count]].concat()
}
