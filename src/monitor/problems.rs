//! What the owner should look at, in words, for the top of the page.

use super::snapshot::{DeviceSnapshot, Snapshot, TaskSnapshot};
use crate::{
    mining::shares::{PoolSnapshot, PoolState, ShareRecord},
    status::{DeviceState, TaskState},
};
use serde::Serialize;

/// Fewer may be bad luck.
const MIN_WASTED_SHARES: u64 = 3;
const MAX_WASTED_PERCENT: u64 = 5;

#[derive(Serialize)]
#[serde(rename_all = "snake_case")]
enum Severity {
    /// Work has stopped.
    Error,
    Warning,
}

#[derive(Serialize)]
pub struct Problem {
    severity: Severity,
    text: String,
}

/// The errors come first.
pub fn of(snapshot: &Snapshot) -> Vec<Problem> {
    let Snapshot { devices, tasks, pools, restarts, recent_shares, .. } = snapshot;
    let errors = snapshot.device_problems().chain(tasks.iter().filter_map(|task| task_error(task, pools)));
    let warnings = devices
        .iter()
        .flat_map(device_warnings)
        .chain(tasks.iter().flat_map(|task| task_warnings(task, recent_shares)));
    let warnings = warnings.chain(pools.iter().filter_map(pool_warning));
    let restarted = (*restarts > 0).then(|| format!("reaperd has restarted itself; restarts so far: {restarts}"));
    let errors = errors.map(|text| Problem { severity: Severity::Error, text });
    errors.chain(warnings.chain(restarted).map(|text| Problem { severity: Severity::Warning, text })).collect()
}

fn task_error(TaskSnapshot { name, assignments, .. }: &TaskSnapshot, pools: &[PoolSnapshot]) -> Option<String> {
    let Some(queue) = assignments else {
        let own = || pools.iter().filter(|pool| pool.task == *name);
        let has_failed = own().any(|pool| pool.alive.is_some()) && own().all(|pool| pool.state != PoolState::Active);
        return has_failed.then(|| format!("No pool has work for the task {name}"));
    };
    queue.problem.as_ref().map(|problem| format!("The task {name} is stuck: {problem}"))
}

fn device_warnings(DeviceSnapshot { id, condition, shares, .. }: &DeviceSnapshot) -> impl Iterator<Item = String> {
    let (checks, finds) = (condition.checks_failed, shares.hardware_errors);
    let warnings = [
        (condition.state == DeviceState::Cooling).then(|| format!("{id} is too hot, and rests until it has cooled")),
        (checks + finds > 0)
            .then(|| format!("{id} has given wrong results: failed checks {checks}, hardware errors {finds}")),
    ];
    warnings.into_iter().flatten()
}

fn task_warnings(
    TaskSnapshot { name, state, shares, assignments, .. }: &TaskSnapshot,
    recent: &[ShareRecord],
) -> Vec<String> {
    let reason = recent.iter().filter(|share| share.task == *name).find_map(|share| share.reason.as_ref());
    let reason = reason.map_or(String::new(), |reason| format!("; a recent reason: {reason}"));
    let (all, wasted) = (shares.total(), shares.total() - shares.accepted);
    let is_wasteful = wasted >= MIN_WASTED_SHARES && 100 * wasted > MAX_WASTED_PERCENT * all;
    let has_a_prime = assignments.as_ref().is_some_and(|queue| queue.probable_primes > Some(0));
    let own = [
        (*state == TaskState::Paused).then(|| format!("The task {name} is paused")),
        is_wasteful.then(|| format!("Of the {all} shares of the task {name}, {wasted} have earned nothing{reason}")),
        has_a_prime.then(|| format!("The task {name} has found a probable prime")),
    ];
    let of_folder = assignments.iter().flat_map(|queue| &queue.warnings).map(|warning| format!("{name}: {warning}"));
    own.into_iter().flatten().chain(of_folder).collect()
}

/// A pool that is down counts as that while it is tried again, too.
fn pool_warning(pool: &PoolSnapshot) -> Option<String> {
    let error = pool.last_error.as_ref().filter(|_| matches!(pool.state, PoolState::Down | PoolState::Connecting));
    error
        .filter(|_| pool.alive == Some(false))
        .map(|error| format!("{} is down: {error}", pool.name.as_ref().unwrap_or(&pool.url)))
}
