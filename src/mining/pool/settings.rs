//! One `[[pool]]` section. Its errors never quote a URL, which may hold a password.

use super::{
    address::{self, POOL_SCHEMES, PROXY_SCHEMES, STRATUM2_SCHEME},
    authority::AuthorityKey,
    placeholder::is_placeholder,
};
use crate::{
    mining::{
        algorithm,
        pow::{Algorithm, Difficulty},
    },
    platform::{self, storage},
    util::{
        is_loopback_host,
        secret::Secret,
        toml_reader::{ConfigError, Section},
    },
};
use std::{
    env, fmt,
    path::{Path, PathBuf},
    time::Duration,
};
use url::Url;

pub const KEYS: &[&str] = &[
    "url",
    "name",
    "enabled",
    "algorithm",
    "user",
    "password",
    "password_file",
    "password_credential",
    "cookie_file",
    "payout_address",
    "coinbase_tag",
    "proxy",
    "tls_fingerprint",
    "allow_unauthenticated",
    "channel",
    "suggest_difficulty",
    "version_rolling",
    "idle_timeout_seconds",
    "submit_timeout_seconds",
    "reject_limit",
];
const MAX_TAG_BYTES: usize = 64;
const MAX_STRATUM2_USER_BYTES: usize = 255;
pub const HOSTNAME: &str = "${HOSTNAME}";
const MAX_PASSWORD_FILE_BYTES: u64 = 4096;

#[derive(Clone, Debug, PartialEq)]
pub struct PoolConfig {
    pub name: Option<String>,
    pub is_enabled: bool,
    /// Without any login that was written into it.
    pub url: Url,
    /// Kept so that they stay hidden in what the server says.
    url_keys: Vec<Secret>,
    pub protocol: Protocol,
    pub algorithm: Algorithm,
    pub user: String,
    pub password: Secret,
    /// A node's `.cookie`, which changes at each of its starts.
    pub cookie_file: Option<PathBuf>,
    pub proxy: Option<Proxy>,
    pub tls_fingerprint: Option<[u8; 32]>,
    pub suggest_difficulty: Option<Difficulty>,
    pub version_rolling: bool,
    pub idle_timeout: Duration,
    pub submit_timeout: Duration,
    pub reject_limit: u32,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Protocol {
    Stratum,
    Stratum2(Stratum2),
    Getwork,
    Solo(Payout),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Stratum2 {
    /// `None` only with `allow_unauthenticated`.
    pub authority: Option<AuthorityKey>,
    /// `None` asks for an extended channel, and falls back to a standard one.
    pub channel: Option<ChannelKind>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ChannelKind {
    Extended,
    Standard,
}

impl fmt::Display for ChannelKind {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Self::Extended => "an extended channel",
            Self::Standard => "a standard channel",
        })
    }
}

/// What goes into the coinbase of a solo block.
#[derive(Clone, Debug, PartialEq)]
pub struct Payout {
    pub address: String,
    pub tag: String,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Proxy {
    /// `host:port`.
    pub address: String,
    pub login: Option<(String, Secret)>,
}

impl Protocol {
    pub fn name(&self) -> &'static str {
        match self {
            Self::Stratum => "stratum",
            Self::Stratum2(_) => "stratum2",
            Self::Getwork => "getwork",
            Self::Solo(_) => "solo",
        }
    }

    /// Of either version.
    fn is_stratum(&self) -> bool {
        matches!(self, Self::Stratum | Self::Stratum2(_))
    }
}

impl PoolConfig {
    /// The URL as logs show it. Path and query are left out, because some services put a key there.
    pub fn shown_url(&self) -> String {
        format!("{}://{}", self.url.scheme(), self.url.authority())
    }

    /// What the log calls it.
    pub fn label(&self) -> String {
        self.name.as_ref().map_or(self.shown_url(), |name| format!("{name} ({})", self.shown_url()))
    }

    pub fn payout(&self) -> Option<&Payout> {
        match &self.protocol {
            Protocol::Solo(payout) => Some(payout),
            _ => None,
        }
    }

    pub fn stratum2(&self) -> Option<Stratum2> {
        match self.protocol {
            Protocol::Stratum2(settings) => Some(settings),
            _ => None,
        }
    }

    /// Whether a url of another protocol ends like one of Stratum V2, which suggests a wrong scheme.
    pub fn has_unused_authority_key(&self) -> bool {
        self.stratum2().is_none() && self.url.path().trim_matches('/').parse::<AuthorityKey>().is_ok()
    }

    /// An IPv6 address comes without its brackets.
    pub fn host(&self) -> &str {
        self.url.host_str().unwrap_or_default().trim_matches(['[', ']'])
    }

    pub fn uses_tls(&self) -> bool {
        !matches!(self.url.scheme(), "http" | "stratum+tcp" | STRATUM2_SCHEME)
    }

    pub fn read(section: &Section) -> Result<Self, ConfigError> {
        let missing = |key, example: &str| section.error(key, format!("missing from this pool; add {key} = {example}"));
        let url = section.parsed("url", |text| address::parse(text, POOL_SCHEMES, default_scheme(section)))?;
        let (url, url_login) = url.ok_or_else(|| missing("url", "\"stratum+tcp://host:port\""))?;
        let algorithm =
            section.choice("algorithm", &Vec::from_iter(algorithm::all().map(|known| (known.name, known))))?;
        let algorithm = algorithm.ok_or_else(|| missing("algorithm", &algorithm::names_where(|_| true)))?;
        let protocol = read_protocol(section, &url, algorithm)?;

        let (url_user, url_password) = url_login.unzip();
        let user = section.parsed("user", |user| match user {
            _ if user.contains(char::is_control) => Err("it holds a control character".into()),
            _ if user.contains(':') && !protocol.is_stratum() => {
                Err("an HTTP login cannot hold a colon; the password has its own key".into())
            }
            _ => Ok(user.to_owned()),
        })?;
        let cookie_file = section.path("cookie_file")?;
        let user = user.or(url_user).filter(|user| !user.is_empty());
        let user = user.or(cookie_file.as_ref().map(|_| String::new()));

        let name = section.name("name")?;
        if name.as_ref().is_some_and(|name| name.parse::<usize>().is_ok()) {
            return Err(section.error("name", "`reaperd switch` would take it for the pool's number; add a letter"));
        }

        let config = Self {
            name,
            is_enabled: section.flag("enabled")?.unwrap_or(true),
            user: with_hostname(&user.ok_or_else(|| missing("user", "\"your worker's name\""))?),
            password: read_password(section)?.or(url_password).unwrap_or_default(),
            cookie_file,
            proxy: section.parsed("proxy", parse_proxy)?,
            tls_fingerprint: section.parsed("tls_fingerprint", parse_fingerprint)?,
            suggest_difficulty: section.positive("suggest_difficulty")?.map(Difficulty),
            version_rolling: section.flag("version_rolling")?.unwrap_or(algorithm.rolls_version),
            idle_timeout: section.seconds("idle_timeout_seconds", 180)?,
            submit_timeout: section.seconds("submit_timeout_seconds", 30)?,
            reject_limit: section.integer("reject_limit", 1..=1_000_000)?.unwrap_or(20),
            url_keys: address::keys_in(&url),
            url,
            protocol,
            algorithm,
        };
        config.refuse_unused_keys(section)?;
        // A node pays `payout_address`, and a pool on loopback is there to be tried out.
        if config.is_enabled
            && config.payout().is_none()
            && config.cookie_file.is_none()
            && !is_loopback_host(config.host())
            && is_placeholder(&config.user)
        {
            let problem =
                "it is a placeholder, so the shares would pay nobody; write your own address or account before the dot";
            return Err(section.error("user", problem));
        }
        if config.stratum2().is_some() && config.user.len() > MAX_STRATUM2_USER_BYTES {
            return Err(section.error("user", format!("Stratum V2 has room for {MAX_STRATUM2_USER_BYTES} bytes of it")));
        }
        Ok(config)
    }

    /// A key that would have no effect is a mistake, and for a pin a dangerous one.
    fn refuse_unused_keys(&self, section: &Section) -> Result<(), ConfigError> {
        let is_stratum = self.protocol.is_stratum();
        let needs = [
            ("tls_fingerprint", self.uses_tls(), "a stratum+ssl:// or https:// url"),
            ("allow_unauthenticated", self.stratum2().is_some(), "a stratum2+tcp:// url"),
            ("channel", self.stratum2().is_some(), "a stratum2+tcp:// url"),
            ("suggest_difficulty", is_stratum, "a Stratum url"),
            (
                "suggest_difficulty",
                self.algorithm.dialect.has_subscription(),
                "an algorithm whose pools take a suggestion",
            ),
            ("idle_timeout_seconds", is_stratum, "a Stratum url"),
            (
                "version_rolling",
                is_stratum && self.algorithm.dialect.layout().has_rollable_version,
                "Stratum and a header like Bitcoin's",
            ),
            ("coinbase_tag", self.payout().is_some(), "payout_address, since a pool writes its own coinbase"),
            ("cookie_file", !is_stratum, "a node's http:// url"),
        ];
        match needs.into_iter().find(|(key, applies, _)| section.has(key) && !applies) {
            Some((key, _, need)) => Err(section.error(key, format!("it needs {need}; change that or remove the line"))),
            None => Ok(()),
        }
    }
}

/// Pools take what follows a dot for the worker's name, so the machine's domain is left out.
fn with_hostname(login: &str) -> String {
    login.replace(HOSTNAME, platform::host_name().split('.').next().unwrap_or_default())
}

/// For a bare `host:port`, which pools print and most miners take for Stratum.
fn default_scheme(section: &Section) -> &'static str {
    match (section.has("payout_address") || section.has("cookie_file"), section.has("tls_fingerprint")) {
        (true, true) => "https",
        (true, false) => "http",
        (false, true) => "stratum+ssl",
        (false, false) => "stratum+tcp",
    }
}

fn read_protocol(section: &Section, url: &Url, algorithm: Algorithm) -> Result<Protocol, ConfigError> {
    let refuse = |problem| Err(section.error("payout_address", problem));
    match (section.text("payout_address")?.map(str::trim), url.scheme().starts_with("stratum")) {
        (None, true) if url.scheme() == STRATUM2_SCHEME => read_stratum2(section, url, algorithm).map(Protocol::Stratum2),
        (None, true) => Ok(Protocol::Stratum),
        (address, _) if algorithm.dialect.getwork().is_none() => Err(section.error(
            if address.is_some() { "payout_address" } else { "url" },
            format!("solo mining and getwork are not supported for {algorithm}; use a pool's stratum+tcp:// url, with your address as user"),
        )),
        (None, false) => Ok(Protocol::Getwork),
        (Some(_), true) => refuse("it is for solo mining at a node's http:// url; a pool takes an address as user"),
        (Some(_), _) if let Some(Err(problem)) = algorithm.dialect.getwork().map(|getwork| getwork.solo) => refuse(problem),
        (Some(""), _) => refuse("it is empty; write the address that found blocks should pay"),
        (Some(address), _) => {
            let tag = section.parsed("coinbase_tag", |tag| match tag.len() {
                ..=MAX_TAG_BYTES => Ok(tag.to_owned()),
                bytes => Err(format!("it has {bytes} bytes, and a coinbase has room for {MAX_TAG_BYTES}")),
            })?;
            Ok(Protocol::Solo(Payout { address: address.into(), tag: tag.unwrap_or_default() }))
        }
    }
}

fn read_stratum2(section: &Section, url: &Url, algorithm: Algorithm) -> Result<Stratum2, ConfigError> {
    let refuse = |problem: String| section.error("url", problem);
    if !algorithm.has_stratum2 {
        // ethminer and its forks use this scheme for one of Ethereum's dialects.
        let covered = algorithm::names_where(|other| other.has_stratum2);
        return Err(refuse(format!("Stratum V2 covers only {covered}; for {algorithm}, use a stratum+tcp:// url")));
    }
    let authority = match (url.path().trim_matches('/'), section.flag("allow_unauthenticated")?.unwrap_or(false)) {
        ("", true) => None,
        ("", false) => {
            return Err(refuse(format!(
                "the pool's authority key is missing; write {STRATUM2_SCHEME}://host:port/KEY. \
                 Without it anyone can pose as the pool, which only allow_unauthenticated = true in a config permits"
            )));
        }
        (_, true) => {
            return Err(section.error("allow_unauthenticated", "url has an authority key; keep one of the two"));
        }
        (key, false) => Some(key.parse().map_err(refuse)?),
    };
    let kinds = [("auto", None), ("extended", Some(ChannelKind::Extended)), ("standard", Some(ChannelKind::Standard))];
    Ok(Stratum2 { authority, channel: section.choice("channel", &kinds)?.flatten() })
}

fn read_password(section: &Section) -> Result<Option<Secret>, ConfigError> {
    let keys = ["password", "password_file", "password_credential", "cookie_file"];
    if let [first, second, ..] = Vec::from_iter(keys.into_iter().filter(|key| section.has(key)))[..] {
        return Err(section.error(second, format!("{first} is set as well; keep one of the two")));
    }
    let from_file = |key, path: &Path| match storage::read_text(path, MAX_PASSWORD_FILE_BYTES) {
        Ok(text) => Ok(Some(Secret::new(text.trim_end_matches(['\r', '\n'])))),
        // The path is left out, in case the password itself was written here.
        Err(error) => Err(section.error(key, format!("the file cannot be read: {error}"))),
    };
    if let Some(path) = section.path("password_file")? {
        return from_file("password_file", &path);
    }
    if let Some(name) = section.text("password_credential")? {
        let folder = env::var_os("CREDENTIALS_DIRECTORY").ok_or_else(|| {
            section.error("password_credential", "systemd passed no credentials; add LoadCredential= to the unit, and outside it set CREDENTIALS_DIRECTORY")
        })?;
        return from_file("password_credential", &Path::new(&folder).join(name));
    }
    Ok(section.text("password")?.map(|password| Secret::new(with_hostname(password))))
}

fn parse_proxy(typed: &str) -> Result<Proxy, String> {
    let (url, login) = address::parse(typed, PROXY_SCHEMES, "socks5")?;
    Ok(Proxy { address: url.authority().into(), login })
}

fn parse_fingerprint(typed: &str) -> Result<[u8; 32], String> {
    // openssl prints "sha256 Fingerprint=AB:CD:...".
    let digits = typed.rsplit('=').next().unwrap_or_default().replace([':', ' '], "");
    hex::FromHex::from_hex(digits).map_err(|_| {
        "expected the certificate's SHA-256 as 64 hex digits, as `openssl x509 -noout -fingerprint -sha256` prints it".into()
    })
}
