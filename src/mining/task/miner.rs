//! What the devices of one mining task share.

use super::{unsuited::Unsuited, verifier::Verifier};
use crate::{
    mining::{pow::Algorithm, shares::Account, work::Board},
    rig::Device,
};
use parking_lot::Mutex;
use std::{collections::HashSet, io, sync::Arc};

pub struct Miner {
    pub account: Arc<Account>,
    pub board: Arc<Board>,
    /// Those of all its pools, the best pool's first. Each is made ready, so that a failover finds it built.
    pub algorithms: Mutex<Vec<Algorithm>>,
    pub(super) verifier: Verifier,
    pub(super) unsuited: Unsuited,
}

impl Miner {
    pub fn new(account: Arc<Account>) -> io::Result<Arc<Self>> {
        Ok(Arc::new(Self {
            verifier: Verifier::start(account.clone())?,
            account,
            board: Arc::default(),
            algorithms: Mutex::default(),
            unsuited: Unsuited::default(),
        }))
    }

    /// The algorithms that none of these devices can mine for now.
    pub fn unmineable(&self, devices: &[&Device]) -> HashSet<Algorithm> {
        let unsuited = devices.iter().map(|device| self.unsuited.of(device));
        unsuited.reduce(|common, own| &common & &own).unwrap_or_default()
    }

    /// Whether every find that a device has reported so far has been checked.
    pub fn has_drained(&self) -> bool {
        self.verifier.is_idle()
    }
}
