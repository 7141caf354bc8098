//! The DAGs that a device has no room for. That costs it neither the algorithm, whose other chains may be
//! younger, nor its good name.

use crate::{
    mining::{
        pow::{Algorithm, Era},
        search::NoRoom,
    },
    rig::{Device, Setback},
};
use parking_lot::Mutex;
use std::{collections::HashMap, time::Duration};

/// By device and algorithm.
#[derive(Default)]
pub struct Oversized(Mutex<HashMap<(String, Algorithm), Limits>>);

/// Each is the first epoch that does not fit.
#[derive(Default)]
struct Limits {
    for_good: Option<u32>,
    /// While the setback lasts, since another program may give memory back.
    for_now: Option<u32>,
    setback: Setback,
}

impl Oversized {
    /// Returns the time until the next try, if one is of any use.
    pub fn note(&self, device: &Device, NoRoom { era, refusal, .. }: &NoRoom) -> Option<Duration> {
        let mut all = self.0.lock();
        let limits = all.entry((device.id(), era.algorithm)).or_default();
        if refusal.is_none() {
            limits.for_good = limits.for_good.into_iter().chain([era.epoch]).min();
            return None;
        }
        limits.for_now = Some(era.epoch);
        Some(limits.setback.fail())
    }

    pub fn first_epoch(&self, device: &Device, algorithm: Algorithm) -> Option<u32> {
        let all = self.0.lock();
        let limits = all.get(&(device.id(), algorithm))?;
        limits.for_good.into_iter().chain(limits.for_now.filter(|_| limits.setback.is_waiting())).min()
    }

    pub fn includes(&self, device: &Device, era: Era) -> bool {
        self.first_epoch(device, era.algorithm).is_some_and(|first| era.epoch >= first)
    }
}
