//! One task's mining on one device: has the kernels built, mines with the one that the job needs, and tells
//! a device that is bad from one that cannot do some work.
//!
//! A failure first costs only its algorithm. The device is unsuited for the task when no algorithm is
//! left, and at fault when one that worked now fails its self-test too.

use super::{
    Miner,
    build_queue::Workshop,
    engine::{Engine, Post},
};
use crate::{
    mining::{
        algorithm,
        pow::{Algorithm, Era},
        search::NoRoom,
    },
    rig::{Device, Ended, Fault, Guard, Order, POLL_INTERVAL, Worker},
    status::DeviceState,
};
use anyhow::Context;
use std::{
    collections::{HashMap, HashSet},
    mem,
    sync::Arc,
    thread,
    time::Duration,
};
use tracing::{error, info};

/// How long the first build waits for a job to say which kernel is needed.
const FIRST_JOB_TIMEOUT: Duration = Duration::from_millis(500);

pub struct MiningWorker {
    miner: Arc<Miner>,
    device: Device,
    /// The task's, as of the last look.
    algorithms: Vec<Algorithm>,
    engines: HashMap<Algorithm, Engine>,
    workshop: Workshop,
    /// These did not fit beside the others, and are built only when a job needs them.
    crowded_out: HashSet<Algorithm>,
    /// False while it runs, and so for good after a fault or a panic.
    is_trusted: bool,
}

impl Worker for MiningWorker {
    fn run(&mut self, guard: &Guard) -> Result<Ended, Fault> {
        self.is_trusted = false;
        if self.engines.is_empty() {
            guard.status().set_state(DeviceState::Starting);
            self.miner.board.job(FIRST_JOB_TIMEOUT);
        }
        while guard.order() != Order::Stop && !self.miner.account.ledger.has_met_quota() {
            if has_news(guard, &self.miner, &self.workshop, &self.algorithms) {
                self.follow_news(guard);
            }
            let era = self.miner.board.job(Duration::ZERO).map(|job| job.template.header.era());
            let fitting = era.filter(|&era| !self.miner.oversized.includes(&self.device, era));
            let needed = fitting.map(|era| era.algorithm);
            self.collect_builds(guard, needed)?;
            if guard.reason_to_rest().is_none() {
                // The host's part takes seconds, and need not wait for the kernels.
                fitting.map(|era| algorithm::recipe(era.algorithm).lay_groundwork(era));
                self.start_build(needed)?;
            }
            guard.status().set_state(self.idle_state(guard, era));
            match needed.filter(|algorithm| self.engines.contains_key(algorithm)) {
                Some(algorithm) => self.mine(guard, algorithm)?,
                None if era.is_some() => thread::sleep(POLL_INTERVAL),
                None => drop(self.miner.board.job(POLL_INTERVAL)),
            }
        }
        self.is_trusted = true;
        Ok(if self.miner.account.ledger.has_met_quota() { Ended::Finished } else { Ended::Stopped })
    }
}

impl Drop for MiningWorker {
    fn drop(&mut self) {
        if !self.is_trusted {
            self.miner.board.redo(self.engines.values_mut().flat_map(Engine::take_doubted));
            // The rig now keeps the time until the next try.
            self.miner.unsuited.keep_only(&self.device, &[]);
        }
    }
}

/// Whether a reload has changed the device's settings or the task's algorithms.
fn has_news(guard: &Guard, miner: &Miner, workshop: &Workshop, algorithms: &[Algorithm]) -> bool {
    !Arc::ptr_eq(&guard.settings(), &workshop.settings) || *miner.algorithms.lock() != algorithms
}

impl MiningWorker {
    pub fn new(miner: Arc<Miner>, device: Device) -> Self {
        Self {
            miner,
            device,
            algorithms: Vec::new(),
            engines: HashMap::new(),
            workshop: Workshop::default(),
            crowded_out: HashSet::new(),
            is_trusted: true,
        }
    }

    fn follow_news(&mut self, guard: &Guard) {
        let is_first_look = self.algorithms.is_empty();
        self.algorithms = self.miner.algorithms.lock().clone();
        let before = mem::replace(&mut self.workshop.settings, guard.settings());
        let now = &self.workshop.settings;
        let builds_alike =
            before.launch == now.launch && (self.device.opencl().is_none() || before.choices == now.choices);
        let kept = if builds_alike || is_first_look { &self.algorithms[..] } else { &[] };
        guard.timed(now.hang_after, || {
            self.engines.retain(|algorithm, _| kept.contains(algorithm));
            self.workshop.keep_only(kept);
        });
        self.miner.unsuited.keep_only(&self.device, kept);
    }

    fn may_build(&self, algorithm: Algorithm) -> bool {
        !self.engines.contains_key(&algorithm)
            && !self.workshop.is_building(algorithm)
            && !self.miner.unsuited.is_waiting(&self.device, algorithm)
    }

    /// The algorithms to build in spare time.
    fn spares(&self) -> impl Iterator<Item = Algorithm> {
        let missing = self.algorithms.iter().filter(|algorithm| !self.engines.contains_key(algorithm));
        missing.filter(|algorithm| !self.crowded_out.contains(algorithm)).copied()
    }

    /// The kernel that is needed never waits for another. The others come one at a time.
    fn start_build(&mut self, needed: Option<Algorithm>) -> Result<(), Fault> {
        let spares = self.spares().filter(|_| self.workshop.is_idle());
        let Some(next) = needed.into_iter().chain(spares).find(|&algorithm| self.may_build(algorithm)) else {
            return Ok(());
        };
        self.workshop.start(&self.device, next).context("cannot start a thread").map_err(Fault::Device)
    }

    fn collect_builds(&mut self, guard: &Guard, needed: Option<Algorithm>) -> Result<(), Fault> {
        while let Some((algorithm, result)) = self.workshop.collect() {
            match result {
                Ok(searcher) => {
                    info!("{} passed the {algorithm} self-test: {}", self.device.id(), searcher.describe());
                    let post = Post { guard, miner: &self.miner };
                    self.engines.insert(algorithm, Engine::new(&post, algorithm, searcher));
                    self.miner.unsuited.passed(&self.device, algorithm);
                }
                Err(cause) if NoRoom::may_end(&cause) && self.takes_turns(guard, algorithm, needed) => {
                    self.log_turn_taking(algorithm);
                }
                Err(cause) => self.set_aside(guard, algorithm, cause)?,
            }
        }
        Ok(())
    }

    /// For an algorithm that found no memory: whether it can have some when a job needs it. If one does
    /// now, the other tasks give up theirs, and after them this task's other algorithms.
    fn takes_turns(&mut self, guard: &Guard, algorithm: Algorithm, needed: Option<Algorithm>) -> bool {
        self.crowded_out.insert(algorithm);
        if needed != Some(algorithm) {
            // If this was a second try, only a job can give it a real one, so its pools must not be passed over.
            self.miner.unsuited.passed(&self.device, algorithm);
            return true;
        } else if guard.make_room() {
            return true;
        }
        let others: HashMap<_, _> = self.engines.extract_if(|own, _| *own != algorithm).collect();
        let had_company = !others.is_empty() || !self.workshop.is_idle();
        self.crowded_out.extend(others.keys());
        guard.release(others);
        had_company
    }

    fn log_turn_taking(&self, algorithm: Algorithm) {
        info!("{} has no room for {algorithm} beside its other work, so they take turns", self.device.id());
    }

    fn idle_state(&self, guard: &Guard, era: Option<Era>) -> DeviceState {
        let needed = era.map(|era| era.algorithm);
        // With no job, the best pool may have been passed over for this very device's sake.
        let limit =
            needed.or(self.algorithms.first().copied()).and_then(|wanted| self.miner.limit(&self.device, wanted));
        match needed {
            _ if limit.is_some_and(|first| era.is_none_or(|era| era.epoch >= first)) => DeviceState::Unsuited,
            None if self.engines.is_empty() && !self.workshop.is_idle() => DeviceState::Starting,
            Some(algorithm) if self.workshop.is_building(algorithm) => DeviceState::Starting,
            _ => guard.idle_state(),
        }
    }

    fn mine(&mut self, guard: &Guard, algorithm: Algorithm) -> Result<(), Fault> {
        let spares = Vec::from_iter(self.spares());
        let Self { miner, device, algorithms, engines, workshop, .. } = self;
        let Some(engine) = engines.get_mut(&algorithm) else { return Ok(()) };
        let mined = engine.mine(&Post { guard, miner }, workshop.time_limit(), || {
            let has_spare_build =
                workshop.is_idle() && spares.iter().any(|&spare| !miner.unsuited.is_waiting(device, spare));
            guard.order() == Order::Go
                && !has_news(guard, miner, workshop, algorithms)
                && !has_spare_build
                && !miner.account.ledger.has_met_quota()
                && workshop.ended_build().is_none()
        });
        let Err(cause) = mined else {
            thread::sleep(POLL_INTERVAL / 4);
            return Ok(());
        };
        if let Some(lack) = cause.downcast_ref() {
            self.lacks_room(guard, lack);
            return Ok(());
        }
        miner.board.redo(engine.take_doubted());
        let broken = engines.remove(&algorithm);
        guard.timed(workshop.time_limit(), || drop(broken));
        self.set_aside(guard, algorithm, cause)
    }

    /// The device's other work makes way for a DAG that could fit. Failing that, the epoch is set aside.
    fn lacks_room(&mut self, guard: &Guard, lack: &NoRoom) {
        let algorithm = lack.era.algorithm;
        if lack.refusal.is_some() && !self.workshop.is_idle() {
            // What is being built can give its memory back only once it is done.
            return thread::sleep(POLL_INTERVAL);
        } else if lack.refusal.is_some() && self.takes_turns(guard, algorithm, Some(algorithm)) {
            return self.log_turn_taking(algorithm);
        }
        let wait = self.miner.oversized.note(&self.device, lack);
        let next_try = wait.map_or(String::new(), |wait| format!("; trying again in {} s", wait.as_secs()));
        error!("{} cannot mine this {algorithm} chain: {lack}{next_try}", self.device);
    }

    fn set_aside(&mut self, guard: &Guard, algorithm: Algorithm, cause: anyhow::Error) -> Result<(), Fault> {
        let unsuited = self.miner.unsuited.of(&self.device);
        if self.algorithms.iter().all(|other| *other == algorithm || unsuited.contains(other)) {
            return Err(Fault::Unsuited(cause.context(algorithm)));
        }
        self.crowded_out.remove(&algorithm);
        let wait = self.miner.unsuited.set_aside(&self.device, algorithm);
        error!("{} cannot mine {algorithm}: {cause:#}; trying again in {} s", self.device, wait.as_secs());
        for (other, engine) in &mut self.engines {
            guard
                .timed(guard.settings().build_timeout(), || engine.self_test())
                .context(*other)
                .map_err(Fault::Device)?;
            engine.forget_errors(&Post { guard, miner: &self.miner });
        }
        Ok(())
    }
}
