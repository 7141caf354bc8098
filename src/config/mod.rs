//! The config file, checked whole before anything is opened.

pub mod foreign;
pub mod reaper_import;
#[cfg(test)]
mod tests;

pub use crate::{
    mining::pool::settings::{PoolConfig, Protocol, Proxy},
    plumbing::toml_reader::ConfigError,
    rig::settings::{DeviceSelector, DeviceSettings, GpuSettings},
};

use crate::{
    log,
    mining::algorithm,
    plumbing::{
        storage,
        toml_reader::{Section, Source},
    },
};
use std::{
    io::ErrorKind,
    net::{Ipv4Addr, SocketAddr},
    path::{Path, PathBuf},
    sync::LazyLock,
    time::Duration,
};
use tracing::Level;

pub const DEFAULT_PATH: &str = "/etc/reaperd/reaperd.toml";
const MAX_BYTES: u64 = 1 << 20;
const MAX_POOLS: usize = 32;

#[derive(Clone, Debug, PartialEq)]
pub struct Config {
    pub devices: DeviceSettings,
    pub pools: Vec<PoolConfig>,
    pub failover: FailoverSettings,
    pub log: LogSettings,
    pub monitor: MonitorSettings,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct FailoverSettings {
    /// How long a pool that failed must stay healthy before mining returns to it.
    pub return_after: Duration,
    /// How long a pool that refused the login or the shares is left alone.
    pub cool_down: Duration,
}

#[derive(Clone, Debug, PartialEq)]
pub struct LogSettings {
    pub lines: log::Settings,
    pub status_every: Duration,
    pub share_log: Option<PathBuf>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct MonitorSettings {
    pub control_socket: Option<PathBuf>,
    pub prometheus: Option<SocketAddr>,
    pub cgminer: Option<SocketAddr>,
}

/// Every key, by section. The top level has the empty name.
static KEYS: LazyLock<Vec<(&str, Vec<&str>)>> = LazyLock::new(|| {
    let knobs = algorithm::knobs().into_iter().map(|knob| knob.key);
    vec![
        ("", vec!["devices", "pool", "cpu", "gpu", "failover", "log", "monitor"]),
        ("pool", crate::mining::pool::settings::KEYS.into()),
        ("cpu", vec!["threads"]),
        ("gpu", knobs.chain(crate::rig::settings::GPU_KEYS.iter().copied()).collect()),
        ("failover", vec!["return_after_seconds", "cool_down_seconds"]),
        ("log", vec!["level", "format", "status_seconds", "share_log"]),
        ("monitor", vec!["control_socket", "prometheus", "cgminer"]),
    ]
});

impl Config {
    pub fn load(path: &Path) -> Result<Self, ConfigError> {
        Self::parse(path, &read_file(path)?)
    }

    /// As [`Self::load`], and also refuses mistakes that the daemon only logs, because they spoil one
    /// pool or one file and leave the rest working.
    pub fn load_strictly(path: &Path) -> Result<Self, ConfigError> {
        let text = read_file(path)?;
        let (config, source) = (Self::parse(path, &text)?, Source { path, text: &text, keys: &KEYS });
        let document = source.parse()?;
        let top = source.top(&document)?;
        top.sections("pool")?.iter().try_for_each(refuse_placeholder)?;
        refuse_homeless_share_log(&top.section("log")?)?;
        Ok(config)
    }

    /// `path` names the text in errors, and anchors the relative paths in it.
    pub fn parse(path: &Path, text: &str) -> Result<Self, ConfigError> {
        let source = Source { path, text, keys: &KEYS };
        let document = source.parse()?;
        let top = source.top(&document)?;

        let pools = top.sections("pool")?;
        if pools.is_empty() {
            let problem = "no pool is named; add a [[pool]] section with url, algorithm and user";
            return Err(ConfigError::of_file(path, problem.into()));
        }
        if let Some(extra) = pools.get(MAX_POOLS) {
            return Err(extra.error("url", format!("at most {MAX_POOLS} pools are allowed")));
        }
        let failover = top.section("failover")?;
        Ok(Self {
            devices: DeviceSettings::read(&top, &algorithm::knobs())?,
            pools: pools.iter().map(PoolConfig::read).collect::<Result<_, _>>()?,
            failover: FailoverSettings {
                return_after: failover.seconds("return_after_seconds", 30)?,
                cool_down: failover.seconds("cool_down_seconds", 30)?,
            },
            log: read_log(&top.section("log")?)?,
            monitor: read_monitor(&top.section("monitor")?)?,
        })
    }
}

fn read_file(path: &Path) -> Result<String, ConfigError> {
    storage::read_text(path, MAX_BYTES).map_err(|error| {
        let fix = match error.kind() {
            ErrorKind::NotFound => "; create it, or name another file with --config",
            _ => "",
        };
        ConfigError::of_file(path, format!("cannot be read: {error}{fix}"))
    })
}

fn refuse_placeholder(pool: &Section) -> Result<(), ConfigError> {
    let Some(address) = pool.text("payout_address")?.map(|address| address.trim().to_lowercase()) else {
        return Ok(());
    };
    if address.starts_with("your") || address.contains(|c: char| !c.is_ascii_alphanumeric() && c != ':') {
        return Err(pool.error(
            "payout_address",
            "it is a placeholder or not an address; write the one that found blocks should pay",
        ));
    }
    Ok(())
}

fn refuse_homeless_share_log(log: &Section) -> Result<(), ConfigError> {
    let Some(path) = log.path("share_log")? else { return Ok(()) };
    match path.parent().filter(|folder| *folder != Path::new("") && !folder.is_dir()) {
        Some(folder) => {
            Err(log.error("share_log", format!("the folder {} does not exist; create it", folder.display())))
        }
        None if path.is_dir() => Err(log.error("share_log", "it is a folder; name a file in it")),
        None => Ok(()),
    }
}

fn read_log(section: &Section) -> Result<LogSettings, ConfigError> {
    let levels = [
        ("error", Level::ERROR),
        ("warn", Level::WARN),
        ("info", Level::INFO),
        ("debug", Level::DEBUG),
        ("trace", Level::TRACE),
    ];
    let formats = [("text", log::Format::Text), ("json", log::Format::Json)];
    Ok(LogSettings {
        lines: log::Settings {
            level: section.choice("level", &levels)?.unwrap_or(log::Settings::DEFAULT.level),
            format: section.choice("format", &formats)?.unwrap_or(log::Settings::DEFAULT.format),
        },
        status_every: section.seconds("status_seconds", 10)?,
        share_log: section.path("share_log")?,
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
    Ok(MonitorSettings { control_socket: section.path("control_socket")?, prometheus, cgminer })
}
