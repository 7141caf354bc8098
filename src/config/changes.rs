//! What a reload changes, in words. It names keys and never their values, which may be passwords.

use super::{Config, TaskConfig};
use crate::{
    mersenne::queue::FolderWork,
    mining::pool::PoolConfig,
    rig::{
        DeviceSelector,
        settings::{DeviceSettings, RigSettings},
    },
};

pub fn between(old: &Config, new: &Config) -> Vec<String> {
    let mut changes = Changes::default();
    let task_name = |task: &TaskConfig| task.name.clone();
    changes.list("", "task", &old.tasks, &new.tasks, task_name, |changes, old_task, new_task| {
        let prefix = if new.tasks.len() > 1 { format!("{}: ", new_task.name) } else { String::new() };
        changes.task(&prefix, old_task, new_task);
    });
    changes.rig(&old.rig, &new.rig);
    let failover = keys([
        ("return_after_seconds", old.failover.return_after != new.failover.return_after),
        ("cool_down_seconds", old.failover.cool_down != new.failover.cool_down),
    ]);
    let log = keys([
        ("level", old.log.lines.level != new.log.lines.level),
        ("format", old.log.lines.format != new.log.lines.format),
        ("status_seconds", old.log.status_every != new.log.status_every),
        ("file", old.log.file != new.log.file),
        ("share_log", old.log.share_log != new.log.share_log),
    ]);
    let monitor = keys([
        ("control_socket", old.monitor.control_socket != new.monitor.control_socket),
        ("prometheus", old.monitor.prometheus != new.monitor.prometheus),
        ("cgminer", old.monitor.cgminer != new.monitor.cgminer),
        ("on_event", old.monitor.on_event != new.monitor.on_event),
    ]);
    changes.section("[failover]", failover);
    changes.section("[log]", log);
    changes.section("[monitor]", monitor);
    changes.0
}

fn keys<const N: usize>(candidates: [(&str, bool); N]) -> Vec<String> {
    candidates.into_iter().filter(|(_, differs)| *differs).map(|(key, _)| key.into()).collect()
}

/// Includes the new value, because "enabled changed" would read as if it had been switched on.
fn enabled(old: bool, new: bool) -> (&'static str, bool) {
    (if new { "enabled (now true)" } else { "enabled (now false)" }, old != new)
}

fn device_keys(old: &DeviceSettings, new: &DeviceSettings) -> Vec<String> {
    let fixed = keys([
        enabled(old.is_enabled, new.is_enabled),
        ("autotune", old.autotunes != new.autotunes),
        ("launch_ms", old.launch != new.launch),
        ("hang_seconds", old.hang_timeout != new.hang_timeout),
        ("max_load_percent", old.max_load_percent != new.max_load_percent),
    ]);
    [old.choices.keys_that_differ(&new.choices), fixed, old.heat_limits.keys_that_differ(&new.heat_limits)].concat()
}

fn pool_keys(old: &PoolConfig, new: &PoolConfig) -> Vec<String> {
    keys([
        ("name", old.name != new.name),
        enabled(old.is_enabled, new.is_enabled),
        ("url", old.url != new.url),
        ("algorithm", old.algorithm != new.algorithm),
        ("user", old.user != new.user),
        ("password", old.password != new.password),
        ("cookie_file", old.cookie_file != new.cookie_file),
        ("payout_address", old.payout().map(|payout| &payout.address) != new.payout().map(|payout| &payout.address)),
        (
            "coinbase_tag",
            old.payout().map_or("", |payout| &payout.tag) != new.payout().map_or("", |payout| &payout.tag),
        ),
        ("proxy", old.proxy != new.proxy),
        ("tls_fingerprint", old.tls_fingerprint != new.tls_fingerprint),
        ("channel", old.stratum2().and_then(|v2| v2.channel) != new.stratum2().and_then(|v2| v2.channel)),
        ("suggest_difficulty", old.suggest_difficulty != new.suggest_difficulty),
        ("version_rolling", old.version_rolling != new.version_rolling && old.algorithm == new.algorithm),
        ("idle_timeout_seconds", old.idle_timeout != new.idle_timeout),
        ("submit_timeout_seconds", old.submit_timeout != new.submit_timeout),
        ("reject_limit", old.reject_limit != new.reject_limit),
    ])
}

fn gimps_keys(old: &FolderWork, new: &FolderWork) -> Vec<String> {
    keys([
        ("folder", old.folder != new.folder),
        ("proof_power", old.proof_power != new.proof_power),
        ("stop_after_factor", old.stop_after_factor != new.stop_after_factor),
        ("user", old.attribution.user != new.attribution.user),
        ("computer", old.attribution.computer != new.attribution.computer),
    ])
}

#[derive(Default)]
struct Changes(Vec<String>);

impl Changes {
    fn section(&mut self, name: &str, keys: Vec<String>) {
        if !keys.is_empty() {
            self.0.push(format!("{name}: {} changed", keys.join(", ")));
        }
    }

    fn rig(&mut self, old: &RigSettings, new: &RigSettings) {
        let gpu = device_keys(&old.gpu, &new.gpu);
        let mut cpu = keys([
            ("threads", old.threads.count != new.threads.count),
            ("priority", old.threads.niceness != new.threads.niceness),
        ]);
        // The CPU inherits from [gpu], whose changes are named only once.
        cpu.extend(device_keys(&old.cpu, &new.cpu).into_iter().filter(|key| !gpu.contains(key)));
        self.section("[gpu]", gpu);
        self.section("[cpu]", cpu);
        let id = |(id, _): &(DeviceSelector, DeviceSettings)| id.to_string();
        self.list("", "[[device]]", &old.per_device, &new.per_device, id, |changes, (id, old), (_, new)| {
            changes.section(&format!("[[device]] {id}"), device_keys(old, new));
        });
    }

    fn task(&mut self, prefix: &str, old: &TaskConfig, new: &TaskConfig) {
        if old.devices != new.devices {
            let names = Vec::from_iter(new.devices.iter().map(ToString::to_string));
            self.0.push(format!("{prefix}the devices are now {}", names.join(", ")));
        }
        let changed = match (old.gimps_work(), new.gimps_work()) {
            (Some(old), Some(new)) if old.kind == new.kind => gimps_keys(old, new),
            (old, new) => keys([("kind", old != new)]),
        };
        self.0.extend(changed.iter().map(|key| format!("{prefix}the task's {key} changed")));
        self.list(prefix, "pool", old.pools(), new.pools(), PoolConfig::shown_url, |changes, old, new| {
            changes.section(&format!("{prefix}pool {}", new.label()), pool_keys(old, new));
        });
    }

    /// Pairs the items of two lists by `id`, and lets `compare` look into each pair.
    fn list<T: PartialEq>(
        &mut self,
        prefix: &str,
        noun: &str,
        old: &[T],
        new: &[T],
        id: fn(&T) -> String,
        compare: impl Fn(&mut Self, &T, &T),
    ) {
        let mut unpaired = Vec::from_iter(old.iter().enumerate());
        let mut old_indices = Vec::new();
        for item in new {
            let same = unpaired.iter().position(|(_, known)| *known == item);
            let changed = || unpaired.iter().position(|(_, known)| id(known) == id(item) && !new.contains(known));
            match same.or_else(changed).map(|index| unpaired.remove(index)) {
                Some((index, known)) => {
                    old_indices.push(index);
                    compare(self, known, item);
                }
                None => self.0.push(format!("{prefix}{noun} {} was added", id(item))),
            }
        }
        self.0.extend(unpaired.iter().map(|(_, gone)| format!("{prefix}{noun} {} was removed", id(gone))));
        if !old_indices.is_sorted() {
            let ids = Vec::from_iter(new.iter().map(id));
            self.0.push(format!("{prefix}the {noun} order is now {}", ids.join(", ")));
        }
    }
}
