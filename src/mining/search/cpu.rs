//! The native CPU device: threads that each hash many nonces side by side.

use super::{AlgorithmImpl, Readiness, Scan, Searcher};
use crate::{mining::pow::DatasetKey, rig, simd::dispatch::InstructionSet, util::background};
use anyhow::{Context, Result};
use parking_lot::Mutex;
use std::{
    collections::VecDeque,
    ops::RangeInclusive,
    sync::{Arc, mpsc},
};

/// A multiple of every algorithm's lanes.
const LANES_MULTIPLE: u32 = 64;

type Finds = Vec<u32>;

pub struct CpuSearcher {
    implementation: &'static AlgorithmImpl,
    threads: u32,
    instructions: InstructionSet,
    pieces: mpsc::Sender<(Scan, mpsc::SyncSender<Finds>)>,
    running: VecDeque<Vec<mpsc::Receiver<Finds>>>,
}

impl CpuSearcher {
    /// The threads end when the searcher is dropped.
    pub fn new(
        implementation: &'static AlgorithmImpl,
        threads: usize,
        niceness: i32,
        instructions: InstructionSet,
    ) -> Result<Self> {
        let (pieces, waiting) = mpsc::channel::<(Scan, mpsc::SyncSender<Finds>)>();
        let waiting = Arc::new(Mutex::new(waiting));
        for index in 0..threads {
            let waiting = waiting.clone();
            let next_piece = move || waiting.lock().recv();
            let work = move || {
                rig::set_niceness(niceness);
                while let Ok((piece, answer)) = next_piece() {
                    let _ = answer.send(search(implementation, instructions, &piece));
                }
            };
            background::thread(&format!("hash-{index}"), work).context("cannot start a thread")?;
        }
        Ok(Self { implementation, threads: threads as u32, instructions, pieces, running: VecDeque::new() })
    }

    /// A hash that needs groundwork takes milliseconds, and has no lanes.
    fn smallest_piece(&self) -> u32 {
        if self.implementation.light_cache.is_some() { 1 } else { LANES_MULTIPLE }
    }
}

fn search(implementation: &AlgorithmImpl, instructions: InstructionSet, scan: &Scan) -> Finds {
    let mut finds = (implementation.search_on_cpu)(instructions, scan);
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
        Ok(if self.implementation.request_light_cache(dataset) { Readiness::Ready } else { Readiness::Waiting })
    }

    fn start(&mut self, scan: &Scan) -> Result<()> {
        let mut answers = Vec::new();
        for piece in scan.pieces(scan.count.div_ceil(self.threads).next_multiple_of(self.smallest_piece())) {
            let (answer, answered) = mpsc::sync_channel(1);
            self.pieces.send((piece, answer)).ok().context("the hashing threads have died")?;
            answers.push(answered);
        }
        self.running.push_back(answers);
        Ok(())
    }

    fn finish(&mut self) -> Result<Finds> {
        let answers = self.running.pop_front().context("no launch is running")?;
        let finds: Result<Vec<Finds>, _> = answers.iter().map(mpsc::Receiver::recv).collect();
        Ok(finds.context("a hashing thread has died")?.concat())
    }
}
