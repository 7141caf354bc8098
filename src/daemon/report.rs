//! The status lines and the summary at exit.

use super::systemd;
use crate::{
    plumbing::{text, text::hashrate},
    status::{PoolState, Snapshot, Stats, Tally},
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
    let span = |seconds| text::duration(Duration::from_secs_f64(seconds));
    // Rates begin anew with each algorithm, so they may cover only the end of the run.
    let longest = snapshot.devices.iter().max_by(|a, b| a.mining_seconds.total_cmp(&b.mining_seconds));
    let mined = match longest.and_then(|device| Some((device.algorithm.as_ref()?, span(device.mining_seconds)))) {
        Some((algorithm, span)) => format!("{algorithm} at {} over {span}", hashrate(rates.average)),
        None => "nothing was hashed".into(),
    };
    report!(
        "summary",
        None::<&str>,
        snapshot,
        found,
        "summary: ran {} | {mined} | by shares {} | {shares} | blocks {}",
        span(snapshot.uptime_seconds),
        hashrate(*implied_hashrate),
        shares.blocks
    );
    for device in &snapshot.devices {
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
