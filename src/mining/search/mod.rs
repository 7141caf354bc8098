//! The things that scan nonces, behind one trait. Nothing here knows about pools.

pub mod bench;
mod bench_report;
pub mod cpu;
pub mod gpu;
mod implementation;
pub mod known_answers;
mod preparation;
pub mod selftest;
mod workload;

pub use known_answers::{KnownAnswer, KnownAnswers};
pub use preparation::{NoRoom, Preparation, Readiness, bridging_launch};

use super::pow::{DatasetKey, Header, Target};
use anyhow::{Result, ensure};
pub use implementation::{AlgorithmImpl, BaselineKernel, LightCacheSpec, ReadBound, Scanned};
use std::ops::RangeInclusive;

/// Finds that one launch can return. More cost a rescan.
pub const FIND_CAPACITY: u32 = 4096;

/// The nonces of a launch whose finds are sure to fit, with room to spare.
pub fn max_nonces_at(target: Target) -> u32 {
    (target.expected_hashes() * f64::from(FIND_CAPACITY / 4)) as u32
}

/// `first_nonce + count` is at most 2^32.
#[derive(Clone, Copy, Debug)]
pub struct Scan {
    pub header: Header,
    pub target: Target,
    pub first_nonce: u32,
    pub count: u32,
}

/// One algorithm, made ready on one device.
pub trait Searcher: Send {
    /// The variant in use, for people.
    fn describe(&self) -> String;
    /// From the smallest launch that keeps the device busy to the largest that it has memory for.
    fn launch_sizes(&self) -> RangeInclusive<u32>;
    /// Queues a scan. At most [`IN_FLIGHT`](crate::compute::IN_FLIGHT) may be unfinished.
    fn start(&mut self, scan: &Scan) -> Result<()>;
    /// Waits for the oldest scan. Returns every nonce that meets its target, in rising order.
    fn finish(&mut self) -> Result<Vec<u32>>;

    /// Takes a short step towards being able to scan headers of this era. Ask again until it is ready, and
    /// before each scan, since that is also what has the next era made ready.
    fn prepare(&mut self, _dataset: DatasetKey) -> Result<Readiness> {
        Ok(Readiness::Ready)
    }

    /// From now on it builds the next period ahead. If it may fall back, it takes a plainer kernel for a period
    /// in which its own is wrong, which would falsify a measurement.
    fn enable_prefetch(&mut self, _may_fall_back: bool) {}

    /// Whether it has a compiler at work in the background, during which some drivers hold up launches.
    fn is_compiling(&self) -> bool {
        false
    }

    /// The same as [`Self::finish`], but may cut the scan short once `is_void` holds, and then returns nothing.
    fn finish_unless(&mut self, _is_void: &dyn Fn() -> bool) -> Result<Option<Vec<u32>>> {
        self.finish().map(Some)
    }

    /// A scan of any size, on an idle searcher.
    fn scan(&mut self, scan: &Scan) -> Result<Vec<u32>> {
        while !self.prepare(scan.header.dataset())?.is_ready_or_sleep() {}
        let mut finds = Vec::new();
        for piece in scan.pieces(*self.launch_sizes().end()) {
            self.start(&piece)?;
            finds.extend(self.finish()?);
        }
        Ok(finds)
    }
}

impl Scan {
    fn pieces(self, size: u32) -> impl Iterator<Item = Self> {
        let piece =
            move |done| Self { first_nonce: self.first_nonce + done, count: size.min(self.count - done), ..self };
        (0..self.count).step_by(size as usize).map(piece)
    }

    /// Sorts what a device reported. A nonce twice, or one outside the range, would be a duplicate share.
    pub fn sort_and_check(&self, mut finds: Vec<u32>) -> Result<Vec<u32>> {
        finds.sort_unstable();
        let outside = finds.iter().find(|nonce| nonce.wrapping_sub(self.first_nonce) >= self.count);
        ensure!(outside.is_none(), "it reported a nonce outside the range that it was given");
        ensure!(finds.is_sorted_by(|a, b| a < b), "it reported a nonce twice");
        Ok(finds)
    }
}
