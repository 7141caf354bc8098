//! Runs a kernel with Reaper's interface, which the user supplies as the benchmark's baseline.
//!
//! It is `search(header, slots, pad)`. The nonce is the global id, the filter is 17 zero bits, and a
//! find goes to the slot of its low byte.

use super::pad::pad;
use crate::{
    compute::IN_FLIGHT,
    mining::{
        pow::Header,
        search::{
            BaselineKernel, Scan, Scanned, Searcher,
            gpu::{Slot, launch_sizes},
        },
    },
    opencl::{Buffer, Caching, Context, DeviceInfo, Event, Kernel},
    platform::storage,
};
use anyhow::{Context as _, Result};
use std::{
    collections::{HashSet, VecDeque},
    ops::RangeInclusive,
};

const SLOTS: usize = 256;

pub const BASELINE: BaselineKernel = BaselineKernel { searcher: ReaperKernel::searcher, compare };

struct ReaperKernel {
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
    unsafe fn searcher(info: &DeviceInfo, source: &str) -> Result<Box<dyn Searcher>> {
        let context = Context::new(info, storage::cache_folder())?;
        let slot = |number| Slot::new(&context, number);
        Ok(Box::new(Self {
            slots: (0..IN_FLIGHT).map(slot).collect::<Result<_, _>>()?,
            search: context
                .build(source, "", Caching::Skip)
                .and_then(|p| p.kernel("search"))
                .context("the baseline kernel")?,
            pad: context.upload(pad())?,
            group: info.max_group_size.min(128),
            running: VecDeque::new(),
            context,
        }))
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
            false => launch_sizes(&self.context.device, self.group, 1 << 22),
        }
    }

    fn start(&mut self, scan: &Scan) -> Result<()> {
        let slot = self.running.back().map_or(0, |(slot, ..)| (slot + 1) % IN_FLIGHT);
        let (Slot { queue, finds, .. }, header) = (&self.slots[slot], self.context.upload(scan.header.bytes())?);
        queue.zero(finds, SLOTS)?;
        let (first, args) = (scan.first_nonce as usize, [header.arg(), finds.arg(), self.pad.arg()]);
        // SAFETY: the caller of `searcher` vouched for the kernel.
        let event = unsafe { queue.launch_range(&self.search, first..first + scan.count as usize, self.group, &args) }?;
        self.running.push_back((slot, *scan, event, header));
        Ok(())
    }

    fn finish(&mut self) -> Result<Vec<u32>> {
        let (slot, scan, event, _header) = self.running.pop_front().context("no launch is running")?;
        event.wait()?;
        let slots = self.slots[slot].queue.read(&self.slots[slot].finds, SLOTS)?;
        scan.sort_and_check(slots.into_iter().filter(|&nonce| nonce != 0).collect())
    }
}

/// Compares over the nonces that both scanned. Reaper's kernel has one slot for each low byte of
/// the nonce, in which a launch keeps any one find, and it cannot report nonce 0.
fn compare(ours: &[Scanned], theirs: &[Scanned]) -> (usize, bool) {
    let hashes = |scan: &Scan| u64::from(scan.count);
    let mut our_hashes_left: u64 = ours.iter().map(|(scan, _)| hashes(scan)).sum();
    let our_finds: Vec<_> =
        ours.iter().flat_map(|(scan, finds)| finds.iter().map(|&nonce| (scan.header, nonce))).collect();
    let (mut rest, mut compared, mut same) = (&our_finds[..], 0, true);
    for (scan, finds) in theirs {
        let Some(left) = our_hashes_left.checked_sub(hashes(scan)) else { break };
        our_hashes_left = left;
        let inside = |(header, nonce): &&(Header, u32)| {
            *header == scan.header && nonce.wrapping_sub(scan.first_nonce) < scan.count
        };
        let expected: Vec<u32> = rest.iter().take_while(inside).map(|find| find.1).collect();
        rest = &rest[expected.len()..];
        let slots = |nonces: &[u32]| HashSet::<u8>::from_iter(nonces.iter().filter(|&&n| n != 0).map(|&n| n as u8));
        same &= finds.iter().all(|nonce| expected.contains(nonce)) && slots(finds) == slots(&expected);
        compared += finds.len();
    }
    (compared, same && compared > 0)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        mining::{pow::Target, search::bench::FIRST_SEED},
        testing::{RSHASH, launches},
    };

    #[test]
    fn the_first_header_has_an_early_find() {
        let header = Header::from_seed(RSHASH, FIRST_SEED);
        assert!((1..256).any(|nonce| header.with_nonce(nonce).proof_of_work().meets(Target::one_in(1 << 17))));
    }

    #[test]
    fn only_the_baselines_known_losses_are_excused() {
        let ours = launches(500, &[&[0, 7, 263], &[600], &[1200]]);
        assert_eq!(compare(&ours, &launches(1000, &[&[263, 600], &[1900]])), (2, true));
        assert!(!compare(&ours, &launches(1000, &[&[263]])).1);
        assert!(!compare(&ours, &launches(1000, &[&[519, 600]])).1);
        assert!(!compare(&launches(10, &[&[]]), &launches(10, &[&[]])).1, "nothing was compared");
    }
}
