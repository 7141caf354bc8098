//! A copy of the daemon's state, which every report and monitor reads. `status --json` prints it.

use crate::{
    mining::shares::{LatencySummary, Ledger, PoolSnapshot, ShareRecord, Tally},
    status::{
        AssignmentProgress, Assignments, Condition, DeviceState, DeviceStatus, HASHRATE_UNIT, Progress, Rate, Rates,
        RigStatus, TaskState, TaskStatus, Throughput, history::History,
    },
    util::text,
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
    /// How often the daemon has restarted itself.
    pub restarts: u32,
    /// While a card is hung: when the daemon will restart for it, or why it cannot.
    pub restart_plan: Option<String>,
    /// Of all cards that report their power.
    pub watts: Option<f64>,
    /// Since the first start.
    pub watt_hours: f64,
    /// The algorithm of the first mining task at work. The difficulties in `shares` are of this algorithm alone.
    pub algorithm: Option<String>,
    /// Finds that devices reported, including those whose outcome is not yet in `shares`.
    pub found: u64,
    pub shares: Tally,
    pub block_switch: Option<LatencySummary>,
    pub tasks: Vec<TaskSnapshot>,
    pub devices: Vec<DeviceSnapshot>,
    /// The pools of all tasks.
    pub pools: Vec<PoolSnapshot>,
    pub recent_shares: Vec<ShareRecord>,
}

/// The rates of a task or a device. They are reset whenever its algorithm changes.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Speed {
    pub algorithm: Option<String>,
    pub unit: String,
    pub working_seconds: f64,
    pub rate: Rates,
    /// This and the fields below are zero for other work than mining.
    pub mining_seconds: f64,
    pub hashes: u64,
    pub hashrate: Rates,
    /// The rate that the accepted shares stand for.
    pub implied_hashrate: Rate,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct TaskSnapshot {
    pub name: String,
    pub kind: String,
    pub state: TaskState,
    /// The devices that are assigned to the task now, whether busy or idle.
    pub devices: Vec<String>,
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
    #[serde(flatten)]
    pub speed: Speed,
    pub shares: Tally,
    pub last_share_pool: Option<String>,
    pub hashes_per_joule: Option<f64>,
    /// Only for GIMPS work.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub assignment: Option<AssignmentProgress>,
}

impl Snapshot {
    /// Why devices cannot work, and what will be done about those that are hung.
    pub fn device_problems(&self) -> impl Iterator<Item = String> {
        self.devices.iter().filter_map(DeviceSnapshot::problem).chain(self.restart_plan.clone())
    }

    /// The cards' power and energy in words, if any card has reported its power.
    pub fn energy_note(&self) -> Option<String> {
        let power = self.watts.map_or(String::new(), |watts| format!("{watts:.0} W, "));
        (self.watt_hours > 0.0).then(|| format!("{power}{} so far", text::metric(self.watt_hours, "Wh")))
    }
}

impl DeviceSnapshot {
    /// Why it cannot work, in words.
    fn problem(&self) -> Option<String> {
        let Condition { state, problem, .. } = &self.condition;
        let cause = problem.as_deref().unwrap_or("the log says why");
        (!state.is_up() && *state != DeviceState::Disabled).then(|| format!("{} is {state}: {cause}", self.id))
    }
}

impl TaskSnapshot {
    /// The current assignment, if there is one, and the progress.
    pub fn progress_note(&self) -> Option<String> {
        let current = self.assignments.as_ref().and_then(|assignments| assignments.current.as_ref());
        Some(format!("{}{}", current.map_or(String::new(), |current| format!("{current}, ")), self.progress?))
    }
}

impl From<Throughput> for Speed {
    fn from(Throughput { measure, seconds, units, rates, confirmed, .. }: Throughput) -> Self {
        let speed = Self {
            algorithm: measure.map(|measure| measure.name.into()),
            unit: measure.map_or(HASHRATE_UNIT, |measure| measure.unit).into(),
            working_seconds: seconds,
            rate: rates,
            ..Self::default()
        };
        let implied_hashrate = Rate(confirmed / seconds.max(1.0));
        match speed.counts_hashes() {
            true => Self { mining_seconds: seconds, hashes: units, hashrate: rates, implied_hashrate, ..speed },
            false => speed,
        }
    }
}

impl Speed {
    pub fn current(&self) -> String {
        self.rate.last_10s.show(&self.unit)
    }

    pub fn counts_hashes(&self) -> bool {
        self.unit == HASHRATE_UNIT
    }
}

impl fmt::Display for Speed {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.rate.show(&self.unit))?;
        if self.counts_hashes() { write!(f, " | by shares {}", self.implied_hashrate.show(&self.unit)) } else { Ok(()) }
    }
}

impl Observer {
    pub fn snapshot(&self) -> Snapshot {
        self.snapshot_with_history(0)
    }

    pub fn snapshot_with_history(&self, seconds: usize) -> Snapshot {
        let mut devices = Vec::from_iter(self.rig.devices.lock().iter().map(|device| self.device(device)));
        let tasks = Vec::from_iter(self.rig.tasks.lock().iter().map(|task| self.task(task, &devices, seconds)));
        for device in &mut devices {
            let task = tasks.iter().find(|task| device.condition.task.as_ref() == Some(&task.name));
            device.assignment = task.and_then(|task| task.assignments.as_ref()?.on_device(&device.id));
        }
        let accounts = self.ledger.accounts.lock().clone();
        let pools = accounts.iter().flat_map(|account| account.pool_snapshots()).collect();
        let mining = || tasks.iter().filter(|task| task.speed.algorithm.is_some() && task.speed.counts_hashes());
        let first_mining = mining().find(|task| task.state == TaskState::Working).or_else(|| mining().next());
        let algorithm = first_mining.and_then(|task| task.speed.algorithm.clone());
        let History { restarts, joules, .. } = *self.rig.history.lock();
        let (watts, restart_plan) = (self.rig.watts(), self.rig.restart_plan.lock().clone());
        let totals = self.ledger.totals.lock();
        Snapshot {
            restarts,
            restart_plan,
            watts,
            watt_hours: joules / 3600.0,
            version: env!("CARGO_PKG_VERSION").into(),
            uptime_seconds: self.rig.started.elapsed().as_secs_f64(),
            found: totals.found,
            shares: totals.shares.for_algorithm(algorithm.as_deref()),
            algorithm,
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
        let shares = totals.by_device.get(&device.id).map(|tally| tally.for_algorithm(algorithm)).unwrap_or_default();
        let speed = Speed::from(throughput);
        let watts = condition.reading.watts.filter(|&watts| watts > 0.0 && speed.counts_hashes());
        DeviceSnapshot {
            id: device.id.clone(),
            name: device.name.clone(),
            pci: device.pci.clone(),
            condition,
            speed,
            shares: Tally { accepted_hashes: throughput.confirmed, ..shares },
            last_share_pool: totals.last_pools.get(&device.id).cloned(),
            hashes_per_joule: watts.map(|watts| throughput.rates.last_10s.0 / watts),
            assignment: None,
        }
    }

    fn task(&self, task: &Arc<TaskStatus>, devices: &[DeviceSnapshot], history_seconds: usize) -> TaskSnapshot {
        let throughput = task.meter.lock().read(Instant::now());
        let mut history = if history_seconds > 0 { task.meter.lock().history(Instant::now()) } else { Vec::new() };
        history.truncate(history_seconds);
        let algorithm = throughput.measure.map(|measure| measure.name);
        let own_devices = devices.iter().filter(|device| device.condition.task.as_ref() == Some(&task.name));
        let account = self.ledger.accounts.lock().iter().find(|account| Arc::ptr_eq(&account.task, task)).cloned();
        TaskSnapshot {
            name: task.name.clone(),
            kind: task.kind.into(),
            state: *task.state.lock(),
            devices: own_devices.map(|device| device.id.clone()).collect(),
            speed: throughput.into(),
            shares: account.map(|account| account.tally(algorithm)).unwrap_or_default(),
            progress: *task.progress.lock(),
            assignments: task.assignments.lock().clone(),
            history,
        }
    }
}
