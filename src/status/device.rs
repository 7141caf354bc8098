//! One device's state and counters.

use super::{Rates, ShareRecord, Tally, rate::RateMeter};
use crate::{mining::pow::Algorithm, plumbing::text};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use std::{fmt, sync::Arc, time::Instant};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum DeviceState {
    /// Building kernels and passing the self-test.
    #[default]
    Starting,
    /// No pool has work for it.
    Waiting,
    Mining,
    Paused,
    Cooling,
    /// It cannot mine the current pool's algorithm, though it can mine another.
    Unsuited,
    Quarantined,
    Hung,
    /// The config names it, and no driver offers it.
    Missing,
}

impl DeviceState {
    pub fn is_working(self) -> bool {
        !matches!(self, Self::Quarantined | Self::Hung | Self::Missing)
    }

    /// Whether it does the work that there is, or would if it were let.
    pub fn is_up(self) -> bool {
        self.is_working() && self != Self::Unsuited
    }
}

impl fmt::Display for DeviceState {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(&format!("{self:?}").to_lowercase())
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Reading {
    pub celsius: Option<f64>,
    pub watts: Option<f64>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct DeviceSnapshot {
    pub id: String,
    pub name: String,
    pub pci: Option<String>,
    pub state: DeviceState,
    pub algorithm: Option<String>,
    pub hashes: u64,
    /// Since its first hash.
    pub mining_seconds: f64,
    pub hashrate: Rates,
    pub implied_hashrate: f64,
    pub shares: Tally,
    pub checks_passed: u64,
    pub checks_failed: u64,
    #[serde(flatten)]
    pub reading: Reading,
    pub hashes_per_joule: Option<f64>,
}

impl fmt::Display for Reading {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let parts =
            [self.celsius.map(|celsius| format!("{celsius:.0} °C")), self.watts.map(|watts| format!("{watts:.0} W"))];
        f.write_str(&Vec::from_iter(parts.into_iter().flatten()).join(" "))
    }
}

impl fmt::Display for DeviceSnapshot {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Self { id, state, hashrate, shares, reading, .. } = self;
        write!(f, "{id} {state}: {hashrate} | by shares {} | {shares}", text::hashrate(self.implied_hashrate))?;
        if *reading != Reading::default() {
            write!(f, " | {reading}")?;
        }
        self.hashes_per_joule.map_or(Ok(()), |efficiency| write!(f, ", {}", text::metric(efficiency, "H/J")))
    }
}

pub struct DeviceStats {
    pub id: String,
    current: Mutex<DeviceSnapshot>,
    meter: Mutex<RateMeter>,
}

impl DeviceStats {
    pub fn new(id: String, name: String, pci: Option<String>) -> Arc<Self> {
        let current = DeviceSnapshot { id: id.clone(), name, pci, ..Default::default() };
        Arc::new(Self { id, current: Mutex::new(current), meter: Mutex::default() })
    }

    pub fn missing(id: String) -> Arc<Self> {
        let device = Self::new(id, "not found".into(), None);
        device.set_state(DeviceState::Missing);
        device
    }

    pub fn state(&self) -> DeviceState {
        self.current.lock().state
    }

    /// Returns the state before.
    pub fn set_state(&self, state: DeviceState) -> DeviceState {
        std::mem::replace(&mut self.current.lock().state, state)
    }

    pub fn set_algorithm(&self, algorithm: Algorithm) {
        // Hashes of different algorithms do not add up to a rate.
        if self.current.lock().algorithm.replace(algorithm.to_string()).as_deref() != Some(algorithm.name) {
            self.restart_rates();
        }
    }

    fn restart_rates(&self) {
        *self.meter.lock() = RateMeter::default();
        self.current.lock().shares.accepted_hashes = 0.0;
    }

    pub fn set_reading(&self, reading: Reading) {
        self.current.lock().reading = reading;
    }

    pub fn count_check(&self, passed: bool) {
        let mut current = self.current.lock();
        current.checks_passed += u64::from(passed);
        current.checks_failed += u64::from(!passed);
    }

    pub fn hardware_errors(&self) -> u64 {
        self.current.lock().shares.hardware_errors
    }

    pub(super) fn count_hashes(&self, hashes: u64) {
        self.meter.lock().add(hashes, Instant::now());
        self.current.lock().hashes += hashes;
    }

    pub(super) fn count_share(&self, record: &ShareRecord) {
        let mut current = self.current.lock();
        let hashes_before = current.shares.accepted_hashes;
        current.shares.count(record);
        // A late verdict on the algorithm before says nothing about the rate of this one.
        if current.algorithm.as_ref() != Some(&record.algorithm) {
            current.shares.accepted_hashes = hashes_before;
        }
    }

    pub fn snapshot(&self) -> DeviceSnapshot {
        let mut snapshot = self.current.lock().clone();
        let (meter, now) = (self.meter.lock(), Instant::now());
        snapshot.mining_seconds = meter.seconds(now);
        snapshot.hashrate = meter.rates(now);
        if !snapshot.state.is_up() {
            snapshot.hashrate.last_10s = 0.0;
        }
        snapshot.implied_hashrate = snapshot.shares.accepted_hashes / snapshot.mining_seconds.max(1.0);
        let watts = snapshot.reading.watts.filter(|&watts| watts > 0.0);
        snapshot.hashes_per_joule = watts.map(|watts| snapshot.hashrate.last_10s / watts);
        snapshot
    }
}
