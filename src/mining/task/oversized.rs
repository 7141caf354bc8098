//! The DAGs that a device has no room for. That costs it neither the algorithm, whose other chains may be
//! younger, nor its good name.

use crate::{
    mining::{
        pow::{Algorithm, DatasetKey},
        search::NoRoom,
    },
    rig::{Device, RetryTimer},
};
use parking_lot::Mutex;
use std::{collections::HashMap, time::Duration};

/// By device and algorithm.
#[derive(Default)]
pub struct Oversized(Mutex<HashMap<(String, Algorithm), Limits>>);

/// Each is the first epoch that does not fit.
#[derive(Default)]
struct Limits {
    permanent: Option<u32>,
    /// While the setback lasts, since another program may give memory back.
    temporary: Option<u32>,
    retry: RetryTimer,
}

impl Oversized {
    /// Returns the time until the next try, if one is of any use.
    pub fn note(&self, device: &Device, NoRoom { dataset, refusal, .. }: &NoRoom) -> Option<Duration> {
        let mut all = self.0.lock();
        let limits = all.entry((device.id(), dataset.algorithm)).or_default();
        if refusal.is_none() {
            limits.permanent = limits.permanent.into_iter().chain([dataset.epoch]).min();
            return None;
        }
        limits.temporary = Some(dataset.epoch);
        Some(limits.retry.fail())
    }

    pub fn first_epoch(&self, device: &Device, algorithm: Algorithm) -> Option<u32> {
        let all = self.0.lock();
        let limits = all.get(&(device.id(), algorithm))?;
        limits.permanent.into_iter().chain(limits.temporary.filter(|_| limits.retry.is_waiting())).min()
    }

    pub fn includes(&self, device: &Device, dataset: DatasetKey) -> bool {
        self.first_epoch(device, dataset.algorithm).is_some_and(|first| dataset.epoch >= first)
    }
}
