//! What the devices of one mining task share.

use super::{limits::Limits, verifier::Verifier};
use crate::{
    mining::{pow::Algorithm, shares::Account, work::NonceAllocator},
    rig::Device,
};
use parking_lot::Mutex;
use std::{collections::HashMap, io, sync::Arc};

pub struct Miner {
    pub account: Arc<Account>,
    pub allocator: Arc<NonceAllocator>,
    /// The algorithms of the task's pools, in order of priority. All are built, so that a failover need not wait.
    pub algorithms: Mutex<Vec<Algorithm>>,
    pub(super) verifier: Verifier,
    pub(super) limits: Limits,
}

impl Miner {
    pub fn new(account: Arc<Account>) -> io::Result<Arc<Self>> {
        Ok(Arc::new(Self {
            verifier: Verifier::start(account.clone())?,
            account,
            allocator: NonceAllocator::with_random_start().into(),
            algorithms: Mutex::default(),
            limits: Limits::default(),
        }))
    }

    /// The algorithms that none of these devices can mine for now, each with the first epoch affected.
    pub fn unmineable(&self, devices: &[&Device]) -> HashMap<Algorithm, u32> {
        let common_limit = |algorithm| {
            let limits: Option<Vec<_>> =
                devices.iter().map(|device| self.limits.of(device, algorithm).first_epoch()).collect();
            Some((algorithm, limits?.into_iter().max()?))
        };
        let algorithms = self.algorithms.lock().clone();
        algorithms.into_iter().filter_map(common_limit).collect()
    }

    /// Whether every find that a device has reported so far has been checked.
    pub fn has_drained(&self) -> bool {
        self.verifier.is_idle()
    }
}
