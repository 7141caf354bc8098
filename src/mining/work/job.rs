//! A pool's job, and one header of it.

use super::Share;
use crate::mining::{
    pow::{Header, Target, Template},
    shares::PoolStats,
};
use std::{
    sync::{
        Arc, OnceLock,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::Instant,
};

/// Takes finds back to the connection that issued their job.
pub trait ShareSink: Send + Sync {
    /// Whether a find of this job is still worth submitting.
    fn admits(&self, job: &Job) -> bool {
        !job.is_void()
    }

    /// Called once for each find. A surplus find, such as a second block on one parent, is dropped uncounted.
    fn is_surplus(&self, _job: &Job) -> bool {
        false
    }

    /// Blocks while the connection's queue is full, which slows the devices instead of losing shares.
    fn submit(&self, share: Share);

    /// The job's headers are running out.
    fn want_work(&self);
}

/// Shared by the jobs that become void together: at a new block, or when their connection ends.
pub struct Generation {
    pub began: Instant,
    is_over: AtomicBool,
    is_superseded: AtomicBool,
    has_find: AtomicBool,
}

impl Generation {
    pub fn new() -> Arc<Self> {
        let [is_over, is_superseded, has_find] = Default::default();
        Arc::new(Self { began: Instant::now(), is_over, is_superseded, has_find })
    }

    /// The pool or the chain has moved on.
    pub fn supersede(&self) {
        self.is_superseded.store(true, Relaxed);
        self.abandon();
    }

    /// Its jobs are no longer mined, though nothing better is known.
    pub fn abandon(&self) {
        self.is_over.store(true, Relaxed);
    }

    /// Records a find, and returns whether there was an earlier one.
    pub fn note_find(&self) -> bool {
        self.has_find.swap(true, Relaxed)
    }

    pub fn is_over(&self) -> bool {
        self.is_over.load(Relaxed)
    }

    pub fn is_superseded(&self) -> bool {
        self.is_superseded.load(Relaxed)
    }
}

pub struct Job {
    pub id: String,
    pub template: Template,
    pub target: Target,
    pub received: Instant,
    pub generation: Arc<Generation>,
    pub pool: Arc<PoolStats>,
    pub sink: Arc<dyn ShareSink>,
    /// When its last nonce was handed out, if time brings no more.
    pub used_up: OnceLock<Instant>,
}

impl Job {
    pub fn is_void(&self) -> bool {
        self.generation.is_over()
    }
}

/// Immutable, so a nonce can never be paired with a job other than its own.
pub struct Work {
    pub job: Arc<Job>,
    pub header: Header,
    pub extranonce: Vec<u8>,
}
