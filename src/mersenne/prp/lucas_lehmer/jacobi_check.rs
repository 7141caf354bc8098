//! The Jacobi check of one residue, on threads of its own.
//!
//! From the first iteration on, the symbol of s - 2 is -1, and s + 2 is a square. An iteration keeps the product of the
//! two symbols, and an error changes that product half of the time, for good. The first symbol alone would pass some
//! errors in the latest iteration that fail every later check, and going back to such a residue would never help.
//!
//! A symbol of 0 passes. Modulo a rare small factor, such as 1310719 of M218453, a right residue comes to stay at 2.

use crate::{
    mersenne::{arith::gmp::Jacobi, prp::gerbicz::State},
    util::background,
};
use anyhow::{Result, anyhow};
use std::{
    thread::JoinHandle,
    time::{Duration, Instant},
};

/// What is added to the residue, and the symbol that the sum must have.
const SYMBOLS: [(i64, i32); 2] = [(-2, -1), (2, 1)];

pub struct JacobiCheck {
    state: State,
    threads: Vec<JoinHandle<(bool, Duration)>>,
}

pub struct Verdict {
    pub state: State,
    pub has_passed: bool,
    pub took: Duration,
}

impl JacobiCheck {
    pub fn start(state: State) -> Result<Self> {
        let start = |(offset, wanted): (i64, i32)| {
            let (jacobi, sum, began) = (Jacobi::load()?, state.residue.plus(offset), Instant::now());
            Ok(background::thread("jacobi", move || (!sum.is_zero() && jacobi.of(&sum) != -wanted, began.elapsed()))?)
        };
        Ok(Self { threads: SYMBOLS.into_iter().map(start).collect::<Result<_>>()?, state })
    }

    pub fn is_finished(&self) -> bool {
        self.threads.iter().all(JoinHandle::is_finished)
    }

    /// Waits for the threads.
    pub fn verdict(self) -> Result<Verdict> {
        let mut verdict = Verdict { state: self.state, has_passed: true, took: Duration::ZERO };
        for thread in self.threads {
            let (is_right, took) = thread.join().map_err(|_| anyhow!("the thread for the Jacobi symbol panicked"))?;
            (verdict.has_passed, verdict.took) = (verdict.has_passed && is_right, verdict.took.max(took));
        }
        verdict.state.residue.ensure_intact().map(|()| verdict)
    }
}
