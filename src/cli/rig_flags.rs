//! The flags that stand in for a config's sections other than `[[pool]]`.

use crate::config;
use std::path;

pub const IDS: [&str; 4] = ["threads", "pause_celsius", "monitor", "log_file"];

#[derive(clap::Args)]
#[command(next_help_heading = "Settings for a pool on the command line; a config file has keys for them instead")]
pub struct RigFlags {
    /// Threads of the "cpu" device [default: one thread per core]
    #[arg(long, short, value_name = "N", requires = "url", value_parser = clap::value_parser!(u16).range(1..=1024))]
    threads: Option<u16>,
    /// Rest a card when its core reaches this temperature [default: 90]
    #[arg(long, value_name = "N", requires = "url", value_parser = parse_celsius)]
    pause_celsius: Option<u8>,
    /// Serve the status page and Prometheus metrics at this port on loopback, or at ADDRESS:PORT
    #[arg(long, value_name = "PORT", requires = "url")]
    monitor: Option<String>,
    /// Append the log to this file too
    #[arg(long, value_name = "FILE", requires = "url", value_parser = parse_log_file)]
    log_file: Option<String>,
}

fn parse_celsius(typed: &str) -> Result<u8, &'static str> {
    match typed.parse() {
        Ok(degrees @ 1..) => Ok(degrees),
        _ if typed.contains(',') => Err("give one limit for all cards; a config's [[device]] gives one card its own"),
        _ => Err("give whole degrees Celsius, such as 80, or remove the flag for the default"),
    }
}

/// In a config, a relative path would start from the config's own folder.
fn parse_log_file(typed: &str) -> Result<String, String> {
    let path = path::absolute(typed).map_err(|error| error.to_string())?;
    config::check_log_path(&path)?;
    path.into_os_string().into_string().map_err(|_| "the folder's path is not UTF-8, which a config cannot hold".into())
}

impl RigFlags {
    /// Each key of the config with its flag, and its value if that is given.
    pub fn options(&self) -> [(&'static str, &'static str, Option<toml::Value>); 4] {
        [
            ("threads", "-t", self.threads.map(|threads| i64::from(threads).into())),
            ("pause_celsius", "--pause-celsius", self.pause_celsius.map(Into::into)),
            ("prometheus", "--monitor", self.monitor.clone().map(Into::into)),
            ("file", "--log-file", self.log_file.clone().map(Into::into)),
        ]
    }
}
