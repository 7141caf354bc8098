//! One picture of the rig and its jobs, which everything that reports reads. It is `status --json`.

use crate::{
    mining::shares::{LatencySummary, Ledger, PoolSnapshot, ShareRecord, Tally},
    status::{
        Assignments, Condition, DeviceStatus, HASHRATE_UNIT, Progress, Rate, Rates, RigStatus, TaskState, TaskStatus,
        Throughput,
    },
};
use serde::{Deserialize, Serialize};
use std::{fmt, sync::Arc, time::Instant};

#[derive(Clone)]
pub struct Observer {
    pub rig: Arc<RigStatus>,
    pub ledger: Arc<Ledger>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Snapshot {
    pub version: String,
    pub uptime_seconds: f64,
    pub hashes: u64,
    /// Of one algorithm only, that of the first mining task at work, over all tasks that have it.
    #[serde(flatten)]
    pub speed: Speed,
    /// Finds that devices reported. Those not yet in `shares` are on their way.
    pub found: u64,
    pub shares: Tally,
    pub block_switch: Option<LatencySummary>,
    pub tasks: Vec<TaskSnapshot>,
    pub devices: Vec<DeviceSnapshot>,
    /// Those of all tasks.
    pub pools: Vec<PoolSnapshot>,
    pub recent_shares: Vec<ShareRecord>,
}

/// It begins anew whenever the algorithm changes.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Speed {
    pub algorithm: Option<String>,
    pub unit: String,
    pub mining_seconds: f64,
    pub hashrate: Rates,
    /// The rate that the accepted shares stand for.
    pub implied_hashrate: Rate,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct TaskSnapshot {
    pub name: String,
    pub kind: String,
    pub state: TaskState,
    /// Those that work for it now, or wait with it.
    pub devices: Vec<String>,
    pub hashes: u64,
    #[serde(flatten)]
    pub speed: Speed,
    pub shares: Tally,
    pub progress: Option<Progress>,
    /// Only for a task that works through a list.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub assignments: Option<Assignments>,
    /// The rate in each of the latest seconds, the newest first, if the client asked for it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub history: Vec<Rate>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct DeviceSnapshot {
    pub id: String,
    pub name: String,
    pub pci: Option<String>,
    #[serde(flatten)]
    pub condition: Condition,
    pub hashes: u64,
    #[serde(flatten)]
    pub speed: Speed,
    pub shares: Tally,
    pub last_share_pool: Option<String>,
    pub hashes_per_joule: Option<f64>,
}

impl TaskSnapshot {
    /// What it is doing, and how far that has come.
    pub fn outlook(&self) -> Option<String> {
        let current = self.assignments.as_ref().and_then(|assignments| assignments.current.as_ref());
        Some(format!("{}{}", current.map_or(String::new(), |current| format!("{current}, ")), self.progress?))
    }
}

impl From<Throughput> for Speed {
    fn from(Throughput { measure, seconds, rates, confirmed, .. }: Throughput) -> Self {
        Self {
            algorithm: measure.map(|measure| measure.name.into()),
            unit: measure.map_or(HASHRATE_UNIT, |measure| measure.unit).into(),
            mining_seconds: seconds,
            hashrate: rates,
            implied_hashrate: Rate(confirmed / seconds.max(1.0)),
        }
    }
}

impl Speed {
    pub fn current(&self) -> String {
        self.hashrate.last_10s.show(&self.unit)
    }

    pub fn counts_hashes(&self) -> bool {
        self.unit == HASHRATE_UNIT
    }

    /// For those who know no other unit. Other work is no hashes at all.
    pub fn hashes_per_second(&self) -> Rates {
        if self.counts_hashes() { self.hashrate } else { Rates::default() }
    }

    fn of_leading(tasks: &[TaskSnapshot]) -> Self {
        let measured = || tasks.iter().filter(|task| task.speed.algorithm.is_some() && task.speed.counts_hashes());
        let leader = measured().find(|task| task.state == TaskState::Working).or_else(|| measured().next());
        let alike =
            measured().filter(|task| leader.is_some_and(|leader| leader.speed.algorithm == task.speed.algorithm));
        alike.map(|task| task.speed.clone()).reduce(Self::together).unwrap_or(Throughput::default().into())
    }

    /// Tasks that share a device take turns with it, so each counts only for the time that it covers.
    fn together(self, other: Self) -> Self {
        let longest = self.mining_seconds.max(other.mining_seconds);
        let merge = |window: f64, rate: fn(&Self) -> Rate| {
            let work = |speed: &Self| rate(speed).0 * speed.mining_seconds.min(window);
            Rate((work(&self) + work(&other)) / longest.min(window).max(f64::MIN_POSITIVE))
        };
        let hashrate = Rates {
            last_10s: merge(10.0, |speed| speed.hashrate.last_10s),
            last_1m: merge(60.0, |speed| speed.hashrate.last_1m),
            last_5m: merge(300.0, |speed| speed.hashrate.last_5m),
            last_15m: merge(900.0, |speed| speed.hashrate.last_15m),
            average: merge(longest, |speed| speed.hashrate.average),
        };
        let implied_hashrate = merge(longest, |speed| speed.implied_hashrate);
        Self { mining_seconds: longest, hashrate, implied_hashrate, ..self }
    }
}

impl fmt::Display for Speed {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.hashrate.show(&self.unit))?;
        if self.counts_hashes() { write!(f, " | by shares {}", self.implied_hashrate.show(&self.unit)) } else { Ok(()) }
    }
}

impl Observer {
    pub fn snapshot(&self) -> Snapshot {
        self.snapshot_with_history(0)
    }

    pub fn snapshot_with_history(&self, seconds: usize) -> Snapshot {
        let devices = Vec::from_iter(self.rig.devices.lock().iter().map(|device| self.device(device)));
        let tasks = Vec::from_iter(self.rig.tasks.lock().iter().map(|task| self.task(task, &devices, seconds)));
        let accounts = self.ledger.accounts.lock().clone();
        let pools = accounts.iter().flat_map(|account| account.pool_snapshots()).collect();
        let speed = Speed::of_leading(&tasks);
        let totals = self.ledger.totals.lock();
        Snapshot {
            version: env!("CARGO_PKG_VERSION").into(),
            uptime_seconds: self.rig.started.elapsed().as_secs_f64(),
            hashes: totals.hashes,
            found: totals.found,
            shares: totals.shares.with_best_of(speed.algorithm.as_deref()),
            speed,
            block_switch: totals.block_switch.summary(),
            tasks,
            devices,
            pools,
            recent_shares: totals.recent.iter().cloned().collect(),
        }
    }

    fn device(&self, device: &DeviceStatus) -> DeviceSnapshot {
        let condition = device.condition.lock().clone();
        let mut throughput = device.meter.lock().read(Instant::now());
        if !condition.state.is_up() {
            throughput.rates.last_10s = Rate::default();
        }
        let totals = self.ledger.totals.lock();
        let algorithm = throughput.measure.map(|measure| measure.name);
        let shares = totals.by_device.get(&device.id).map(|tally| tally.with_best_of(algorithm)).unwrap_or_default();
        let speed = Speed::from(throughput);
        let watts = condition.reading.watts.filter(|&watts| watts > 0.0 && speed.counts_hashes());
        DeviceSnapshot {
            id: device.id.clone(),
            name: device.name.clone(),
            pci: device.pci.clone(),
            condition,
            hashes: throughput.lifetime_hashes,
            speed,
            shares: Tally { accepted_hashes: throughput.confirmed, ..shares },
            last_share_pool: totals.last_pools.get(&device.id).cloned(),
            hashes_per_joule: watts.map(|watts| throughput.rates.last_10s.0 / watts),
        }
    }

    fn task(&self, task: &Arc<TaskStatus>, devices: &[DeviceSnapshot], history_seconds: usize) -> TaskSnapshot {
        let throughput = task.meter.lock().read(Instant::now());
        let mut history = if history_seconds > 0 { task.meter.lock().history(Instant::now()) } else { Vec::new() };
        history.truncate(history_seconds);
        let own_devices = devices.iter().filter(|device| device.condition.task.as_ref() == Some(&task.name));
        let account = self.ledger.accounts.lock().iter().find(|account| Arc::ptr_eq(&account.task, task)).cloned();
        TaskSnapshot {
            name: task.name.clone(),
            kind: task.kind.into(),
            state: *task.state.lock(),
            devices: own_devices.map(|device| device.id.clone()).collect(),
            hashes: throughput.lifetime_hashes,
            speed: throughput.into(),
            shares: account
                .map(|account| account.tally(throughput.measure.map(|measure| measure.name)))
                .unwrap_or_default(),
            progress: *task.progress.lock(),
            assignments: task.assignments.lock().clone(),
            history,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::status::{Measure, Meter};
    use std::time::Duration;

    #[test]
    fn a_card_that_two_tasks_share_counts_once_and_another_algorithm_not_at_all() {
        let start = Instant::now();
        let task = |name, seconds: std::ops::RangeInclusive<u64>| {
            let mut meter = Meter::default();
            seconds
                .for_each(|second| meter.add(Measure { name, unit: "H/s" }, 100, start + Duration::from_secs(second)));
            TaskSnapshot { speed: meter.read(start + Duration::from_secs(1000)).into(), ..Default::default() }
        };
        let rates =
            Speed::of_leading(&[task("scrypt", 0..=970), task("sha256d", 0..=1000), task("scrypt", 970..=1000)])
                .hashrate;
        assert_eq!(
            [rates.last_10s, rates.last_1m, rates.last_15m, rates.average].map(|rate| rate.0.round()),
            [100.0; 4]
        );
    }
}
