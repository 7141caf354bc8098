//! One picture of the rig and its jobs, which everything that reports reads. It is `status --json`.

use crate::{
    mining::{
        pow::HASHRATE_UNIT,
        shares::{LatencySummary, Ledger, PoolSnapshot, ShareRecord, Tally},
    },
    status::{Condition, DeviceStatus, Progress, Rate, Rates, RigStatus, TaskState, TaskStatus, Throughput},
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
    /// Of one algorithm only, that of the first task at work, over all tasks that have it.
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

    fn of_leading(tasks: &[TaskSnapshot]) -> Self {
        let measured = || tasks.iter().filter(|task| task.speed.algorithm.is_some());
        let leader = measured().find(|task| task.state == TaskState::Working).or_else(|| measured().next());
        let alike =
            measured().filter(|task| leader.is_some_and(|leader| leader.speed.algorithm == task.speed.algorithm));
        let sum = alike.map(|task| task.speed.clone()).reduce(|sum, more| Self {
            mining_seconds: sum.mining_seconds.max(more.mining_seconds),
            hashrate: sum.hashrate + more.hashrate,
            implied_hashrate: sum.implied_hashrate + more.implied_hashrate,
            ..sum
        });
        sum.unwrap_or(Throughput::default().into())
    }
}

impl fmt::Display for Speed {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{} | by shares {}", self.hashrate.show(&self.unit), self.implied_hashrate.show(&self.unit))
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
        let totals = self.ledger.totals.lock();
        Snapshot {
            version: env!("CARGO_PKG_VERSION").into(),
            uptime_seconds: self.rig.started.elapsed().as_secs_f64(),
            hashes: totals.hashes,
            speed: Speed::of_leading(&tasks),
            found: totals.found,
            shares: totals.shares,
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
        let shares = totals.by_device.get(&device.id).copied().unwrap_or_default();
        let watts = condition.reading.watts.filter(|&watts| watts > 0.0);
        DeviceSnapshot {
            id: device.id.clone(),
            name: device.name.clone(),
            pci: device.pci.clone(),
            condition,
            hashes: throughput.lifetime_units,
            speed: throughput.into(),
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
            hashes: throughput.lifetime_units,
            speed: throughput.into(),
            shares: account.map(|account| account.tally()).unwrap_or_default(),
            progress: *task.progress.lock(),
            history,
        }
    }
}
