//! The flags `-a`, `-o`, `-u` and `-p`, which pools show on their start pages, and which replace a config file.

use super::{
    coins,
    flag_order::{FlagOrder, Owner},
    rig_flags::{self, RigFlags},
};
use crate::{
    config::{Config, ConfigFile, DEFAULT_PATH, draft::Draft},
    daemon::Origin,
    mining::{algorithm, pool::address},
    rig::DeviceSelector,
};
use anyhow::Result;
use clap::builder::BoolishValueParser;
use std::path::PathBuf;

const POOL_FLAGS: [&str; 10] =
    ["algorithm", "coin", "url", "port", "tls", "tls_fingerprint", "user", "worker", "password", "payout_address"];

/// A mistake on the command line that only shows once the flags are read together.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct WrongUsage(pub String);

#[derive(clap::Args)]
#[command(next_help_heading = "A pool on the command line", group = clap::ArgGroup::new("work").args(["algorithm", "coin"]).multiple(true))]
pub struct PoolFlags {
    // This field comes first, because clap removes a flag from the matches when it reads the flag.
    #[command(flatten)]
    order: FlagOrder,
    #[arg(long, short, visible_alias = "algo", requires = "url", help = format!("What the pool mines: {}", algorithm::names_where(|_| true)))]
    algorithm: Vec<String>,
    /// The coin that the pool mines, such as RVN, FIRO or ERG, in place of -a
    #[arg(long, requires = "url")]
    coin: Vec<String>,
    /// A pool, such as stratum+tcp://HOST:PORT or stratum2+tcp://HOST:PORT/KEY. Repeat it for backups; then give -a and -u either once for all pools, or once for each pool
    #[arg(long, short = 'o', requires = "work")]
    url: Vec<String>,
    /// The pool's port, if its address has none
    #[arg(long, requires = "url", value_parser = clap::value_parser!(u16).range(1..))]
    port: Vec<u16>,
    /// Connect with TLS. The word on or off may follow
    #[arg(long, value_name = "on|off", requires = "url", num_args = 0..=1, require_equals = true, default_missing_value = "on", hide_possible_values = true, value_parser = BoolishValueParser::new())]
    tls: Vec<bool>,
    /// Trust only the certificate with this SHA-256 fingerprint, which may be self-signed
    #[arg(long, value_name = "HEX", requires = "url")]
    tls_fingerprint: Vec<String>,
    /// The login, in which ${HOSTNAME} stands for this machine's name
    #[arg(long, short, requires = "url")]
    user: Vec<String>,
    /// The worker's name, which is added to the login after a dot
    #[arg(long, short, requires = "user", conflicts_with = "payout_address")]
    worker: Vec<String>,
    /// The password. If each pool has its own login, it is for the pool that it follows
    #[arg(long, short, visible_alias = "pass", requires = "url", allow_hyphen_values = true)]
    password: Vec<String>,
    /// Mine solo at the node that -o names, and pay this address
    #[arg(long, value_name = "ADDRESS", requires = "url")]
    payout_address: Vec<String>,
    /// A GPU's number from 0, "gpu" for all, "cpu", "opencl:P:D" or a PCI address; may be repeated. It replaces a config's own list
    #[arg(long, short, value_name = "D", value_delimiter = ',', help_heading = None)]
    device: Vec<DeviceSelector>,
    #[command(flatten)]
    rig: RigFlags,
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
    fn for_each_pool<'a, T>(&self, flag: &str, values: &'a [T]) -> Result<Vec<Option<&'a T>>, WrongUsage> {
        let is_in_url =
            |login: Option<&str>| login.is_some_and(|login| flag == "-u" || (flag == "-p" && login.contains(':')));
        match values.len() {
            given if given == self.url.len() => Ok(values.iter().map(Some).collect()),
            // Other miners disagree on whether it is then for one pool or for all.
            1.. if flag.starts_with("--tls") => Err(WrongUsage(format!(
                "it is not clear which pool {flag} is for; give it once for each pool, or write stratum+ssl:// in the \
                 URLs, or use a config file"
            ))),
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

    fn urls(&self) -> Result<Vec<Option<String>>, WrongUsage> {
        let (ports, tls) = (self.for_each_pool("--port", &self.port)?, self.for_each_pool("--tls", &self.tls)?);
        let default_scheme = if self.payout_address.is_empty() { "stratum+tcp" } else { "http" };
        let whole_url = |(pool, typed): (usize, &String)| {
            let mut url = typed.trim().to_owned();
            if let Some(&port) = ports[pool] {
                url = address::with_port(&url, port).map_err(|problem| WrongUsage(format!("--port: {problem}")))?;
            }
            if let Some(&is_on) = tls[pool] {
                url = address::with_tls(&url, is_on, default_scheme)
                    .map_err(|problem| WrongUsage(format!("--tls: {problem}")))?;
            }
            Ok(Some(url))
        };
        self.url.iter().enumerate().map(whole_url).collect()
    }

    fn algorithms(&self) -> Result<Vec<Option<String>>, WrongUsage> {
        let (named, coins) = (self.for_each_pool("-a", &self.algorithm)?, self.for_each_pool("--coin", &self.coin)?);
        named.into_iter().zip(coins).map(|(named, coin)| coins::algorithm(named, coin).map_err(WrongUsage)).collect()
    }

    fn logins(&self) -> Result<Vec<Option<String>>, WrongUsage> {
        let with_worker = |(user, worker): (Option<&String>, Option<&String>)| {
            let ending = worker.filter(|name| !name.is_empty()).map_or(String::new(), |name| format!(".{name}"));
            user.map(|user| user.strip_suffix(&ending).unwrap_or(user).to_owned() + &ending)
        };
        let (users, workers) = (self.for_each_pool("-u", &self.user)?, self.for_each_pool("-w", &self.worker)?);
        Ok(users.into_iter().zip(workers).map(with_worker).collect())
    }

    pub fn draft(&self, gimps_folder: Option<String>) -> Result<(Draft, Config), WrongUsage> {
        let owned = |values: Vec<Option<&String>>| Vec::from_iter(values.into_iter().map(Option::<&String>::cloned));
        let plain =
            |key, flag, values: &[String]| Ok::<_, WrongUsage>((key, flag, owned(self.for_each_pool(flag, values)?)));
        let flags = [
            ("url", "-o", self.urls()?),
            ("algorithm", "-a", self.algorithms()?),
            ("user", "-u", self.logins()?),
            ("password", "-p", owned(self.passwords()?)),
            plain("payout_address", "--payout-address", &self.payout_address)?,
            plain("tls_fingerprint", "--tls-fingerprint", &self.tls_fingerprint)?,
        ];
        let options = self.rig.options();
        let keys_of =
            |pool: usize| flags.iter().filter_map(|(key, _, values)| Some((*key, values[pool].clone()?))).collect();
        let draft = Draft {
            devices: self.device.clone(),
            options: options.iter().filter_map(|(key, _, value)| Some((*key, value.clone()?))).collect(),
            pools: (0..self.url.len()).map(keys_of).collect(),
            gimps_folder,
        };
        let config = draft.config().map_err(|problem| {
            let mut names =
                flags.iter().map(|(key, flag, _)| (key, flag)).chain(options.iter().map(|(key, flag, _)| (key, flag)));
            let of_flag = names.find_map(|(key, flag)| Some((flag, problem.strip_prefix(key)?)));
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
    #[arg(long, short, value_name = "FILE", conflicts_with_all = POOL_FLAGS, conflicts_with_all = rig_flags::IDS)]
    config: Option<PathBuf>,
    #[command(flatten)]
    flags: PoolFlags,
}

/// The config file as a positional argument, which only a subcommand can take.
#[derive(clap::Args, Default)]
pub struct BareFile {
    /// The config file, as with --config
    #[arg(conflicts_with = "config", conflicts_with_all = POOL_FLAGS, conflicts_with_all = rig_flags::IDS)]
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
            ("-o A -u a -o B -u b.w -w w", "a.w: b.w:"),
            ("-o A -u a -w v -p 1 -o B -u b -w w", "a.v:1 b.w:"),
        ] {
            assert_eq!(logins(line).unwrap(), meant, "{line}");
        }
        for line in ["-u a -p 1 -o A -u b -o B", "-u a -o A -u b -p 2 -o B", "-o A -o B -u a -p 1 -u b"] {
            assert!(logins(line).unwrap_err().0.contains("which pool -p is for"), "{line}");
        }
    }
}
