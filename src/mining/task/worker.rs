//! One task's mining on one device: builds the kernels, mines with the one that the job needs, and tells a faulty
//! device from one that cannot run some algorithm.
//!
//! At first, a failure only sets its algorithm aside. The device is unsuited for the task when no algorithm is left,
//! and faulty when an algorithm that worked before now fails its self-test too.

use super::{Miner, build_queue::BuildQueue, engine::Engine};
use crate::{
    compute,
    mining::{
        algorithm,
        pow::{Algorithm, DatasetKey},
        search::NoRoom,
    },
    rig::{Device, DeviceContext, Ended, Fault, POLL_INTERVAL, RunState, Worker},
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
use tracing::{error, info, warn};

/// How long the first build waits for a job to say which kernel is needed.
const FIRST_JOB_TIMEOUT: Duration = Duration::from_millis(500);

pub struct MiningWorker {
    miner: Arc<Miner>,
    device: Device,
    /// The task's algorithms, as of the last reload.
    algorithms: Vec<Algorithm>,
    engines: HashMap<Algorithm, Engine>,
    builds: BuildQueue,
    /// Algorithms that did not fit in memory beside the others. They are built only when a job needs them.
    evicted: HashSet<Algorithm>,
    /// Algorithms that did not fit in memory even alone. Their next build is of the smallest variant.
    short_of_memory: HashSet<Algorithm>,
    /// False during `run`, so it stays false after a fault or a panic.
    is_trusted: bool,
}

impl Worker for MiningWorker {
    fn run(&mut self, ctx: &DeviceContext) -> Result<Ended, Fault> {
        self.is_trusted = false;
        if self.engines.is_empty() {
            ctx.status().set_state(DeviceState::Starting);
            self.miner.allocator.job(FIRST_JOB_TIMEOUT);
        }
        while ctx.run_state() != RunState::Stop && !self.miner.account.ledger.has_met_quota() {
            if is_outdated(ctx, &self.miner, &self.builds, &self.algorithms) {
                self.apply_reload(ctx);
            }
            let dataset = self.miner.allocator.job(Duration::ZERO).map(|job| job.template.header.dataset());
            let fitting = dataset.filter(|&dataset| !self.miner.limits.is_too_large(&self.device, dataset));
            let needed = fitting.map(|dataset| dataset.algorithm);
            self.collect_builds(ctx, needed)?;
            if ctx.reason_to_idle().is_none() {
                // The light cache takes seconds to build, and need not wait for the kernels.
                fitting.map(|dataset| algorithm::implementation(dataset.algorithm).request_light_cache(dataset));
                self.start_build(needed)?;
            }
            ctx.status().set_state(self.idle_state(ctx, dataset));
            match needed.filter(|algorithm| self.engines.contains_key(algorithm)) {
                Some(algorithm) => self.mine(ctx, algorithm)?,
                None if dataset.is_some() => thread::sleep(POLL_INTERVAL),
                None => drop(self.miner.allocator.job(POLL_INTERVAL)),
            }
        }
        self.end_tuning(ctx, None);
        self.is_trusted = true;
        Ok(if self.miner.account.ledger.has_met_quota() { Ended::Finished } else { Ended::Stopped })
    }
}

impl Drop for MiningWorker {
    fn drop(&mut self) {
        if !self.is_trusted {
            self.miner.allocator.redo(self.engines.values_mut().flat_map(Engine::take_unverified));
            // From here on, the rig decides when to try again.
            self.miner.limits.forget_failures(&self.device, &[]);
        }
    }
}

/// Whether a reload has changed the device's settings or the task's algorithms.
fn is_outdated(ctx: &DeviceContext, miner: &Miner, builds: &BuildQueue, algorithms: &[Algorithm]) -> bool {
    !Arc::ptr_eq(&ctx.settings(), &builds.settings) || *miner.algorithms.lock() != algorithms
}

impl MiningWorker {
    pub fn new(miner: Arc<Miner>, device: Device) -> Self {
        Self {
            miner,
            device,
            algorithms: Vec::new(),
            engines: HashMap::new(),
            builds: BuildQueue::default(),
            evicted: HashSet::new(),
            short_of_memory: HashSet::new(),
            is_trusted: true,
        }
    }

    fn apply_reload(&mut self, ctx: &DeviceContext) {
        let is_first = self.algorithms.is_empty();
        self.algorithms = self.miner.algorithms.lock().clone();
        let before = mem::replace(&mut self.builds.settings, ctx.settings());
        let now = &self.builds.settings;
        let builds_alike = |&algorithm: &Algorithm| {
            let [before, now] =
                [&before, now].map(|settings| compute::configured(algorithm::implementation(algorithm), settings));
            is_first || self.device.opencl().is_none() || before == now
        };
        let kept = &Vec::from_iter(self.algorithms.iter().copied().filter(builds_alike));
        ctx.timed(now.hang_timeout, || {
            self.engines.retain(|algorithm, _| kept.contains(algorithm));
            self.builds.keep_only(kept);
        });
        self.miner.limits.forget_failures(&self.device, kept);
    }

    fn may_build(&self, algorithm: Algorithm) -> bool {
        !self.engines.contains_key(&algorithm)
            && !self.builds.is_building(algorithm)
            && !self.miner.limits.is_waiting(&self.device, algorithm)
    }

    /// The algorithms of the backup pools, to be built in the background.
    fn backups(&self) -> impl Iterator<Item = Algorithm> {
        let missing = self.algorithms.iter().filter(|algorithm| !self.engines.contains_key(algorithm));
        missing.filter(|algorithm| !self.evicted.contains(algorithm)).copied()
    }

    /// The kernel that the job needs is built at once. The others are built one at a time.
    fn start_build(&mut self, needed: Option<Algorithm>) -> Result<(), Fault> {
        let backups = self.backups().filter(|_| self.builds.is_idle());
        let Some(next) = needed.into_iter().chain(backups).find(|&algorithm| self.may_build(algorithm)) else {
            return Ok(());
        };
        let is_short_of_memory = self.short_of_memory.contains(&next);
        self.builds
            .start(&self.device, next, is_short_of_memory)
            .context("cannot start a thread")
            .map_err(Fault::Device)
    }

    fn collect_builds(&mut self, ctx: &DeviceContext, needed: Option<Algorithm>) -> Result<(), Fault> {
        while let Some((algorithm, result)) = self.builds.collect() {
            let was_smallest = self.short_of_memory.remove(&algorithm);
            match result {
                Ok(built) => {
                    self.engines.insert(algorithm, Engine::new(ctx, self.miner.clone(), algorithm, built));
                    self.miner.limits.of(&self.device, algorithm).has_failed = false;
                }
                Err(cause) if NoRoom::may_be_transient(&cause) && self.can_swap_in(ctx, algorithm, needed) => {
                    self.log_swapping(algorithm);
                }
                Err(cause) if NoRoom::may_be_transient(&cause) && !was_smallest => {
                    warn!(
                        "{}: the {algorithm} kernel failed: {cause:#}; falling back to the smallest variant",
                        self.device
                    );
                    self.short_of_memory.insert(algorithm);
                }
                Err(cause) => self.set_aside(ctx, algorithm, cause)?,
            }
        }
        Ok(())
    }

    /// After an algorithm ran out of memory: returns whether another try may succeed. If the job needs it now, the
    /// device's other tasks free their memory first, and then this task's other algorithms.
    fn can_swap_in(&mut self, ctx: &DeviceContext, algorithm: Algorithm, needed: Option<Algorithm>) -> bool {
        self.evicted.insert(algorithm);
        if needed != Some(algorithm) {
            // It is built again only for a job, so its pools must not be skipped for an earlier failure.
            self.miner.limits.of(&self.device, algorithm).has_failed = false;
            return true;
        } else if ctx.make_room() {
            return true;
        }
        let others: HashMap<_, _> = self.engines.extract_if(|own, _| *own != algorithm).collect();
        let had_others = !others.is_empty() || !self.builds.is_idle();
        self.evicted.extend(others.keys());
        ctx.release(others);
        had_others
    }

    fn log_swapping(&self, algorithm: Algorithm) {
        info!("{} has no room for {algorithm} beside its other work, so they take turns", self.device.id());
    }

    fn idle_state(&self, ctx: &DeviceContext, dataset: Option<DatasetKey>) -> DeviceState {
        let needed = dataset.map(|dataset| dataset.algorithm);
        // With no job, the best pool may have been skipped because this device cannot mine it.
        let wanted = needed.or(self.algorithms.first().copied());
        let limit = wanted.and_then(|wanted| self.miner.limits.of(&self.device, wanted).first_epoch());
        match needed {
            _ if limit.is_some_and(|first| dataset.is_none_or(|dataset| dataset.epoch >= first)) => {
                DeviceState::Unsuited
            }
            None if self.engines.is_empty() && !self.builds.is_idle() => DeviceState::Starting,
            Some(algorithm) if self.builds.is_building(algorithm) => DeviceState::Starting,
            _ => ctx.idle_state(),
        }
    }

    fn mine(&mut self, ctx: &DeviceContext, algorithm: Algorithm) -> Result<(), Fault> {
        self.end_tuning(ctx, Some(algorithm));
        let backups = Vec::from_iter(self.backups());
        let Self { miner, device, algorithms, engines, builds, .. } = self;
        let Some(engine) = engines.get_mut(&algorithm) else { return Ok(()) };
        let mined = engine.mine(ctx, !builds.is_idle(), || {
            let has_backup_to_build =
                builds.is_idle() && backups.iter().any(|&backup| !miner.limits.is_waiting(device, backup));
            ctx.run_state() == RunState::Run
                && !is_outdated(ctx, miner, builds, algorithms)
                && !has_backup_to_build
                && !miner.account.ledger.has_met_quota()
                && builds.ended_build().is_none()
        });
        let Err(cause) = mined else {
            // If the kernels cannot be built again, the build queue tries as it does at a start, and names the cause.
            let tuned = engines.remove(&algorithm).and_then(|engine| engine.tuned(ctx).ok());
            engines.extend(tuned.map(|engine| (algorithm, engine)));
            thread::sleep(POLL_INTERVAL / 4);
            return Ok(());
        };
        if let Some(no_room) = cause.downcast_ref() {
            self.handle_no_room(ctx, no_room);
            return Ok(());
        }
        miner.allocator.redo(engine.take_unverified());
        let broken = engines.remove(&algorithm);
        ctx.timed(builds.time_limit(), || drop(broken));
        self.set_aside(ctx, algorithm, cause)
    }

    /// An equal card may go on with the trials of an algorithm that this one has left.
    fn end_tuning(&mut self, ctx: &DeviceContext, mined: Option<Algorithm>) {
        let others = self.engines.iter_mut().filter(|(algorithm, _)| Some(**algorithm) != mined);
        others.filter_map(|(_, engine)| engine.tuning.take()).for_each(|tuning| ctx.release(tuning));
    }

    /// Frees the device's other buffers for a DAG that could fit. Failing that, sets the epoch aside.
    fn handle_no_room(&mut self, ctx: &DeviceContext, no_room: &NoRoom) {
        let algorithm = no_room.dataset.algorithm;
        if no_room.refusal.is_some() && !self.builds.is_idle() {
            // A build in progress can free its memory only once it is done.
            return thread::sleep(POLL_INTERVAL);
        } else if no_room.refusal.is_some() && self.can_swap_in(ctx, algorithm, Some(algorithm)) {
            return self.log_swapping(algorithm);
        }
        let wait = self.miner.limits.of(&self.device, algorithm).record_no_room(no_room);
        let next_try = wait.map_or(String::new(), |wait| format!("; trying again in {} s", wait.as_secs()));
        error!("{} cannot mine this {algorithm} chain: {no_room}{next_try}", self.device);
    }

    fn set_aside(&mut self, ctx: &DeviceContext, algorithm: Algorithm, cause: anyhow::Error) -> Result<(), Fault> {
        let has_failed = |other| self.miner.limits.of(&self.device, other).has_failed;
        if self.algorithms.iter().all(|&other| other == algorithm || has_failed(other)) {
            return Err(Fault::Unsuited(cause.context(algorithm)));
        }
        self.evicted.remove(&algorithm);
        let wait = self.miner.limits.of(&self.device, algorithm).record_failure();
        error!("{} cannot mine {algorithm}: {cause:#}; trying again in {} s", self.device, wait.as_secs());
        for (other, engine) in &mut self.engines {
            ctx.timed(ctx.settings().build_timeout(), || engine.self_test()).context(*other).map_err(Fault::Device)?;
            engine.forget_errors();
        }
        Ok(())
    }
}
