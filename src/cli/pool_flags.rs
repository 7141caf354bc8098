//! The flags `-a`, `-o`, `-u` and `-p`, which pools show on their start pages, and which replace a config file.

use super::flag_order::{FlagOrder, Owner};
use crate::{
    config::{Config, ConfigFile, DEFAULT_PATH, draft::Draft},
    daemon::Origin,
    mining::algorithm,
    rig::DeviceSelector,
};
use anyhow::Result;
use std::path::PathBuf;

const POOL_FLAGS: [&str; 6] = ["algorithm", "url", "user", "password", "payout_address", "threads"];

/// A mistake on the command line that only shows once the flags are read together.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct WrongUsage(pub String);

#[derive(clap::Args)]
#[command(next_help_heading = "A pool on the command line")]
pub struct PoolFlags {
    // This field comes first, because clap removes a flag from the matches when it reads the flag.
    #[command(flatten)]
    order: FlagOrder,
    #[arg(long, short, visible_alias = "algo", requires = "url", help = format!("What the pool mines: {}", algorithm::names_where(|_| true)))]
    algorithm: Vec<String>,
    /// A pool, such as stratum+tcp://HOST:PORT or stratum2+tcp://HOST:PORT/KEY. Repeat it for backups; then give -a and -u either once for all pools, or once for each pool
    #[arg(long, short = 'o', requires = "algorithm")]
    url: Vec<String>,
    /// The login, in which ${HOSTNAME} stands for this machine's name
    #[arg(long, short, requires = "url")]
    user: Vec<String>,
    /// The password. If each pool has its own login, it is for the pool that it follows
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
    pub fn names_a_pool(&self) -> bool {
        !self.url.is_empty()
    }

    /// Names the demo pool on this machine, as the example config does.
    pub fn with_demo_pool(self) -> Self {
        let [algorithm, url, user, password] =
            ["rshash", "stratum+tcp://127.0.0.1:8555", "rig", "x"].map(|value| vec![value.into()]);
        Self { algorithm, url, user, password, ..self }
    }

    /// For each pool, the login that is written into its URL.
    fn url_logins(&self) -> impl Iterator<Item = Option<&str>> {
        self.url.iter().map(|url| Some(url.split_once("://").map_or(&**url, |(_, rest)| rest).rsplit_once('@')?.0))
    }

    /// A value that is given once for all pools does not replace the one in a backup's own URL.
    fn for_each_pool<'a>(&self, flag: &str, values: &'a [String]) -> Result<Vec<Option<&'a String>>, WrongUsage> {
        let is_in_url =
            |login: Option<&str>| login.is_some_and(|login| flag == "-u" || (flag == "-p" && login.contains(':')));
        match values.len() {
            given if given == self.url.len() => Ok(values.iter().map(Some).collect()),
            0 | 1 => Ok(self.url_logins().map(|login| values.first().filter(|_| !is_in_url(login))).collect()),
            given => Err(WrongUsage(format!(
                "{flag} is given {given} times, which is not as often as -o; give it once, or once for each pool"
            ))),
        }
    }

    /// Where the pools have logins of their own, a password must reach no other pool than the one that it follows.
    fn passwords(&self) -> Result<Vec<Option<&String>>, WrongUsage> {
        let share_a_login = self.user.len() <= 1 && self.url_logins().all(|login| login.is_none());
        if share_a_login || self.password.len() >= self.url.len() {
            return self.for_each_pool("-p", &self.password);
        }
        let mut passwords = vec![None; self.url.len()];
        for (index, password) in self.password.iter().enumerate() {
            match self.order.owner_of(index) {
                Some(Owner::AllPools) if self.password.len() == 1 => return self.for_each_pool("-p", &self.password),
                Some(Owner::Pool(pool)) if passwords[pool].is_none() => passwords[pool] = Some(password),
                _ => {
                    return Err(WrongUsage(
                        "it is not clear which pool -p is for; write each pool as -o URL -u LOGIN -p PASSWORD".into(),
                    ));
                }
            }
        }
        Ok(passwords)
    }

    pub fn draft(&self, gimps_folder: Option<String>) -> Result<(Draft, Config), WrongUsage> {
        let flags = [
            ("url", "-o", self.for_each_pool("-o", &self.url)?),
            ("algorithm", "-a", self.for_each_pool("-a", &self.algorithm)?),
            ("user", "-u", self.for_each_pool("-u", &self.user)?),
            ("password", "-p", self.passwords()?),
            ("payout_address", "--payout-address", self.for_each_pool("--payout-address", &self.payout_address)?),
        ];
        let pools = self.url.len();
        let keys_of =
            |pool: usize| flags.iter().filter_map(|(key, _, values)| Some((*key, values[pool]?.clone()))).collect();
        let draft = Draft {
            devices: self.device.clone(),
            threads: self.threads,
            pools: (0..pools).map(keys_of).collect(),
            gimps_folder,
        };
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
    #[arg(long, short, value_name = "FILE", conflicts_with_all = POOL_FLAGS)]
    config: Option<PathBuf>,
    #[command(flatten)]
    flags: PoolFlags,
}

/// The config file as a positional argument, which only a subcommand can take.
#[derive(clap::Args, Default)]
pub struct BareFile {
    /// The config file, as with --config
    #[arg(conflicts_with = "config", conflicts_with_all = POOL_FLAGS)]
    file: Option<PathBuf>,
}

impl ConfigChoice {
    pub fn is_a_file(&self) -> bool {
        !self.flags.names_a_pool()
    }

    pub fn load(self, bare: BareFile) -> Result<(Config, Origin)> {
        if !self.is_a_file() {
            return Ok((self.flags.draft(None)?.1, Origin::Flags));
        }
        let path = self.config.or(bare.file).unwrap_or(DEFAULT_PATH.into());
        let file = ConfigFile { path, devices: self.flags.device };
        Ok((file.load()?, Origin::File(file)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use clap::Parser;

    #[derive(Parser)]
    struct Line {
        #[command(flatten)]
        flags: PoolFlags,
    }

    /// Each pool's login and password. `A`, `B` and `C` stand for pools.
    fn logins(line: &str) -> Result<String, WrongUsage> {
        let line = format!("reaperd -a scrypt {line}").replace(['A', 'B', 'C'], "127.0.0.1:1");
        let (_, config) = Line::parse_from(line.split(' ')).flags.draft(None)?;
        let logins = config.tasks[0].pools().iter().map(|pool| format!("{}:{}", pool.user, pool.password.expose()));
        Ok(Vec::from_iter(logins).join(" "))
    }

    #[test]
    fn a_password_goes_only_to_the_pool_that_it_is_for() {
        for (line, meant) in [
            ("-o A -u a -p 1 -o B -u b", "a:1 b:"),
            ("-o A -p 1 -u a -o B -u b", "a:1 b:"),
            ("-o A -u a -o B -u b -p 2", "a: b:2"),
            ("-u a -o A -p 1 -u b -o B", "a:1 b:"),
            ("-o A -u a -p 1 -o B -u b -o C -u c -p 3", "a:1 b: c:3"),
            ("-o A -u a -p 1 -o b:2@B", "a:1 b:2"),
            ("-o a@A -p 1 -o b@B", "a:1 b:"),
            ("-o A -o B -u a -u b -p 1 -p 2", "a:1 b:2"),
            ("-o A -u a -p 1 -o B", "a:1 a:1"),
            ("-p x -o A -u a -o B -u b", "a:x b:x"),
            ("-o a:1@A -u b -p 2", "b:2"),
        ] {
            assert_eq!(logins(line).unwrap(), meant, "{line}");
        }
        for line in ["-u a -p 1 -o A -u b -o B", "-u a -o A -u b -p 2 -o B", "-o A -o B -u a -p 1 -u b"] {
            assert!(logins(line).unwrap_err().0.contains("which pool -p is for"), "{line}");
        }
    }
}
