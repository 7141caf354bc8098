//! Scanning nonces on one device. Nothing here knows about pools.
//!
//! An [`AlgorithmImpl`] builds a [`Searcher`] for the `cpu` or a `gpu`. `selftest` compares it with `known_answers`,
//! and `preparation` readies it for a DAG and period. `workload` offers all this, and `bench`, to the commands, and
//! `problem` offers it to the tuner.

pub mod bench;
mod bench_report;
pub mod cpu;
pub mod gpu;
mod implementation;
pub mod known_answers;
mod preparation;
mod problem;
pub mod selftest;
mod workload;

pub use known_answers::{KnownAnswer, KnownAnswers};
pub use preparation::{NoRoom, Preparation, Readiness, bridging_launch};
pub use problem::MiningProblem;

use super::pow::{DatasetKey, Header, Target};
use crate::opencl::Context;
use anyhow::{Result, ensure};
pub use implementation::{AlgorithmImpl, BaselineKernel, Bound, Operation, Scanned};
use std::{any::Any, ops::RangeInclusive, sync::Arc};

/// The finds that one launch can return. A launch with more is scanned again in halves.
pub const FIND_CAPACITY: u32 = 4096;

/// The largest launch whose finds are sure to fit in the buffer at this target.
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

/// A DAG in a device's memory, which another searcher in the same context can take over.
pub struct BuiltDataset {
    pub context: Context,
    pub buffers: usize,
    /// False if the card is short of memory, and computes some rows whenever it needs them.
    pub is_whole: bool,
    pub data: Arc<dyn Any + Send + Sync>,
}

/// How far a kernel has come that is built in the background. Some drivers hold up launches in either stage, because
/// they finish compiling a kernel only at its first launch.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum BuildStage {
    Compiling,
    Testing,
}

/// One algorithm, built for one device.
pub trait Searcher: Send {
    /// The variant in use, for people.
    fn describe(&self) -> String;
    /// From the smallest launch that keeps the device busy to the largest that it has memory for.
    fn launch_sizes(&self) -> RangeInclusive<u32>;
    /// Queues a scan. At most [`IN_FLIGHT`](crate::compute::IN_FLIGHT) may be unfinished.
    fn start(&mut self, scan: &Scan) -> Result<()>;
    /// Waits for the oldest scan. Returns every nonce that meets its target, in rising order.
    fn finish(&mut self) -> Result<Vec<u32>>;

    /// Does a short part of the work needed to scan headers of this dataset. Call it until it is ready, and before each
    /// scan, because it also starts to build the next period's kernel.
    fn prepare(&mut self, _dataset: DatasetKey) -> Result<Readiness> {
        Ok(Readiness::Ready)
    }

    fn built_dataset(&self) -> Option<BuiltDataset> {
        None
    }

    /// From now on, builds the next period's kernel ahead of time. With `may_fall_back`, the plain kernel replaces one
    /// that fails its test. Benchmarks forbid that, because it would falsify the rate.
    fn enable_prefetch(&mut self, _may_fall_back: bool) {}

    fn background_build(&self) -> Option<BuildStage> {
        None
    }

    /// The same as [`Self::finish`], but may cut the scan short once `is_void` holds, and then returns nothing.
    fn finish_unless(&mut self, _is_void: &dyn Fn() -> bool) -> Result<Option<Vec<u32>>> {
        self.finish().map(Some)
    }

    /// Runs a scan of any size to its end. No other scan may be in flight.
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

    /// Its parts, each of which lies between two multiples of `period`.
    pub fn split_at_multiples(self, period: u32) -> impl Iterator<Item = Self> {
        let head = self.count.min(period - self.first_nonce % period);
        let rest = Self { first_nonce: self.first_nonce.wrapping_add(head), count: self.count - head, ..self };
        Self { count: head, ..self }.pieces(period).chain(rest.pieces(period))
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
