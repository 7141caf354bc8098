//! The config file, which is validated in full before anything is opened. This file holds the schema and the top level.
//! `tasks` reads the tasks, and pools and devices read their own sections. `draft` and `reaper_import` write configs,
//! `changes` compares two for a reload, and `foreign` recognises those of other miners.

pub mod changes;
pub mod draft;
mod event_program;
mod foreign;
pub mod reaper_import;
mod tasks;
#[cfg(test)]
mod tests;

pub use crate::util::toml_reader::ConfigError;

use crate::{
    jobs, log,
    mining::pool::{self, FailoverSettings, settings::HOSTNAME},
    platform::storage,
    rig::{
        DeviceRequest, DeviceSelector, heat_limits,
        params::TuningParam,
        settings::{CPU_KEYS, GPU_KEYS, RigSettings},
    },
    status::HeatSensor,
    util::toml_reader::{Schema, Section},
};
use std::{
    io::ErrorKind,
    net::{Ipv4Addr, SocketAddr},
    path::{Path, PathBuf},
    sync::LazyLock,
    time::Duration,
};
use tracing::Level;

pub use event_program::EventProgram;
pub use tasks::{TaskConfig, Work};

pub const DEFAULT_PATH: &str = "/etc/reaperd/reaperd.toml";
const IF_MISSING: &str =
    "; create it with `reaperd init`, name another file with --config, or name a pool with -a and -o";
const LOG_PATH_KEYS: [&str; 2] = ["file", "share_log"];
const MAX_BYTES: u64 = 1 << 20;

#[derive(Clone, Debug, PartialEq)]
pub struct Config {
    pub tasks: Vec<TaskConfig>,
    pub rig: RigSettings,
    pub failover: FailoverSettings,
    pub log: LogSettings,
    pub monitor: MonitorSettings,
}

#[derive(Clone, Debug, PartialEq)]
pub struct LogSettings {
    pub lines: log::Settings,
    /// By default it depends on the work.
    pub status_every: Option<Duration>,
    pub file: Option<PathBuf>,
    pub share_log: Option<PathBuf>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct MonitorSettings {
    pub control_socket: Option<PathBuf>,
    pub prometheus: Option<SocketAddr>,
    pub cgminer: Option<SocketAddr>,
    pub on_event: Option<EventProgram>,
}

static SCHEMA: LazyLock<Schema> = LazyLock::new(|| {
    let keys_of = |params: Vec<&TuningParam>| Vec::from_iter(params.iter().map(|param| param.key));
    let workloads =
        Vec::from_iter(jobs::params_by_workload().into_iter().map(|(name, params)| (name, keys_of(params))));
    let heat = HeatSensor::ALL.map(heat_limits::keys_of).concat();
    let gpu =
        [keys_of(jobs::params()), GPU_KEYS.into(), heat, workloads.iter().map(|(name, _)| *name).collect()].concat();
    let keys = vec![
        ("", vec!["devices", "pool", "task", "device", "cpu", "gpu", "failover", "log", "monitor"]),
        ("pool", pool::settings::KEYS.into()),
        ("task", tasks::KEYS.into()),
        ("cpu", CPU_KEYS.into()),
        ("gpu", gpu.clone()),
        ("device", [vec!["id", "enabled"], gpu].concat()),
        ("failover", vec!["return_after_seconds", "cool_down_seconds"]),
        ("log", vec!["level", "format", "status_seconds", "file", "share_log"]),
        ("monitor", vec!["control_socket", "prometheus", "cgminer", event_program::KEY]),
    ];
    Schema {
        keys: [keys, workloads].concat(),
        lists: &["pool", "task", "device"],
        advice_on_file: foreign::advice_on_file,
        advice_on_key: foreign::advice_on_key,
    }
});

/// A config file, and the devices that the command line puts in place of its own.
#[derive(Clone)]
pub struct ConfigFile {
    pub path: PathBuf,
    pub devices: Vec<DeviceSelector>,
}

impl ConfigFile {
    pub fn load(&self) -> Result<Config, ConfigError> {
        let mut config = Config::load(&self.path)?;
        if !self.devices.is_empty() {
            config.tasks.iter_mut().for_each(|task| task.devices = self.devices.clone());
        }
        Ok(config)
    }
}

impl Config {
    pub fn load(path: &Path) -> Result<Self, ConfigError> {
        Self::parse(path, &read_file(path, IF_MISSING)?)
    }

    /// Refuses the mistakes that the daemon only logs, because they spoil one pool or one file and leave
    /// the rest working.
    pub fn check_strictly(path: &Path) -> Result<(), ConfigError> {
        SCHEMA.read(path, &read_file(path, IF_MISSING)?, |top| {
            for parent in top.sections("task")?.iter().chain([top]) {
                parent.sections("pool")?.iter().try_for_each(refuse_placeholder)?;
            }
            let (log, monitor) = (top.section("log")?, top.section("monitor")?);
            if let Some(problem) = EventProgram::read(&monitor)?.and_then(|program| program.problem()) {
                return Err(monitor.error(event_program::KEY, problem));
            }
            LOG_PATH_KEYS
                .into_iter()
                .try_for_each(|key| log.parsed(key, |path| check_log_path(&log.anchor(path)?)).map(drop))
        })
    }

    /// For the commands that use no pool: how devices are driven, and the devices of all tasks if any are named.
    pub fn load_rig_settings(path: &Path) -> Result<(RigSettings, Vec<DeviceSelector>), ConfigError> {
        SCHEMA.read(path, &read_file(path, "")?, |top| {
            Ok((RigSettings::read(top, &jobs::params_by_workload())?, tasks::named_devices(top)?))
        })
    }

    pub fn device_request(&self) -> DeviceRequest {
        let selectors = self.tasks.iter().flat_map(|task| task.devices.iter().copied()).collect();
        DeviceRequest { selectors, threads: self.rig.threads }
    }

    /// `path` names the text in errors, and anchors the relative paths in it.
    pub fn parse(path: &Path, text: &str) -> Result<Self, ConfigError> {
        SCHEMA.read(path, text, |top| Self::read(path, top))
    }

    fn read(path: &Path, top: &Section) -> Result<Self, ConfigError> {
        if !top.has("pool") && !top.has("task") {
            let problem = "no pool is named; add a [[pool]] section with url, algorithm and user";
            return Err(ConfigError::of_file(path, problem.into()));
        }
        let tasks = tasks::read(top)?;
        if !tasks.iter().any(|task| task.gimps_work().is_some() || task.pools().iter().any(|pool| pool.is_enabled)) {
            return Err(ConfigError::of_file(path, "every pool has enabled = false; enable one".into()));
        }
        let failover = top.section("failover")?;
        Ok(Self {
            tasks,
            rig: RigSettings::read(top, &jobs::params_by_workload())?,
            failover: FailoverSettings {
                return_after: failover.seconds("return_after_seconds", 30)?,
                cool_down: failover.seconds("cool_down_seconds", 30)?,
            },
            log: read_log(path, &top.section("log")?)?,
            monitor: read_monitor(&top.section("monitor")?)?,
        })
    }
}

fn read_file(path: &Path, if_missing: &str) -> Result<String, ConfigError> {
    storage::read_text(path, MAX_BYTES).map_err(|error| {
        let fix = if error.kind() == ErrorKind::NotFound { if_missing } else { "" };
        ConfigError::of_file(path, format!("cannot be read: {error}{fix}"))
    })
}

fn refuse_placeholder(pool: &Section) -> Result<(), ConfigError> {
    if pool.text("user")?.is_some_and(|user| user.replace(HOSTNAME, "").contains("${") || user.contains("$HOSTNAME")) {
        return Err(pool.error("user", format!("the pool would get this as it stands; only {HOSTNAME} is replaced")));
    }
    let Some(address) = pool.text("payout_address")?.map(|address| address.trim().to_lowercase()) else {
        return Ok(());
    };
    if address.starts_with("your") || address.contains(|c: char| !c.is_ascii_alphanumeric() && c != ':') {
        let problem = "it is a placeholder or not an address; write the one that found blocks should pay";
        return Err(pool.error("payout_address", problem));
    }
    Ok(())
}

pub fn check_log_path(path: &Path) -> Result<(), String> {
    match path.parent().filter(|folder| *folder != Path::new("") && !folder.is_dir()) {
        Some(folder) => Err(format!("the folder {} does not exist; create it", folder.display())),
        None if path.is_dir() => Err("it is a folder; name a file in it".into()),
        None => Ok(()),
    }
}

fn read_log(config: &Path, section: &Section) -> Result<LogSettings, ConfigError> {
    let levels = [
        ("error", Level::ERROR),
        ("warn", Level::WARN),
        ("info", Level::INFO),
        ("debug", Level::DEBUG),
        ("trace", Level::TRACE),
    ];
    let formats = [("text", log::Format::Text), ("json", log::Format::Json)];
    for key in LOG_PATH_KEYS {
        let real_path = section.path(key)?.and_then(|path| path.canonicalize().ok());
        if real_path.is_some() && real_path == config.canonicalize().ok() {
            return Err(section.error(key, "it names this config, which the log would spoil; name another file"));
        }
    }
    let (file, share_log) = (section.path("file")?, section.path("share_log")?);
    if file.is_some() && file == share_log {
        return Err(section.error("file", "share_log names this file too; give each its own"));
    }
    Ok(LogSettings {
        lines: log::Settings {
            level: section.choice("level", &levels)?.unwrap_or(log::Settings::DEFAULT.level),
            format: section.choice("format", &formats)?.unwrap_or(log::Settings::DEFAULT.format),
        },
        status_every: section.has("status_seconds").then(|| section.seconds("status_seconds", 0)).transpose()?,
        file,
        share_log,
    })
}

fn read_monitor(section: &Section) -> Result<MonitorSettings, ConfigError> {
    let address = |key| {
        if section.is_number(key) {
            let port = section.integer(key, 1..=u16::MAX)?;
            return Ok(port.map(|port| (Ipv4Addr::LOCALHOST, port).into()));
        }
        section.typed(key, "a port from 1 to 65535, or an address such as \"127.0.0.1:4028\"", |value| {
            let text = value.as_str()?.trim().replace("localhost", "127.0.0.1");
            let address = text.parse().or_else(|_| format!("127.0.0.1:{text}").parse());
            address.ok().filter(|address: &SocketAddr| address.port() != 0)
        })
    };
    let (prometheus, cgminer) = (address("prometheus")?, address("cgminer")?);
    if cgminer.is_some() && cgminer == prometheus {
        return Err(section.error("cgminer", "prometheus has this port; give each its own"));
    }
    let on_event = EventProgram::read(section)?;
    Ok(MonitorSettings { control_socket: section.path("control_socket")?, prometheus, cgminer, on_event })
}
