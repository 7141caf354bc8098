//! One device's thread: has its kernels built, mines with the one that the job needs, and tells a device
//! that is bad from one that cannot do some work.
//!
//! A failure first costs only its algorithm. The device is quarantined when no algorithm is left, or
//! when one that worked now fails its self-test too.

use super::{
    engine::{Engine, Post},
    workshop::{Wait, Workshop},
};
use crate::{mining::pow::Algorithm, rig::station::Orders, status::DeviceState};
use anyhow::{Context, Result, anyhow};
use std::{
    collections::BTreeMap,
    panic,
    panic::AssertUnwindSafe,
    sync::atomic::Ordering::Relaxed,
    thread,
    time::{Duration, Instant},
};
use tracing::{error, info};

const NAP: Duration = Duration::from_millis(20);
/// How long the first build waits for a job to say which kernel is needed.
const FIRST_JOB_PATIENCE: Duration = Duration::from_millis(500);

struct Worker<'a> {
    post: &'a Post,
    /// Those of all pools, the best pool's first.
    algorithms: Vec<Algorithm>,
    engines: BTreeMap<Algorithm, Engine>,
    workshop: Workshop,
}

/// Returns when told to stop.
pub fn run(post: &Post) {
    let (control, mut quarantine) = (&post.control, Wait::default());
    while !control.stop.load(Relaxed) {
        let workshop = Workshop::new(control.device.clone(), control.orders.lock().gpu.clone());
        let mut worker = Worker { post, algorithms: Vec::new(), engines: BTreeMap::new(), workshop };
        let shift = panic::catch_unwind(AssertUnwindSafe(|| worker.work()));
        control.leave_driver();
        let Err(cause) = shift.unwrap_or_else(|_| Err(anyhow!("its thread panicked"))) else { return };

        let wait = quarantine.after_failure();
        error!("{} is quarantined for {} s: {cause:#}", control.device, wait.as_secs());
        control.stats.set_state(DeviceState::Quarantined);
        let until = Instant::now() + wait;
        post.board.redo(worker.engines.values_mut().flat_map(Engine::take_doubted));
        control.timed(wait, || drop(worker));
        while Instant::now() < until && !control.stop.load(Relaxed) {
            thread::sleep(5 * NAP);
        }
    }
}

impl Worker<'_> {
    /// Returns when told to stop. An error is the device's.
    fn work(&mut self) -> Result<()> {
        let Post { control, board, .. } = self.post;
        self.follow_orders();
        control.stats.set_state(DeviceState::Starting);
        board.job(FIRST_JOB_PATIENCE);
        while !control.stop.load(Relaxed) {
            if control.has_new_orders.load(Relaxed) {
                self.follow_orders();
            }
            self.collect_builds()?;
            let needed = board.job(Duration::ZERO).map(|job| job.template.header.algorithm());
            self.start_builds(needed)?;
            control.stats.set_state(self.idle_state(needed));
            match needed.filter(|algorithm| self.engines.contains_key(algorithm)) {
                Some(algorithm) => self.mine(algorithm)?,
                None if needed.is_some() => thread::sleep(NAP),
                None => drop(board.job(NAP)),
            }
        }
        Ok(())
    }

    fn follow_orders(&mut self) {
        let control = &self.post.control;
        control.has_new_orders.store(false, Relaxed);
        let Orders { gpu: settings, algorithms } = control.orders.lock().clone();
        let builds_alike = control.builds_alike(&self.workshop.settings, &settings);
        let kept = if builds_alike { &algorithms[..] } else { &[] };
        control.timed(settings.hang_after, || {
            self.engines.retain(|algorithm, _| kept.contains(algorithm));
            self.workshop.keep_only(kept);
        });
        *control.unsuited.lock() = self.workshop.unsuited();
        (self.workshop.settings, self.algorithms) = (settings, algorithms);
    }

    /// The kernel that is needed never waits for another. The others come one at a time.
    fn start_builds(&mut self, needed: Option<Algorithm>) -> Result<()> {
        let urgent =
            needed.filter(|&algorithm| !self.engines.contains_key(&algorithm) && self.workshop.may_start(algorithm));
        let next = urgent.or_else(|| self.workshop.next_of(&self.missing()));
        next.map_or(Ok(()), |algorithm| self.workshop.start(algorithm))
    }

    fn missing(&self) -> Vec<Algorithm> {
        self.algorithms.iter().copied().filter(|algorithm| !self.engines.contains_key(algorithm)).collect()
    }

    fn collect_builds(&mut self) -> Result<()> {
        while let Some((algorithm, result)) = self.workshop.collect() {
            match result {
                Ok(searcher) => {
                    info!("{} passed the {algorithm} self-test: {}", self.post.control.stats.id, searcher.describe());
                    let engine = Engine::new(self.post, algorithm, searcher, self.workshop.settings.launch);
                    self.engines.insert(algorithm, engine);
                    *self.post.control.unsuited.lock() = self.workshop.unsuited();
                }
                Err(cause) => self.set_aside(algorithm, cause)?,
            }
        }
        Ok(())
    }

    fn idle_state(&self, needed: Option<Algorithm>) -> DeviceState {
        // With no job, the best pool may have been passed over for this very device's sake.
        let wanted = needed.or(self.algorithms.first().copied());
        match needed {
            _ if wanted.is_some_and(|algorithm| self.workshop.unsuited().contains(&algorithm)) => DeviceState::Unsuited,
            None if self.engines.is_empty() => DeviceState::Starting,
            Some(algorithm) if !self.engines.contains_key(&algorithm) => DeviceState::Starting,
            _ => self.post.control.reason_to_rest().unwrap_or(DeviceState::Waiting),
        }
    }

    fn mine(&mut self, algorithm: Algorithm) -> Result<()> {
        let (post, control, spares) = (self.post, &self.post.control, self.missing());
        let Some(engine) = self.engines.get_mut(&algorithm) else { return Ok(()) };
        let mined = engine.mine(post, self.workshop.patience(), || {
            let is_called = control.stop.load(Relaxed) || control.has_new_orders.load(Relaxed);
            let has_spare_build = self.workshop.next_of(&spares).is_some();
            !(is_called
                || has_spare_build
                || self.workshop.ended_build().is_some()
                || control.reason_to_rest().is_some())
        });
        let Err(cause) = mined else {
            thread::sleep(NAP / 4);
            return Ok(());
        };
        post.board.redo(engine.take_doubted());
        let broken = self.engines.remove(&algorithm);
        control.timed(self.workshop.patience(), || drop(broken));
        self.set_aside(algorithm, cause)
    }

    fn set_aside(&mut self, algorithm: Algorithm, cause: anyhow::Error) -> Result<()> {
        let control = &self.post.control;
        let (wait, unsuited) = (self.workshop.set_aside(algorithm), self.workshop.unsuited());
        if self.algorithms.iter().all(|algorithm| unsuited.contains(algorithm)) {
            return Err(cause.context(algorithm));
        }
        error!("{} cannot mine {algorithm}: {cause:#}; trying again in {} s", control.device, wait.as_secs());
        *control.unsuited.lock() = unsuited;
        for (other, engine) in &mut self.engines {
            control.timed(self.workshop.patience(), || engine.self_test()).context(*other)?;
            engine.forget_errors(self.post);
        }
        Ok(())
    }
}
