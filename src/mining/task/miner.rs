//! What the devices of one mining task share.

use super::{oversized::Oversized, unsuited::Unsuited, verifier::Verifier};
use crate::{
    mining::{pow::Algorithm, shares::Account, work::NonceAllocator},
    rig::Device,
};
use parking_lot::Mutex;
use std::{collections::HashMap, io, sync::Arc};

pub struct Miner {
    pub account: Arc<Account>,
    pub allocator: Arc<NonceAllocator>,
    /// Those of all its pools, the best pool's first. Each is made ready, so that a failover finds it built.
    pub algorithms: Mutex<Vec<Algorithm>>,
    pub(super) verifier: Verifier,
    pub(super) unsuited: Unsuited,
    pub(super) oversized: Oversized,
}

impl Miner {
    pub fn new(account: Arc<Account>) -> io::Result<Arc<Self>> {
        Ok(Arc::new(Self {
            verifier: Verifier::start(account.clone())?,
            account,
            allocator: NonceAllocator::with_random_start().into(),
            algorithms: Mutex::default(),
            unsuited: Unsuited::default(),
            oversized: Oversized::default(),
        }))
    }

    /// The epoch from which on the device cannot mine the algorithm for now: 0 if it cannot mine it at all.
    pub(super) fn limit(&self, device: &Device, algorithm: Algorithm) -> Option<u32> {
        self.unsuited.of(device).contains(&algorithm).then_some(0).or(self.oversized.first_epoch(device, algorithm))
    }

    /// The algorithms that none of these devices can mine for now, each with the epoch from which on that holds.
    pub fn unmineable(&self, devices: &[&Device]) -> HashMap<Algorithm, u32> {
        let common_limit = |algorithm| {
            let limits: Option<Vec<_>> = devices.iter().map(|device| self.limit(device, algorithm)).collect();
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
