//! The status lines and the summary at exit.

use super::systemd;
use crate::{
    status::{PoolState, Snapshot, Stats, Tally},
    text::{self, hashrate},
};
use std::time::Duration;
use tracing::info;

/// An event with the counts and rates of a snapshot, the whole or one device's, as fields.
macro_rules! report {
    ($event:literal, $device:expr, $snapshot:expr, $($message:tt)*) => {{
        let (rates, Tally { accepted, rejected, stale, lost, hardware_errors, blocks, .. }) = ($snapshot.hashrate, $snapshot.shares);
        info!(
            event = $event, device = $device, hashes = $snapshot.hashes, hashrate_10s = rates.last_10s,
            hashrate_1m = rates.last_1m, hashrate_15m = rates.last_15m, hashrate_average = rates.average,
            implied_hashrate = $snapshot.implied_hashrate, accepted, rejected, stale, lost, hardware_errors, blocks,
            $($message)*
        );
    }};
}

pub fn status(stats: &Stats) {
    stats.report_folded_shares();
    let snapshot = stats.snapshot();
    let Snapshot { hashrate: rates, implied_hashrate, shares, .. } = &snapshot;
    let has_work = snapshot.pools.iter().any(|pool| pool.state == PoolState::Active);
    let outage = if has_work { "" } else { " | no pool has work" };
    report!("status", None::<&str>, snapshot, "{rates} | by shares {} | {shares}{outage}", hashrate(*implied_hashrate));
    for device in &snapshot.devices {
        report!("device_status", &device.id, device, "  {device}");
    }
    systemd::status(&format!("{}; {shares}{outage}", hashrate(rates.last_10s)));
}

pub fn summary(stats: &Stats) {
    stats.report_folded_shares();
    let snapshot = stats.snapshot();
    let Snapshot { hashrate: rates, implied_hashrate, shares, found, .. } = &snapshot;
    report!(
        "summary",
        None::<&str>,
        snapshot,
        found,
        "summary: ran {} at {} | by shares {} | {shares} | blocks {}",
        text::duration(Duration::from_secs_f64(snapshot.uptime_seconds)),
        hashrate(rates.average),
        hashrate(*implied_hashrate),
        shares.blocks
    );
    for device in snapshot.devices.iter().filter(|_| snapshot.devices.len() > 1) {
        report!(
            "device_summary",
            &device.id,
            device,
            "  {}: {} | {}",
            device.id,
            hashrate(device.hashrate.average),
            device.shares
        );
    }
}
