//! A pool's job, and one header of it.

use super::{Share, Template};
use crate::{
    pow::{Header, Target},
    status::PoolStats,
};
use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::Instant,
};

/// The way back to the connection that issued a job.
pub trait Outlet: Send + Sync {
    /// Blocks while the connection's queue is full, which slows the devices instead of losing shares.
    fn submit(&self, share: Share);
    /// The job's headers are running out.
    fn want_work(&self);
}

/// Shared by the jobs that become void together: at a new block, or when their connection ends.
pub struct Epoch {
    pub began: Instant,
    over: AtomicBool,
}

impl Epoch {
    pub fn new() -> Arc<Self> {
        Arc::new(Self { began: Instant::now(), over: AtomicBool::new(false) })
    }

    pub fn end(&self) {
        self.over.store(true, Relaxed);
    }
}

pub struct Job {
    pub id: String,
    pub template: Template,
    pub target: Target,
    pub received: Instant,
    pub epoch: Arc<Epoch>,
    pub pool: Arc<PoolStats>,
    pub outlet: Arc<dyn Outlet>,
}

impl Job {
    pub fn is_void(&self) -> bool {
        self.epoch.over.load(Relaxed)
    }
}

/// Immutable, so a nonce can never be paired with a job other than its own.
pub struct Work {
    pub job: Arc<Job>,
    pub header: Header,
    pub extranonce: Vec<u8>,
}
