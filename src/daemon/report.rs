//! The status lines and the summary at exit. With several tasks, each has its own line and its own rate.

use super::systemd;
use crate::{
    mining::shares::{PoolState, Tally},
    monitor::snapshot::{DeviceSnapshot, Observer, Snapshot, Speed, TaskSnapshot},
    plumbing::text,
};
use tracing::info;

/// An event with the counts and rates of a snapshot as fields: the whole, one task's or one device's.
macro_rules! report {
    ($event:literal, $snapshot:expr, $($more:tt)*) => {{
        let Speed { algorithm, hashrate: rates, implied_hashrate, .. } = &$snapshot.speed;
        let Tally { accepted, rejected, stale, lost, hardware_errors, blocks, .. } = $snapshot.shares;
        info!(
            event = $event, algorithm, hashes = $snapshot.hashes, hashrate_10s = rates.last_10s.0,
            hashrate_1m = rates.last_1m.0, hashrate_15m = rates.last_15m.0, hashrate_average = rates.average.0,
            implied_hashrate = implied_hashrate.0, accepted, rejected, stale, lost, hardware_errors, blocks,
            $($more)*
        );
    }};
}

pub fn status(observer: &Observer) {
    observer.ledger.report_folded_shares();
    let snapshot = observer.snapshot();
    let Snapshot { shares, tasks, .. } = &snapshot;
    if let [task] = &tasks[..] {
        let remarks = remarks(&snapshot, task);
        report!("status", snapshot, "{} | {shares}{remarks}", task.speed);
        systemd::status(&format!("{}; {shares}{remarks}", task.speed.current()));
    } else {
        report!("status", snapshot, "{} tasks | {shares}", tasks.len());
        for task in tasks {
            let TaskSnapshot { name, state, speed, shares, .. } = task;
            let algorithm = speed.algorithm.as_ref().map_or(String::new(), |algorithm| format!("{algorithm} at "));
            let remarks = remarks(&snapshot, task);
            report!("task_status", task, task = name, "  {name} {state}: {algorithm}{speed} | {shares}{remarks}");
        }
        let rates = Vec::from_iter(tasks.iter().map(|task| format!("{} {}", task.name, task.speed.current())));
        systemd::status(&format!("{}; {shares}", rates.join(", ")));
    }
    for device in &snapshot.devices {
        let DeviceSnapshot { id, condition, speed, shares, .. } = device;
        let task = condition.task.as_ref();
        let whose = task.filter(|_| tasks.len() > 1).map_or(String::new(), |task| format!(" for {task}"));
        let line = format!("  {id} {}{whose}: {speed} | {shares}{}", condition.state, readings(device));
        report!("device_status", device, device = id, task, "{line}");
    }
}

fn remarks(snapshot: &Snapshot, task: &TaskSnapshot) -> String {
    let active = snapshot.pools.iter().find(|pool| pool.task == task.name && pool.state == PoolState::Active);
    let remarks = [
        active.map_or(Some("no pool has work".into()), |pool| pool.outlook()),
        task.progress.map(|progress| progress.to_string()),
    ];
    remarks.into_iter().flatten().map(|remark| format!(" | {remark}")).collect()
}

fn readings(device: &DeviceSnapshot) -> String {
    let reading = Some(device.condition.reading.to_string()).filter(|reading| !reading.is_empty());
    let efficiency = device.hashes_per_joule.map(|efficiency| format!(", {}", text::metric(efficiency, "H/J")));
    reading.map_or(String::new(), |reading| format!(" | {reading}{}", efficiency.unwrap_or_default()))
}

pub fn summary(observer: &Observer) {
    observer.ledger.report_folded_shares();
    let snapshot = observer.snapshot();
    let Snapshot { shares, found, tasks, .. } = &snapshot;
    let done = if let [task] = &tasks[..] { work_done(&task.speed) } else { format!("{} tasks", tasks.len()) };
    let ran = text::seconds(snapshot.uptime_seconds);
    report!("summary", snapshot, found, "summary: ran {ran} | {done} | {shares} | blocks {}", shares.blocks);
    for task in tasks.iter().filter(|_| tasks.len() > 1) {
        report!(
            "task_summary",
            task,
            task = task.name,
            "  {}: {} | {}",
            task.name,
            work_done(&task.speed),
            task.shares
        );
    }
    for device in &snapshot.devices {
        let DeviceSnapshot { id, speed, shares, .. } = device;
        report!(
            "device_summary",
            device,
            device = id,
            "  {id}: {} | {shares}",
            speed.hashrate.average.show(&speed.unit)
        );
    }
}

/// Rates begin anew with each algorithm, so they may cover only the end of the run.
fn work_done(Speed { algorithm, unit, mining_seconds, hashrate, implied_hashrate }: &Speed) -> String {
    let Some(algorithm) = algorithm else { return "nothing was hashed".into() };
    let span = text::seconds(*mining_seconds);
    format!("{algorithm} at {} over {span} | by shares {}", hashrate.average.show(unit), implied_hashrate.show(unit))
}
