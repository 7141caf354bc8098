//! The native CPU device: threads that each hash many nonces side by side.

use super::{AlgorithmImpl, Readiness, Scan, Searcher};
use crate::{mining::pow::DatasetKey, rig, simd::dispatch::InstructionSet};
use anyhow::{Context, Result};
use rayon::ThreadPool;
use std::{collections::VecDeque, ops::RangeInclusive, sync::mpsc};

/// A multiple of every algorithm's lanes.
const LANES_MULTIPLE: u32 = 64;

type Finds = Vec<u32>;

pub struct CpuSearcher {
    imp: &'static AlgorithmImpl,
    threads: u32,
    instructions: InstructionSet,
    pool: ThreadPool,
    running: VecDeque<Vec<mpsc::Receiver<Finds>>>,
}

impl CpuSearcher {
    pub fn new(
        imp: &'static AlgorithmImpl,
        threads: usize,
        niceness: i32,
        instructions: InstructionSet,
    ) -> Result<Self> {
        let pool = rig::thread_pool("hash", threads, niceness).context("cannot start a thread")?;
        Ok(Self { imp, threads: threads as u32, instructions, pool, running: VecDeque::new() })
    }

    /// A slow hash is not vectorised across nonces.
    fn smallest_piece(&self) -> u32 {
        if self.imp.slow_hash.is_some() { 1 } else { LANES_MULTIPLE }
    }
}

fn search(imp: &AlgorithmImpl, instructions: InstructionSet, scan: &Scan) -> Finds {
    let mut finds = (imp.search_on_cpu)(instructions, scan);
    // The last batch of lanes may reach past the scan's end.
    finds.retain(|nonce| nonce.wrapping_sub(scan.first_nonce) < scan.count);
    finds.sort_unstable();
    finds
}

impl Searcher for CpuSearcher {
    fn describe(&self) -> String {
        self.instructions.to_string()
    }

    fn launch_sizes(&self) -> RangeInclusive<u32> {
        self.threads * self.smallest_piece()..=1 << 30
    }

    fn prepare(&mut self, dataset: DatasetKey) -> Result<Readiness> {
        Ok(if self.imp.request_light_cache(dataset) { Readiness::Ready } else { Readiness::Waiting })
    }

    fn start(&mut self, scan: &Scan) -> Result<()> {
        let mut receivers = Vec::new();
        for piece in scan.pieces(scan.count.div_ceil(self.threads).next_multiple_of(self.smallest_piece())) {
            let (sender, receiver) = mpsc::sync_channel(1);
            let (imp, instructions) = (self.imp, self.instructions);
            self.pool.spawn_fifo(move || drop(sender.send(search(imp, instructions, &piece))));
            receivers.push(receiver);
        }
        self.running.push_back(receivers);
        Ok(())
    }

    fn finish(&mut self) -> Result<Finds> {
        let receivers = self.running.pop_front().context("no launch is running")?;
        let finds: Result<Vec<Finds>, _> = receivers.iter().map(mpsc::Receiver::recv).collect();
        Ok(finds.context("a hashing thread has died")?.concat())
    }
}
