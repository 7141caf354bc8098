//! The status lines and the summary at exit. With several tasks, each has its own line and its own rate.

use crate::{
    mining::shares::{PoolState, Tally},
    monitor::snapshot::{DeviceSnapshot, Observer, Snapshot, Speed, TaskSnapshot},
    platform::systemd::{self, NotifyState},
    util::text,
};
use tracing::info;

/// An event with these counts of shares as fields, and the rates of a `Speed` if it has one.
macro_rules! report {
    ($event:literal, $shares:expr, $speed:expr, $($more:tt)*) => {{
        let speed: Option<&Speed> = $speed;
        let Tally { accepted, rejected, stale, lost, hardware_errors, blocks, .. } = *$shares;
        info!(
            event = $event,
            algorithm = speed.and_then(|speed| speed.algorithm.as_deref()),
            unit = speed.map(|speed| speed.unit.as_str()),
            rate_10s = speed.map(|speed| speed.rate.last_10s.0),
            rate_average = speed.map(|speed| speed.rate.average.0),
            hashes = speed.map(|speed| speed.hashes),
            hashrate_10s = speed.map(|speed| speed.hashrate.last_10s.0),
            hashrate_1m = speed.map(|speed| speed.hashrate.last_1m.0),
            hashrate_15m = speed.map(|speed| speed.hashrate.last_15m.0),
            hashrate_average = speed.map(|speed| speed.hashrate.average.0),
            implied_hashrate = speed.map(|speed| speed.implied_hashrate.0),
            accepted, rejected, stale, lost, hardware_errors, blocks,
            $($more)*
        );
    }};
}

pub fn status(observer: &Observer) {
    observer.ledger.report_folded_shares();
    let snapshot = observer.snapshot();
    let Snapshot { shares, tasks, watts, watt_hours, .. } = &snapshot;
    let energy = snapshot.energy_note().map_or(String::new(), |note| format!(" | {note}"));
    if let [task] = &tasks[..] {
        let (counts, remarks) = (counts(task, shares), remarks(&snapshot, task));
        report!("status", shares, Some(&task.speed), watts, watt_hours, "{} | {counts}{remarks}{energy}", task.speed);
    } else {
        report!("status", shares, None, watts, watt_hours, "{} tasks | {shares}{energy}", tasks.len());
        for task in tasks {
            let TaskSnapshot { name, state, speed, shares, .. } = task;
            let algorithm = speed.algorithm.as_ref().map_or(String::new(), |algorithm| format!("{algorithm} at "));
            let (counts, remarks) = (counts(task, shares), remarks(&snapshot, task));
            let line = format!("  {name} {state}: {algorithm}{speed} | {counts}{remarks}");
            report!("task_status", shares, Some(speed), task = name, "{line}");
        }
    }
    tell_systemd(&snapshot);
    for device in &snapshot.devices {
        let DeviceSnapshot { id, condition, speed, .. } = device;
        let task = condition.task.as_ref();
        let for_task = task.filter(|_| tasks.len() > 1).map_or(String::new(), |task| format!(" for {task}"));
        let line = format!("  {id} {}{for_task}: {speed}{}{}", condition.state, shares_of(device), readings(device));
        report!("device_status", &device.shares, Some(speed), device = id, task, "{line}");
    }
}

/// The line that `systemctl status` shows.
pub fn tell_systemd(snapshot @ Snapshot { shares, tasks, .. }: &Snapshot) {
    let line = if let [task] = &tasks[..] {
        format!("{}; {}{}", task.speed.current(), counts(task, shares), remarks(snapshot, task))
    } else {
        let rates = Vec::from_iter(tasks.iter().map(|task| format!("{} {}", task.name, task.speed.current())));
        format!("{}; {shares}", rates.join(", "))
    };
    systemd::notify(NotifyState::Status(&line));
}

/// The task's counts of assignments, or else of shares.
fn counts(task: &TaskSnapshot, shares: &Tally) -> String {
    task.assignments.as_ref().map_or(shares.to_string(), ToString::to_string)
}

/// Empty for a device that does other work and has never found a share.
fn shares_of(DeviceSnapshot { speed, shares, .. }: &DeviceSnapshot) -> String {
    if speed.counts_hashes() || shares.total() > 0 { format!(" | {shares}") } else { String::new() }
}

fn remarks(snapshot: &Snapshot, task: &TaskSnapshot) -> String {
    let active = snapshot.pools.iter().find(|pool| pool.task == task.name && pool.state == PoolState::Active);
    let source = match &task.assignments {
        Some(list) => list.problem.clone().or(list.current.is_none().then(|| "no assignment is left".into())),
        None => active.map_or(Some("no pool has work".into()), |pool| pool.solo_summary()),
    };
    [source, task.progress_note()].into_iter().flatten().map(|remark| format!(" | {remark}")).collect()
}

fn readings(device: &DeviceSnapshot) -> String {
    let reading = Some(device.condition.reading.to_string()).filter(|reading| !reading.is_empty());
    let efficiency = device.hashes_per_joule.map(|efficiency| format!(", {}", text::metric(efficiency, "H/J")));
    reading.map_or(String::new(), |reading| format!(" | {reading}{}", efficiency.unwrap_or_default()))
}

pub fn summary(observer: &Observer) {
    observer.ledger.report_folded_shares();
    let snapshot = observer.snapshot();
    let Snapshot { shares, found, tasks, watt_hours, .. } = &snapshot;
    let energy = if *watt_hours > 0.0 { format!(" | {}", text::metric(*watt_hours, "Wh")) } else { String::new() };
    let all_shares = format!("{shares} | blocks {}", shares.blocks);
    let done = match &tasks[..] {
        [task] if task.assignments.is_some() => format!("{} | {}", work_done(task), counts(task, shares)),
        [task] => format!("{} | {all_shares}", work_done(task)),
        _ => format!("{} tasks | {all_shares}", tasks.len()),
    };
    let ran = text::seconds(snapshot.uptime_seconds);
    let speed = tasks.first().filter(|_| tasks.len() == 1).map(|task| &task.speed);
    report!("summary", shares, speed, found, watt_hours, "summary: ran {ran} | {done}{energy}");
    for task in tasks.iter().filter(|_| tasks.len() > 1) {
        let TaskSnapshot { name, speed, shares, .. } = task;
        let line = format!("  {name}: {} | {}", work_done(task), counts(task, shares));
        report!("task_summary", shares, Some(speed), task = name, "{line}");
    }
    for device in &snapshot.devices {
        let DeviceSnapshot { id, speed, shares, .. } = device;
        let line = format!("  {id}: {}{}", speed.rate.average.show(&speed.unit), shares_of(device));
        report!("device_summary", shares, Some(speed), device = id, "{line}");
    }
}

/// Rates begin anew with each algorithm, so they may cover only the end of the run.
fn work_done(task: &TaskSnapshot) -> String {
    let Speed { algorithm, unit, working_seconds, rate, implied_hashrate, .. } = &task.speed;
    let Some(algorithm) = algorithm else { return "nothing was hashed".into() };
    let rate = format!("{algorithm} at {} over {}", rate.average.show(unit), text::seconds(*working_seconds));
    if task.speed.counts_hashes() { format!("{rate} | by shares {}", implied_hashrate.show(unit)) } else { rate }
}
