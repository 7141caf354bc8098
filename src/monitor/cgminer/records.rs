//! cgminer's records. Monitors need every key, and cgminer too gives 0 for what it does not know.

use super::response::{DESCRIPTION, Record};
use crate::{
    mining::shares::{PoolSnapshot, PoolState, Tally},
    monitor::snapshot::{DeviceSnapshot, Snapshot, Speed},
    status::{DeviceState, Rate, Rates},
};

macro_rules! record {
    ($($key:literal => $value:expr),* $(,)?) => { vec![$(($key, serde_json::Value::from($value))),*] };
}
pub(super) use record;

pub fn yes_no(value: bool) -> &'static str {
    if value { "Y" } else { "N" }
}

/// The pool behind the summary's rate.
fn summary_pool(snapshot: &Snapshot) -> Option<&PoolSnapshot> {
    let active = || snapshot.pools.iter().filter(|pool| pool.state == PoolState::Active);
    active().find(|pool| Some(&pool.algorithm) == snapshot.algorithm.as_ref()).or_else(|| active().next())
}

/// The summary has room for one rate, so it adds up only the devices that mine one algorithm.
fn summed_speeds(snapshot: &Snapshot) -> Vec<&Speed> {
    snapshot.devices.iter().map(|device| &device.speed).filter(|speed| speed.algorithm == snapshot.algorithm).collect()
}

pub fn version(snapshot: &Snapshot) -> Record {
    record! { "CGMiner" => &*snapshot.version, "API" => "3.1", "Miner" => DESCRIPTION, "Type" => "reaperd" }
}

pub fn config(snapshot: &Snapshot) -> Record {
    record! {
        "GPU Count" => snapshot.devices.len(),
        "ASC Count" => 0,
        "PGA Count" => 0,
        "Pool Count" => snapshot.pools.len(),
        "ADL" => "N",
        "ADL in use" => "N",
        "Strategy" => "Failover",
        "Log Interval" => 5,
        "Device Code" => "GPU ",
        "OS" => "Linux",
        "Failover-Only" => true,
    }
}

pub fn summary(snapshot: &Snapshot) -> Record {
    let Snapshot { uptime_seconds, pools, shares: tally, .. } = snapshot;
    let total = |count: fn(&PoolSnapshot) -> u64| pools.iter().map(count).sum::<u64>();
    let own = record! {
        "Elapsed" => *uptime_seconds as u64,
        "Found Blocks" => tally.blocks,
        "Getworks" => total(|pool| pool.jobs),
        "Get Failures" => total(|pool| pool.failures),
        "Discarded" => 0,
        "Local Work" => total(|pool| pool.jobs),
        "Network Blocks" => pools.iter().map(|pool| pool.new_blocks).max().unwrap_or(0),
        "Last getwork" => pools.iter().filter_map(|pool| pool.last_job).fold(0.0, f64::max) as u64,
    };
    [own, rates(&summed_speeds(snapshot)), shares(tally), utility(tally, *uptime_seconds)].concat()
}

pub fn pool((index, pool): (usize, &PoolSnapshot)) -> Record {
    let is_stratum = pool.protocol.starts_with("stratum");
    let status = match (pool.state, pool.alive) {
        (PoolState::Disabled, _) => "Disabled",
        (_, None) => "Unchecked",
        (_, Some(true)) => "Alive",
        (_, Some(false)) => "Dead",
    };
    let host =
        pool.url.rsplit("://").next().and_then(|authority| authority.rsplit_once(':')).map_or("", |(host, _)| host);
    let difficulty = pool.difficulty.unwrap_or_default().0;
    let chain = pool.chain.as_ref();
    let own = record! {
        "POOL" => index,
        "URL" => &*pool.url,
        "Name" => pool.name.as_deref().unwrap_or_default(),
        "Task" => &*pool.task,
        "Algorithm" => &*pool.algorithm,
        "Status" => status,
        "Priority" => pool.priority,
        "Quota" => 1,
        "User" => &*pool.user,
        "Long Poll" => yes_no(pool.long_poll),
        "Proxy Type" => if pool.proxy.is_some() { "socks5h" } else { "" },
        "Proxy" => pool.proxy.as_deref().unwrap_or_default(),
        "Has Stratum" => is_stratum,
        "Stratum Active" => is_stratum && pool.state == PoolState::Active,
        "Stratum URL" => if is_stratum { host } else { "" },
        "Stratum Difficulty" => if is_stratum { difficulty } else { 0.0 },
        "Has Vmask" => pool.rolls_version,
        "Has GBT" => pool.is_solo(),
        "Getworks" => pool.jobs,
        "Works" => pool.jobs,
        "Discarded" => 0,
        "Bad Work" => 0,
        "Get Failures" => pool.failures,
        "Diff1 Shares" => pool.shares.total_difficulty().0 as u64,
        "Work Difficulty" => difficulty,
        "Current Block Height" => chain.and_then(|chain| chain.height).unwrap_or(0),
        "Current Block Version" => chain.map_or(0, |chain| chain.version),
    };
    [own, shares(&pool.shares)].concat()
}

pub fn device(index: usize, snapshot: &Snapshot) -> Record {
    let DeviceSnapshot { name, condition, speed, shares: tally, last_share_pool, .. } = &snapshot.devices[index];
    let status = match condition.state {
        DeviceState::Starting => "Initialising",
        DeviceState::Unsuited | DeviceState::Quarantined => "Sick",
        DeviceState::Hung => "Dead",
        DeviceState::Missing | DeviceState::Disabled => "NoStart",
        _ => "Alive",
    };
    let last_pool = snapshot.pools.iter().position(|pool| Some(&pool.url) == last_share_pool.as_ref());
    let reading = condition.reading;
    let own = record! {
        "GPU" => index,
        "Name" => &**name,
        "ID" => index,
        "Enabled" => yes_no(!matches!(condition.state, DeviceState::Paused | DeviceState::Disabled)),
        "Status" => status,
        "Device Elapsed" => speed.working_seconds as u64,
        "Temperature" => reading.celsius.map_or(0.0, |celsius| celsius.0),
        "Fan Speed" => reading.fan_rpm.unwrap_or(0),
        "Fan Percent" => reading.fan_percent.unwrap_or(0),
        "GPU Clock" => reading.core_mhz.unwrap_or(0),
        "Memory Clock" => reading.memory_mhz.unwrap_or(0),
        "GPU Activity" => reading.busy_percent.unwrap_or(0),
        "GPU Power" => reading.watts.unwrap_or(0.0),
        "GPU Voltage" => 0.0,
        "Powertune" => 0,
        "Intensity" => "D",
        "Last Share Pool" => last_pool.map_or(-1, |index| index as i64),
        "Last Valid Work" => tally.last_accepted.unwrap_or(0.0) as u64,
        "Diff1 Work" => tally.total_difficulty().0 as u64,
    };
    [own, rates(&[speed]), shares(tally), utility(tally, speed.working_seconds)].concat()
}

pub fn details(index: usize, snapshot: &Snapshot) -> Record {
    let device = &snapshot.devices[index];
    record! {
        "DEVDETAILS" => index,
        "Name" => "GPU",
        "ID" => index,
        "Driver" => if device.id == "cpu" { "cpu" } else { "opencl" },
        "Kernel" => device.speed.algorithm.as_deref().unwrap_or_default(),
        "Model" => &*device.name,
        "Device Path" => device.pci.as_deref().unwrap_or(&device.id),
    }
}

/// One record for each device and then for each pool, so there is always the second one that monitors read.
pub fn stats(Snapshot { uptime_seconds, devices, pools, .. }: &Snapshot) -> Vec<Record> {
    let devices = (0..).zip(devices).map(|(index, device)| (format!("GPU{index}"), rates(&[&device.speed])));
    let pools = (0..).zip(pools).map(|(index, pool)| (format!("POOL{index}"), record! { "Pool Calls" => pool.jobs }));
    let numbered = |(index, (id, own)): (usize, (String, Record))| {
        [record! { "STATS" => index, "ID" => id, "Elapsed" => *uptime_seconds as u64 }, own].concat()
    };
    devices.chain(pools).enumerate().map(numbered).collect()
}

pub fn coin(snapshot: &Snapshot) -> Record {
    let pool = summary_pool(snapshot);
    let chain = pool.and_then(|pool| pool.chain.as_ref());
    record! {
        "Hash Method" => pool.map_or("", |pool| &pool.algorithm),
        "Current Block Time" => chain.map_or(0.0, |chain| chain.since),
        "Current Block Hash" => chain.map_or("", |chain| &chain.previous_block),
        "LP" => pool.is_some_and(|pool| pool.long_poll),
        "Network Difficulty" => chain.and_then(|chain| chain.network_difficulty).unwrap_or_default().0,
    }
}

pub fn notify(index: usize, snapshot: &Snapshot) -> Record {
    let condition = &snapshot.devices[index].condition;
    let reason = match condition.state {
        DeviceState::Missing => "Device failed to start",
        DeviceState::Hung => "Device dead",
        DeviceState::Unsuited | DeviceState::Quarantined => "Device sick",
        DeviceState::Cooling => "Device reached thermal cutoff",
        _ => "None",
    };
    record! { "NOTIFY" => index, "Name" => "GPU", "ID" => index, "Reason Not Well" => reason }
}

pub fn lcd(snapshot: &Snapshot) -> Record {
    let Snapshot { uptime_seconds, shares, devices, .. } = snapshot;
    let (pool, speeds) = (summary_pool(snapshot), summed_speeds(snapshot));
    let temperatures = devices.iter().filter_map(|device| device.condition.reading.celsius);
    record! {
        "Elapsed" => *uptime_seconds as u64,
        "GHS av" => total(&speeds, |rates| rates.average) / 1e9,
        "GHS 5s" => total(&speeds, |rates| rates.last_10s) / 1e9,
        "Temperature" => temperatures.map(|celsius| celsius.0).fold(0.0, f64::max),
        "Last Share Difficulty" => shares.last_difficulty.0,
        "Last Share Time" => shares.last_accepted.unwrap_or(0.0) as u64,
        "Best Share" => shares.best_difficulty.0 as u64,
        "Found Blocks" => shares.blocks,
        "Current Pool" => pool.map_or("", |pool| &pool.url),
        "User" => pool.map_or("", |pool| &pool.user),
    }
}

fn total(speeds: &[&Speed], window: fn(&Rates) -> Rate) -> f64 {
    speeds.iter().fold(0.0, |sum, speed| sum + window(&speed.hashrate).0)
}

/// Each monitor reads its own unit and interval. All the short intervals give the 10 s rate.
fn rates(speeds: &[&Speed]) -> Record {
    let [average, last_10s] = [total(speeds, |rates| rates.average), total(speeds, |rates| rates.last_10s)];
    let [kilo, mega, giga] = [1e3, 1e6, 1e9].map(|unit| move |rate: f64| rate.round() / unit);
    record! {
        "MHS av" => mega(average),
        "MHS 5s" => mega(last_10s),
        "MHS 1m" => mega(total(speeds, |rates| rates.last_1m)),
        "MHS 5m" => mega(total(speeds, |rates| rates.last_5m)),
        "MHS 15m" => mega(total(speeds, |rates| rates.last_15m)),
        "Total MH" => speeds.iter().map(|speed| speed.hashes).sum::<u64>() as f64 / 1e6,
        "KHS av" => kilo(average),
        "KHS 5s" => kilo(last_10s),
        "KHS 15s" => kilo(last_10s),
        "KHS 30s" => kilo(last_10s),
        "GHS av" => giga(average),
        "GHS 5s" => giga(last_10s),
    }
}

fn shares(tally: &Tally) -> Record {
    let percent = |count: u64| 100.0 * count as f64 / tally.total().max(1) as f64;
    record! {
        "Accepted" => tally.accepted,
        "Rejected" => tally.rejected,
        "Stale" => tally.stale,
        "Remote Failures" => tally.lost,
        "Hardware Errors" => tally.hardware_errors,
        "Difficulty Accepted" => tally.accepted_difficulty.0,
        "Difficulty Rejected" => tally.rejected_difficulty.0,
        "Difficulty Stale" => tally.stale_difficulty.0,
        "Best Share" => tally.best_difficulty.0 as u64,
        "Last Share Time" => tally.last_accepted.unwrap_or(0.0) as u64,
        "Last Share Difficulty" => tally.last_difficulty.0,
        "Device Hardware%" => percent(tally.hardware_errors),
        "Device Rejected%" => percent(tally.rejected),
        "Pool Rejected%" => percent(tally.rejected),
        "Pool Stale%" => percent(tally.stale),
    }
}

/// Accepted shares per minute, and shares of difficulty 1 per minute.
fn utility(tally: &Tally, seconds: f64) -> Record {
    let minutes = seconds.max(1.0) / 60.0;
    record! { "Utility" => tally.accepted as f64 / minutes, "Work Utility" => tally.total_difficulty().0 / minutes }
}
