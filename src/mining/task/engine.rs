//! One algorithm made ready on a device: keeps it fed, and judges what comes back.

use super::{
    auditor,
    auditor::{Auditor, Failure},
    verifier::{Find, Verifier},
};
use crate::{
    mining::{
        algorithm,
        pow::Algorithm,
        search::{IN_FLIGHT, KnownAnswer, Pacer, Scan, Searcher, selftest},
        work::{Board, Job, Lease},
    },
    rig::station::Control,
    status::{DeviceState, Stats},
};
use anyhow::{Result, bail};
use std::{
    collections::VecDeque,
    sync::Arc,
    time::{Duration, Instant},
};
use tracing::{debug, error, warn};

/// A device's place in the miner: where its work comes from, and where its finds go.
pub struct Post {
    pub control: Arc<Control>,
    pub board: Arc<Board>,
    pub stats: Arc<Stats>,
    pub verifier: Verifier,
}

pub struct Engine {
    algorithm: Algorithm,
    searcher: Box<dyn Searcher>,
    pacer: Pacer,
    auditor: Auditor,
    /// The oldest first.
    launches: VecDeque<Launch>,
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

impl Engine {
    pub fn new(post: &Post, algorithm: Algorithm, searcher: Box<dyn Searcher>, launch: Duration) -> Self {
        let pacer = Pacer::new(searcher.launch_sizes(), launch);
        let auditor = Auditor::new(post.control.stats.hardware_errors(), Instant::now());
        Self { algorithm, searcher, pacer, auditor, launches: VecDeque::new() }
    }

    pub fn self_test(&mut self) -> Result<()> {
        selftest::quick(self.searcher.as_mut(), algorithm::recipe(self.algorithm))
    }

    /// The device's refuted finds so far were another algorithm's.
    pub fn forget_errors(&mut self, post: &Post) {
        self.auditor.forget_errors(post.control.stats.hardware_errors());
    }

    /// The ranges that it was given and that no good check has followed.
    pub fn take_doubted(&mut self) -> Vec<Lease> {
        let unfinished = self.launches.drain(..).filter_map(|launch| match launch.purpose {
            Purpose::Mine(lease) => Some(lease),
            Purpose::Check(_) => None,
        });
        unfinished.chain(self.auditor.take_unchecked()).collect()
    }

    /// Keeps the device's queue full until there is no more work of this algorithm, or `goes_on` says no.
    /// A call into the driver may take `patience`.
    pub fn mine(&mut self, post: &Post, patience: Duration, mut goes_on: impl FnMut() -> bool) -> Result<()> {
        let (control, mut last_job) = (&post.control, None);
        loop {
            while self.launches.len() < IN_FLIGHT && goes_on() {
                let Some(launch) = self.next_launch(post, &mut last_job) else { break };
                let scan = launch.scan;
                self.launches.push_back(launch);
                control.timed(patience, || self.searcher.start(&scan))?;
            }
            let Some(launch) = self.launches.front() else { return Ok(()) };
            control.stats.set_algorithm(self.algorithm);
            control.stats.set_state(DeviceState::Mining);
            // The launch before has just ended, so this one is what the device works on now.
            if let Some(arrived) = launch.new_block {
                post.stats.count_block_switch(arrived.elapsed());
            }
            let is_void = || matches!(&launch.purpose, Purpose::Mine(lease) if lease.work.job.is_void());
            let finds = control.timed(patience, || self.searcher.finish_unless(&is_void))?;
            if control.stats.state() == DeviceState::Hung {
                warn!("{} answers again", control.device);
            }
            if let (Some(launch), Some(finds)) = (self.launches.pop_front(), finds)
                && let Err(failure) = self.conclude(post, launch, finds)
            {
                Self::recover(post, failure)?;
            }
        }
    }

    fn next_launch(&mut self, post: &Post, last_job: &mut Option<Arc<Job>>) -> Option<Launch> {
        let (job, queued) = (post.board.job(Duration::ZERO)?, Instant::now());
        if let Some(count) = self.auditor.take_due_check(post.control.stats.hardware_errors(), queued) {
            let question =
                KnownAnswer::random(algorithm::recipe(self.algorithm), count.min(*self.searcher.launch_sizes().end()));
            return Some(Launch { scan: question.scan, purpose: Purpose::Check(question), queued, new_block: None });
        }
        let watched = |job: &Job| auditor::watched_target(job.target, self.pacer.hashes_per_second());
        let lease = post.board.lease(self.algorithm, self.pacer.next_count(watched(&job)))?;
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

    fn conclude(&mut self, post: &Post, launch: Launch, finds: Vec<u32>) -> Result<(), Failure> {
        let (device, target) = (&post.control.stats, launch.scan.target);
        match launch.purpose {
            Purpose::Check(question) => {
                self.auditor.checked(question.check(&finds), device.hardware_errors())?;
                debug!("{} passed a known-answer check of {} nonces", device.id, launch.scan.count);
                device.count_check(true);
                Ok(())
            }
            Purpose::Mine(mut lease) => {
                self.pacer.finished(lease.count, launch.queued, Instant::now());
                post.stats.count_hashes(device, lease.count.into());
                let new_finds: Vec<u32> =
                    finds.iter().copied().filter(|nonce| !lease.reported.contains(nonce)).collect();
                for &nonce in &new_finds {
                    post.verifier.check(Find { work: lease.work.clone(), nonce, target, device: device.clone() });
                }
                lease.reported.extend(new_finds);
                self.auditor.scanned(lease, target, finds.len())
            }
        }
    }

    fn recover(post: &Post, Failure { cause, doubted, ends_in_quarantine }: Failure) -> Result<()> {
        post.control.stats.count_check(false);
        let redone = post.board.redo(doubted);
        error!("{} failed a check: {cause:#}; scanning {redone} ranges again", post.control.device);
        if ends_in_quarantine {
            bail!("it failed three checks in a row");
        }
        Ok(())
    }
}
