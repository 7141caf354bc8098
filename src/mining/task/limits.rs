//! What each device cannot mine for now: algorithms that failed on it, and DAGs that it has no room for.
//!
//! Neither counts against the device, which may do other work well. Each is tried again later, if that can help.

use crate::{
    mining::{
        pow::{Algorithm, DatasetKey},
        search::NoRoom,
    },
    rig::{Device, RetryTimer},
};
use parking_lot::{MappedMutexGuard, Mutex, MutexGuard};
use std::{collections::HashMap, time::Duration};

/// By device id and algorithm.
#[derive(Default)]
pub struct Limits(Mutex<HashMap<(String, Algorithm), Limit>>);

#[derive(Default)]
pub struct Limit {
    /// The algorithm has failed, and has not passed a self-test since.
    pub has_failed: bool,
    retry: RetryTimer,
    /// The first epoch that would not fit even on an empty device.
    too_large_from: Option<u32>,
    /// The first epoch whose allocation failed. It counts only while `memory_retry` waits, since another program may
    /// free memory.
    refused_from: Option<u32>,
    memory_retry: RetryTimer,
}

impl Limits {
    /// The result holds the lock, so drop it before the next call.
    pub fn of(&self, device: &Device, algorithm: Algorithm) -> MappedMutexGuard<'_, Limit> {
        MutexGuard::map(self.0.lock(), |limits| limits.entry((device.id(), algorithm)).or_default())
    }

    pub fn is_too_large(&self, device: &Device, dataset: DatasetKey) -> bool {
        self.of(device, dataset.algorithm).first_oversized_epoch().is_some_and(|first| dataset.epoch >= first)
    }

    /// Whether a failed algorithm must still wait for its next try.
    pub fn is_waiting(&self, device: &Device, algorithm: Algorithm) -> bool {
        self.of(device, algorithm).retry.is_waiting()
    }

    /// Forgets the device's failures at all algorithms but `kept`.
    pub fn forget_failures(&self, device: &Device, kept: &[Algorithm]) {
        for ((id, algorithm), limit) in self.0.lock().iter_mut() {
            if *id == device.id() && !kept.contains(algorithm) {
                (limit.has_failed, limit.retry) = Default::default();
            }
        }
    }

    pub fn is_retry_due(&self, device: &Device) -> bool {
        self.0.lock().iter().any(|((id, _), limit)| *id == device.id() && limit.has_failed && !limit.retry.is_waiting())
    }
}

impl Limit {
    /// Returns the time until the next try.
    pub fn record_failure(&mut self) -> Duration {
        self.has_failed = true;
        self.retry.fail()
    }

    /// Returns the time until the next try, if one is of any use.
    pub fn record_no_room(&mut self, NoRoom { dataset, refusal, .. }: &NoRoom) -> Option<Duration> {
        if refusal.is_none() {
            self.too_large_from = self.too_large_from.into_iter().chain([dataset.epoch]).min();
            return None;
        }
        self.refused_from = Some(dataset.epoch);
        Some(self.memory_retry.fail())
    }

    /// The first epoch that the device cannot mine for now. It is 0 if the algorithm has failed.
    pub fn first_epoch(&self) -> Option<u32> {
        if self.has_failed { Some(0) } else { self.first_oversized_epoch() }
    }

    fn first_oversized_epoch(&self) -> Option<u32> {
        self.too_large_from.into_iter().chain(self.refused_from.filter(|_| self.memory_retry.is_waiting())).min()
    }
}
