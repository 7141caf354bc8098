//! One device's thread: prepares it, keeps it fed, and quarantines it when it fails.

use super::{
    auditor::{self, Auditor, Failure},
    control::{Control, Orders},
    verifier::{Find, Verifier},
};
use crate::{
    config::GpuSettings,
    device::{IN_FLIGHT, KnownAnswer, Pacer, Scan, Searcher},
    pow::Algorithm,
    status::{DeviceState, Stats},
    work::{Board, Job, Lease},
};
use anyhow::{Result, anyhow, bail};
use std::{
    collections::{BTreeMap, VecDeque},
    panic::{self, AssertUnwindSafe},
    sync::{Arc, atomic::Ordering::Relaxed},
    thread,
    time::{Duration, Instant},
};
use tracing::{debug, error, info, warn};

const FIRST_QUARANTINE: Duration = Duration::from_secs(60);
const LONGEST_QUARANTINE: Duration = Duration::from_secs(3600);
/// Building a kernel may take this many times as long as a launch may.
const BUILD_PATIENCE: u32 = 10;
const NAP: Duration = Duration::from_millis(20);

pub struct Worker {
    pub control: Arc<Control>,
    pub board: Arc<Board>,
    pub stats: Arc<Stats>,
    pub verifier: Verifier,
}

/// An algorithm made ready on the device.
struct Engine {
    settings: GpuSettings,
    searcher: Box<dyn Searcher>,
    pacer: Pacer,
    auditor: Auditor,
}

struct Launch {
    scan: Scan,
    purpose: Purpose,
    queued: Instant,
    /// When the block arrived, if this launch is the device's first for it.
    new_block: Option<Instant>,
}

enum Purpose {
    Mine(Lease),
    Check(KnownAnswer),
}

impl Worker {
    pub fn run(self) {
        let (control, mut quarantine) = (&self.control, FIRST_QUARANTINE);
        let mut engines = BTreeMap::new();
        while !control.stop.load(Relaxed) {
            let began = Instant::now();
            let shift = panic::catch_unwind(AssertUnwindSafe(|| self.work(&mut engines)));
            control.leave_driver();
            let Err(cause) = shift.unwrap_or_else(|_| Err(anyhow!("its thread panicked"))) else { continue };

            quarantine = if began.elapsed() > LONGEST_QUARANTINE { FIRST_QUARANTINE } else { quarantine };
            error!("{} is quarantined for {} s: {cause:#}", control.device, quarantine.as_secs());
            control.stats.set_state(DeviceState::Quarantined);
            let until = Instant::now() + quarantine;
            self.board.redo(engines.values_mut().flat_map(|engine| engine.auditor.take_unchecked()));
            control.timed(quarantine, || engines.clear());
            while Instant::now() < until && !control.stop.load(Relaxed) {
                thread::sleep(5 * NAP);
            }
            quarantine = LONGEST_QUARANTINE.min(2 * quarantine);
        }
    }

    /// Returns when told to stop, or when new orders call for new kernels.
    fn work(&self, engines: &mut BTreeMap<Algorithm, Engine>) -> Result<()> {
        self.control.rebuild.store(false, Relaxed);
        let Orders { gpu: settings, algorithms } = self.control.orders.lock().clone();
        self.control.timed(settings.hang_after, || {
            engines.retain(|algorithm, engine| {
                algorithms.contains(algorithm) && self.control.builds_alike(&engine.settings, &settings)
            })
        });
        for &algorithm in algorithms.iter().take_while(|_| !self.should_return()) {
            if engines.contains_key(&algorithm) {
                continue;
            }
            match self.prepare(algorithm, settings) {
                Ok(engine) => drop(engines.insert(algorithm, engine)),
                // It may be only a backup pool's, so it costs the device nothing until a job needs it.
                Err(cause) if algorithms.len() > 1 => error!("{} cannot mine {cause:#}", self.control.device),
                Err(cause) => return Err(cause),
            }
        }
        while !self.should_return() {
            self.control.stats.set_state(self.reason_to_rest().unwrap_or(DeviceState::Waiting));
            let Some(algorithm) = self.board.job(NAP).map(|job| job.template.header.algorithm()) else { continue };
            match engines.get_mut(&algorithm) {
                Some(engine) => self.mine(engine, algorithm)?,
                None => drop(engines.insert(algorithm, self.prepare(algorithm, settings)?)),
            }
        }
        Ok(())
    }

    fn should_return(&self) -> bool {
        self.control.stop.load(Relaxed) || self.control.rebuild.load(Relaxed)
    }

    fn reason_to_rest(&self) -> Option<DeviceState> {
        let paused = self.control.pause.load(Relaxed).then_some(DeviceState::Paused);
        paused.or(self.control.too_hot.load(Relaxed).then_some(DeviceState::Cooling))
    }

    fn prepare(&self, algorithm: Algorithm, settings: GpuSettings) -> Result<Engine> {
        let Control { device, stats, .. } = &*self.control;
        stats.set_state(DeviceState::Starting);
        if device.opencl().is_some() {
            info!("{} is building and testing its {algorithm} kernel", device.id());
        }
        let searcher =
            self.control.timed(BUILD_PATIENCE * settings.hang_after, || device.searcher(algorithm, settings.tuning));
        let searcher = searcher.map_err(|error| error.context(algorithm))?;
        info!("{} passed the {algorithm} self-test: {}", device.id(), searcher.describe());
        let pacer = Pacer::new(searcher.launch_sizes(), settings.launch);
        Ok(Engine { settings, searcher, pacer, auditor: Auditor::new(stats.hardware_errors(), Instant::now()) })
    }

    /// Keeps the device's queue full until there is no more work of this algorithm, or a reason to stop.
    fn mine(&self, engine: &mut Engine, algorithm: Algorithm) -> Result<()> {
        let (mut launches, mut last_job) = (VecDeque::<Launch>::new(), None);
        loop {
            let patience = self.control.orders.lock().gpu.hang_after;
            while launches.len() < IN_FLIGHT && !self.should_return() && self.reason_to_rest().is_none() {
                let Some(launch) = self.next_launch(engine, algorithm, &mut last_job) else { break };
                self.control.timed(patience, || engine.searcher.start(&launch.scan))?;
                launches.push_back(launch);
            }
            let Some(launch) = launches.pop_front() else {
                thread::sleep(NAP / 4);
                return Ok(());
            };
            self.control.stats.set_algorithm(algorithm);
            self.control.stats.set_state(DeviceState::Mining);
            // The launch before has just ended, so this one is what the device works on now.
            if let Some(arrived) = launch.new_block {
                self.stats.count_block_switch(arrived.elapsed());
            }
            let is_void = || matches!(&launch.purpose, Purpose::Mine(lease) if lease.work.job.is_void());
            let finds = self.control.timed(patience, || engine.searcher.finish_unless(&is_void))?;
            if self.control.stats.state() == DeviceState::Hung {
                warn!("{} answers again", self.control.device);
            }
            if let Some(finds) = finds
                && let Err(failure) = self.conclude(engine, launch, finds)
            {
                self.recover(failure)?;
            }
        }
    }

    fn next_launch(
        &self,
        engine: &mut Engine,
        algorithm: Algorithm,
        last_job: &mut Option<Arc<Job>>,
    ) -> Option<Launch> {
        let (job, queued) = (self.board.job(Duration::ZERO)?, Instant::now());
        if let Some(count) = engine.auditor.take_due_check(self.control.stats.hardware_errors(), queued) {
            let question = KnownAnswer::random(algorithm, count.min(*engine.searcher.launch_sizes().end()));
            return Some(Launch { scan: question.scan, purpose: Purpose::Check(question), queued, new_block: None });
        }
        let watched = |job: &Job| auditor::watched_target(job.target, engine.pacer.hashes_per_second());
        let lease = self.board.lease(algorithm, engine.pacer.next_count(watched(&job)))?;
        let job = &lease.work.job;
        let scan = Scan {
            header: lease.work.header,
            target: watched(job),
            first_nonce: lease.first_nonce,
            count: lease.count,
        };
        let is_new_block = last_job
            .replace(job.clone())
            .is_some_and(|last| last.epoch.is_superseded() && Arc::ptr_eq(&last.pool, &job.pool));
        Some(Launch { scan, queued, new_block: is_new_block.then_some(job.epoch.began), purpose: Purpose::Mine(lease) })
    }

    fn conclude(&self, engine: &mut Engine, launch: Launch, finds: Vec<u32>) -> Result<(), Failure> {
        let (device, target) = (&self.control.stats, launch.scan.target);
        match launch.purpose {
            Purpose::Check(question) => {
                engine.auditor.checked(question.check(&finds), device.hardware_errors())?;
                debug!("{} passed a known-answer check of {} nonces", device.id, launch.scan.count);
                device.count_check(true);
                Ok(())
            }
            Purpose::Mine(mut lease) => {
                engine.pacer.finished(lease.count, launch.queued, Instant::now());
                self.stats.count_hashes(device, lease.count.into());
                let new_finds: Vec<u32> =
                    finds.iter().copied().filter(|nonce| !lease.reported.contains(nonce)).collect();
                for &nonce in &new_finds {
                    self.verifier.check(Find { work: lease.work.clone(), nonce, target, device: device.clone() });
                }
                lease.reported.extend(new_finds);
                engine.auditor.scanned(lease, target, finds.len())
            }
        }
    }

    fn recover(&self, Failure { cause, doubted, ends_in_quarantine }: Failure) -> Result<()> {
        self.control.stats.count_check(false);
        let redone = self.board.redo(doubted);
        error!("{} failed a check: {cause:#}; scanning {redone} ranges again", self.control.device);
        if ends_in_quarantine {
            bail!("it failed three checks in a row");
        }
        Ok(())
    }
}
