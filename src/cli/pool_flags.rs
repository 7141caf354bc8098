//! The line that pools print on their start pages, in place of a config file.

use crate::{
    config::{Config, ConfigFile, DEFAULT_PATH, draft::Draft},
    daemon::Origin,
    mining::algorithm,
    rig::DeviceSelector,
};
use anyhow::Result;
use std::path::PathBuf;

const IN_PLACE_OF_A_FILE: [&str; 6] = ["algorithm", "url", "user", "password", "payout_address", "threads"];

/// A mistake on the command line that only shows once the flags are read together.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct WrongUsage(pub String);

#[derive(clap::Args)]
#[command(next_help_heading = "A pool on the command line")]
pub struct PoolFlags {
    #[arg(long, short, visible_alias = "algo", requires = "url", help = format!("What the pool mines: {}", algorithm::names_where(|_| true)))]
    algorithm: Vec<String>,
    /// A pool, such as stratum+tcp://HOST:PORT or stratum2+tcp://HOST:PORT/KEY. Repeat it for backups; then give each of -a, -u and -p either once for all pools, or once for each pool
    #[arg(long, short = 'o', requires = "algorithm")]
    url: Vec<String>,
    /// The login, in which ${HOSTNAME} stands for this machine's name
    #[arg(long, short, requires = "url")]
    user: Vec<String>,
    /// The password. Other users of this machine can see it, so keep a real one in a config file
    #[arg(long, short, visible_alias = "pass", requires = "url", allow_hyphen_values = true)]
    password: Vec<String>,
    /// Mine solo at the node that -o names, and pay this address
    #[arg(long, value_name = "ADDRESS", requires = "url")]
    payout_address: Vec<String>,
    /// Threads of the "cpu" device; a config file has the key threads under [cpu] instead [default: one thread per core]
    #[arg(long, short, value_name = "N", requires = "url", value_parser = clap::value_parser!(u16).range(1..=1024))]
    threads: Option<u16>,
    /// A GPU's number from 0, "gpu" for all, "cpu", "opencl:P:D" or a PCI address; may be repeated. It replaces a config's own list
    #[arg(long, short, value_name = "D", value_delimiter = ',', help_heading = None)]
    device: Vec<DeviceSelector>,
}

impl PoolFlags {
    pub fn name_a_pool(&self) -> bool {
        !self.url.is_empty()
    }

    /// As the example config has it: the demo's pool on this machine.
    pub fn or_demo_pool(self) -> Self {
        let one = |value: &str| vec![value.to_owned()];
        match self.name_a_pool() {
            true => self,
            false => Self {
                algorithm: one("rshash"),
                url: one("stratum+tcp://127.0.0.1:8555"),
                user: one("rig"),
                password: one("x"),
                ..self
            },
        }
    }

    pub fn draft(&self) -> Result<(Draft, Config), WrongUsage> {
        let flags = [
            ("url", "-o", &self.url),
            ("algorithm", "-a", &self.algorithm),
            ("user", "-u", &self.user),
            ("password", "-p", &self.password),
            ("payout_address", "--payout-address", &self.payout_address),
        ];
        let pools = self.url.len();
        if let Some((_, flag, values)) = flags.iter().find(|(.., values)| values.len() > 1 && values.len() != pools) {
            let given = values.len();
            return Err(WrongUsage(format!(
                "{flag} is given {given} times, which is not as often as -o; give it once, or once for each pool"
            )));
        }
        let keys_of = |pool: usize| {
            flags
                .iter()
                .filter_map(|(key, _, values)| Some((*key, values.get(pool).or(values.first())?.clone())))
                .collect()
        };
        let draft =
            Draft { devices: self.device.clone(), threads: self.threads, pools: (0..pools).map(keys_of).collect() };
        let config = draft.config().map_err(|problem| {
            let of_flag = flags.iter().find_map(|(key, flag, _)| Some((flag, problem.strip_prefix(key)?)));
            WrongUsage(match of_flag {
                Some((flag, rest)) if rest.starts_with(": missing") => {
                    format!("{flag} is missing; give it as your pool's start page shows it")
                }
                Some((flag, rest)) => format!("{flag}{rest}"),
                None => problem,
            })
        })?;
        Ok((draft, config))
    }
}

/// A config file or the flags that stand in for one.
#[derive(clap::Args)]
pub struct ConfigChoice {
    /// The config file [default: /etc/reaperd/reaperd.toml]
    #[arg(long, short, value_name = "FILE", conflicts_with_all = IN_PLACE_OF_A_FILE)]
    config: Option<PathBuf>,
    #[command(flatten)]
    flags: PoolFlags,
}

/// The same file without its flag, which only a subcommand can take.
#[derive(clap::Args, Default)]
pub struct BareFile {
    /// The config file, as with --config
    #[arg(conflicts_with = "config", conflicts_with_all = IN_PLACE_OF_A_FILE)]
    file: Option<PathBuf>,
}

impl ConfigChoice {
    pub fn load(self, bare: BareFile) -> Result<(Config, Origin)> {
        if self.flags.name_a_pool() {
            return Ok((self.flags.draft()?.1, Origin::Flags));
        }
        let path = self.config.or(bare.file).unwrap_or(DEFAULT_PATH.into());
        let file = ConfigFile { path, devices: self.flags.device };
        Ok((file.load()?, Origin::File(file)))
    }
}
