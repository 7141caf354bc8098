//! What the miner has done so far. Everything that reports reads a [`Snapshot`] of it.

mod device;
mod rate;

pub use crate::mining::shares::{
    pool::{PoolSnapshot, PoolState, PoolStats},
    tally::{Outcome, ShareRecord, Tally},
};
pub use device::{DeviceSnapshot, DeviceState, DeviceStats, Reading};
pub use rate::Rates;

use crate::mining::shares::{
    latency::{Latencies, LatencySummary},
    share_lines::ShareLines,
    share_log::ShareLog,
};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use std::{
    collections::VecDeque,
    io,
    path::PathBuf,
    sync::Arc,
    time::{Duration, Instant},
};

const RECENT_SHARES: usize = 32;

pub struct Stats {
    started: Instant,
    pub devices: Mutex<Vec<Arc<DeviceStats>>>,
    pub pools: Mutex<Vec<Arc<PoolStats>>>,
    totals: Mutex<Totals>,
    lines: Mutex<ShareLines>,
    share_log: Mutex<Option<ShareLog>>,
}

/// Kept apart from devices and pools, which a reload may remove.
#[derive(Default)]
struct Totals {
    hashes: u64,
    found: u64,
    shares: Tally,
    recent: VecDeque<ShareRecord>,
    block_switch: Latencies,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Snapshot {
    pub version: String,
    pub uptime_seconds: f64,
    pub hashes: u64,
    pub hashrate: Rates,
    /// Hashes per second that the accepted shares stand for.
    pub implied_hashrate: f64,
    /// Finds that devices reported. Those not yet in `shares` are on their way.
    pub found: u64,
    pub shares: Tally,
    pub block_switch: Option<LatencySummary>,
    pub devices: Vec<DeviceSnapshot>,
    pub pools: Vec<PoolSnapshot>,
    pub recent_shares: Vec<ShareRecord>,
}

impl Stats {
    pub fn new() -> Arc<Self> {
        Arc::new(Self {
            started: Instant::now(),
            devices: Mutex::default(),
            pools: Mutex::default(),
            totals: Mutex::default(),
            lines: Mutex::new(ShareLines::new(Instant::now())),
            share_log: Mutex::default(),
        })
    }

    pub fn count_hashes(&self, device: &DeviceStats, hashes: u64) {
        device.count_hashes(hashes);
        self.totals.lock().hashes += hashes;
    }

    pub fn count_find(&self) {
        self.totals.lock().found += 1;
    }

    /// Whether every find has ended in a counter.
    pub fn is_settled(&self) -> bool {
        let totals = self.totals.lock();
        totals.found == totals.shares.total()
    }

    /// The time from a new block's arrival until a device was hashing it.
    pub fn count_block_switch(&self, delay: Duration) {
        self.totals.lock().block_switch.add(delay);
    }

    /// The one place where a find ends.
    pub fn settle(&self, device: &DeviceStats, pool: &PoolStats, record: ShareRecord) {
        device.count_share(&record);
        pool.count_share(&record);
        self.lines.lock().report(&record, Instant::now());
        if let Some(log) = &*self.share_log.lock() {
            log.append(record.clone());
        }
        let mut totals = self.totals.lock();
        totals.shares.count(&record);
        totals.recent.truncate(RECENT_SHARES - 1);
        totals.recent.push_front(record);
    }

    pub fn announce_block(&self, device: &str, pool: &str, hash: &str) {
        self.lines.lock().announce_block(device, pool, hash, Instant::now());
    }

    pub fn report_folded_shares(&self) {
        self.lines.lock().report_folded(Instant::now());
    }

    pub fn set_share_log(&self, path: Option<PathBuf>) {
        let failed = |error: &io::Error| tracing::error!("cannot start the share log: {error}; mining goes on");
        *self.share_log.lock() = path.and_then(|path| ShareLog::start(path).inspect_err(failed).ok());
    }

    pub fn flush_share_log(&self) {
        if let Some(log) = &*self.share_log.lock() {
            log.flush();
        }
    }

    pub fn snapshot(&self) -> Snapshot {
        let devices: Vec<_> = self.devices.lock().iter().map(|device| device.snapshot()).collect();
        let pools = self.pools.lock().iter().map(|pool| pool.snapshot()).collect();
        let uptime_seconds = self.started.elapsed().as_secs_f64();
        // Time spent building kernels or waiting for the first job says nothing about luck.
        let mining_seconds = devices.iter().map(|d| d.mining_seconds).fold(0.0, f64::max);
        let totals = self.totals.lock();
        Snapshot {
            version: env!("CARGO_PKG_VERSION").into(),
            uptime_seconds,
            hashes: totals.hashes,
            hashrate: devices.iter().map(|device| device.hashrate).sum(),
            implied_hashrate: devices.iter().map(|d| d.implied_hashrate * d.mining_seconds).sum::<f64>()
                / mining_seconds.max(f64::MIN_POSITIVE),
            found: totals.found,
            shares: totals.shares,
            block_switch: totals.block_switch.summary(),
            devices,
            pools,
            recent_shares: totals.recent.iter().cloned().collect(),
        }
    }
}
