//! The native CPU device: threads that each hash many nonces side by side.

use super::{Readiness, Recipe, Scan, Searcher};
use crate::{mining::pow::Era, rig, simd::dispatch::InstructionSet, util::background};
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
    recipe: &'static Recipe,
    threads: u32,
    instructions: InstructionSet,
    pieces: mpsc::Sender<(Scan, mpsc::SyncSender<Finds>)>,
    running: VecDeque<Vec<mpsc::Receiver<Finds>>>,
}

impl CpuSearcher {
    /// The threads end when the searcher is dropped.
    pub fn new(recipe: &'static Recipe, threads: usize, niceness: i32, instructions: InstructionSet) -> Result<Self> {
        let (pieces, waiting) = mpsc::channel::<(Scan, mpsc::SyncSender<Finds>)>();
        let waiting = Arc::new(Mutex::new(waiting));
        for index in 0..threads {
            let waiting = waiting.clone();
            let next_piece = move || waiting.lock().recv();
            let work = move || {
                rig::give_way(niceness);
                while let Ok((piece, answer)) = next_piece() {
                    let _ = answer.send(search(recipe, instructions, &piece));
                }
            };
            background::thread(&format!("hash-{index}"), work).context("cannot start a thread")?;
        }
        Ok(Self { recipe, threads: threads as u32, instructions, pieces, running: VecDeque::new() })
    }

    /// A hash that needs groundwork takes milliseconds, and has no lanes.
    fn smallest_piece(&self) -> u32 {
        if self.recipe.groundwork.is_some() { 1 } else { LANES_MULTIPLE }
    }
}

fn search(recipe: &Recipe, instructions: InstructionSet, scan: &Scan) -> Finds {
    let mut finds = (recipe.search_on_cpu)(instructions, scan);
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

    fn prepare(&mut self, era: Era) -> Result<Readiness> {
        Ok(if self.recipe.lay_groundwork(era) { Readiness::Ready } else { Readiness::Waiting })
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
