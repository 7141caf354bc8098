//! Turns Reaper's `key value` files into a config of ours.

use super::{Config, ConfigError, MAX_BYTES, draft::pool_section, foreign};
use crate::{platform::storage, util::text};
use std::path::{Path, PathBuf};
use url::Url;

/// Bounds `include` and `mine`, which may form a loop.
const MAX_FILES: usize = 32;
/// Reaper takes the first value of each for its first server, the second for its second, and so on.
const SERVER_KEYS: [&str; 5] = ["host", "port", "user", "pass", "proxy"];

pub struct Import {
    pub toml: String,
    /// Settings with no equivalent, and other things the user should know.
    pub notes: Vec<String>,
}

/// Keys and values in the order written, with includes in their place.
#[derive(Default)]
struct ReaperSettings(Vec<(String, String)>);

impl ReaperSettings {
    fn all(&self, wanted: &str) -> impl Iterator<Item = &str> {
        self.0.iter().filter(move |(key, _)| key == wanted).map(|(_, value)| value.as_str())
    }

    fn last(&self, key: &str) -> Option<&str> {
        self.all(key).last()
    }

    fn read(&mut self, path: &Path, files_read: &mut usize) -> Result<(), ConfigError> {
        let refuse = |problem| ConfigError::of_file(path, problem);
        *files_read += 1;
        if *files_read > MAX_FILES {
            return Err(refuse(format!("over {MAX_FILES} files were included; is there a loop?")));
        }
        let text = storage::read_text(path, MAX_BYTES).map_err(|error| refuse(format!("cannot be read: {error}")))?;
        if foreign::is_json(&text) {
            return Err(refuse(format!("import reads Reaper's configs only: {}", foreign::ADVICE_ON_JSON)));
        } else if foreign::has_our_pools(&text) {
            return Err(refuse("this is a config of reaperd already; name it with --config".into()));
        }
        for line in text.split(['\n', '\r']).map(str::trim).filter(|line| !line.is_empty() && !line.starts_with('#')) {
            let (key, value) = line.split_once(char::is_whitespace).unwrap_or((line, ""));
            match (key.to_lowercase(), value.trim()) {
                (key, file) if key == "include" => self.read(&path.with_file_name("").join(file), files_read)?,
                (key, value) => self.0.push((key, value.into())),
            }
        }
        Ok(())
    }
}

pub fn import(path: &Path) -> Result<Import, ConfigError> {
    let (mut main, mut files_read) = (ReaperSettings::default(), 0);
    main.read(path, &mut files_read)?;
    let mut coins = Vec::new();
    for name in main.all("mine") {
        let mut coin = ReaperSettings::default();
        let coin_path = path.with_file_name(format!("{name}.conf"));
        coin.read(&coin_path, &mut files_read)?;
        // A coin's own servers take the place of the main file's, and a password stays with its login.
        let is_replaced = |key: &str| {
            (SERVER_KEYS.contains(&key) && coin.last(key).is_some())
                || (key == "pass" && coin.last("host").and(coin.last("user")).is_some())
        };
        let inherited = main.0.iter().filter(|(key, _)| !is_replaced(key));
        coins.push((coin_path, ReaperSettings(inherited.chain(&coin.0).cloned().collect())));
    }
    if coins.is_empty() {
        coins.push((path.into(), main));
    }

    let mut notes = Vec::new();
    if coins.len() > 1 {
        notes.push("mine: the pools are now tried in this order, one at a time".into());
    }
    let mut toml = devices(&coins)?;
    for (path, coin) in &coins {
        let servers = count_servers(path, coin)?;
        if servers > 1 {
            notes.push(format!("host: the {servers} servers of {} are now tried in the order written", path.display()));
        }
        for server in 0..servers {
            toml += &pool(path, coin, server)?;
        }
        for note in coin.0.iter().filter_map(|(key, value)| note_on(key, value)) {
            if !notes.contains(&note) {
                notes.push(note);
            }
        }
    }
    // The line's number is left out, since the user never sees this text.
    Config::parse(Path::new(""), &toml).map_err(|error| ConfigError::of_file(path, error.problem))?;
    Ok(Import { toml, notes })
}

fn devices(coins: &[(PathBuf, ReaperSettings)]) -> Result<String, ConfigError> {
    let (mut names, mut threads) = (Vec::new(), 0);
    for (path, settings) in coins {
        let number = |key: &str, value: &str| {
            value.parse::<usize>().map_err(|_| ConfigError::of_file(path, format!("{key}: expected a whole number")))
        };
        let last_number = |key| settings.last(key).map_or(Ok(0), |value| number(key, value));
        let platform = last_number("platform")?;
        threads = last_number("cpu_mining_threads")?.max(threads);
        for device in settings.all("device") {
            let name = format!("opencl:{platform}:{}", number("device", device)?);
            if !names.contains(&name) {
                names.push(name);
            }
        }
    }
    if names.is_empty() {
        names.push("gpu".into());
    }
    if threads == 0 {
        return Ok(format!("devices = {names:?}\n"));
    }
    names.push("cpu".into());
    Ok(format!("devices = {names:?}\n\n[cpu]\nthreads = {threads}\n"))
}

/// A single proxy line applies to every server, since its user would never want to connect without it.
fn count_servers(path: &Path, settings: &ReaperSettings) -> Result<usize, ConfigError> {
    let servers = settings.all("host").count().max(1);
    for key in SERVER_KEYS {
        let given = settings.all(key).count();
        if ![0, servers].contains(&given) && (key, given) != ("proxy", 1) {
            let problem =
                format!("{key}: there are {given} of these lines and {servers} of host; give each server its own");
            return Err(ConfigError::of_file(path, problem));
        }
    }
    Ok(servers)
}

fn pool(path: &Path, settings: &ReaperSettings, server: usize) -> Result<String, ConfigError> {
    let own = |key| settings.all(key).nth(server);
    let refuse = |problem| ConfigError::of_file(path, problem);
    let required = |key| {
        let value = own(key).filter(|value| !value.is_empty());
        value.ok_or_else(|| refuse(format!("{key} is missing; add a line `{key} VALUE`")))
    };
    let algorithm = match settings.last("protocol").unwrap_or("solidcoin").to_lowercase().as_str() {
        "solidcoin" => "rshash",
        "bitcoin" => "sha256d",
        "litecoin" => "scrypt",
        other => {
            let fix = text::suggestion(other, &["solidcoin", "bitcoin", "litecoin"]);
            return Err(refuse(format!("protocol is unknown; {fix}")));
        }
    };
    let with_scheme = |scheme, address: &str| match address.contains("://") {
        true => address.to_owned(),
        false => format!("{scheme}://{address}"),
    };
    let port = required("port")?.parse().ok().filter(|&port: &u16| port != 0);
    let port = port.ok_or_else(|| refuse("port: expected a number from 1 to 65535".into()))?;
    let url = Url::parse(&with_scheme("http", required("host")?)).ok();
    let url = url.and_then(|mut url| url.set_port(Some(port)).ok().map(|()| url));
    let url = url.ok_or_else(|| refuse("host: expected a name or an address".into()))?;
    let proxy = own("proxy")
        .or(settings.last("proxy"))
        .filter(|proxy| !proxy.is_empty())
        .map(|proxy| with_scheme("socks5", proxy));
    if proxy.as_ref().is_some_and(|proxy| !proxy.starts_with("socks5")) {
        // Leaving it out would mine without the proxy, which its user does not want.
        return Err(refuse("proxy: only SOCKS5 is supported; change or remove the line".into()));
    }
    let values = [
        ("url", Some(url.as_str().trim_end_matches('/'))),
        ("algorithm", Some(algorithm)),
        ("user", Some(required("user")?)),
        ("password", own("pass")),
        ("proxy", proxy.as_deref()),
    ];
    Ok(format!("\n{}", pool_section(values.into_iter().filter_map(|(key, value)| Some((key, value?))))))
}

fn note_on(key: &str, value: &str) -> Option<String> {
    let note = match key {
        "host" | "port" | "user" | "pass" | "protocol" | "cpu_mining_threads" | "mine" => return None,
        "device" | "platform" => "numbers may differ today; compare with `reaperd devices`",
        "proxy" if value.contains("://") => return None,
        "proxy" => "taken to be a SOCKS5 proxy",
        "aggression" => "no equivalent; launches are sized by time",
        "worksize" | "lookup_gap" => "not carried over, since the kernels differ; `reaperd tune` finds the best",
        // Such a line may be a stray password.
        _ if value.is_empty() || !key.chars().all(|c| c.is_ascii_alphanumeric() || c == '_') => {
            return Some("a line that is not `key value` was skipped".into());
        }
        _ => "no equivalent",
    };
    Some(format!("{key}: {note}"))
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::fs;

    fn import_files(files: &[(&str, &str)]) -> Result<Import, ConfigError> {
        let folder = tempfile::tempdir().unwrap();
        for (name, text) in files {
            fs::write(folder.path().join(name), text).unwrap();
        }
        import(&folder.path().join(files[0].0))
    }

    #[test]
    fn includes_and_coins_become_devices_and_pools() {
        let imported = import_files(&[
            ("reaper.conf", "\u{feff}include rig.conf\r\nkernel reaper.cl\r\nmine solid\r\nmine lite\r\n"),
            ("rig.conf", "platform 1\ndevice 0\ncpu_mining_threads 3\n"),
            ("solid.conf", "host 127.0.0.1\nport 8555\nuser a\npass p w\naggression 16\n"),
            (
                "lite.conf",
                "device 2\nhost\t127.0.0.1/rpc\nport 9332\nuser b\nprotocol Litecoin\nproxy socks5://127.0.0.1:9050\n",
            ),
        ])
        .unwrap();
        let expected = r#"devices = ["opencl:1:0", "opencl:1:2", "cpu"]

[cpu]
threads = 3

[[pool]]
url = "http://127.0.0.1:8555"
algorithm = "rshash"
user = "a"
password = "p w"

[[pool]]
url = "http://127.0.0.1:9332/rpc"
algorithm = "scrypt"
user = "b"
proxy = "socks5://127.0.0.1:9050"
"#;
        assert_eq!(imported.toml, expected);
        let noted: Vec<_> = imported.notes.iter().map(|note| note.split(':').next().unwrap()).collect();
        assert_eq!(noted, ["mine", "platform", "device", "kernel", "aggression"]);
    }

    #[test]
    fn each_group_of_host_port_user_and_pass_is_a_pool() {
        let imported = import_files(&[
            ("reaper.conf", "host 127.0.0.9\nproxy 127.0.0.1:9050\nmine coin"),
            ("coin.conf", "host 127.0.0.1\nport 1\nuser a\npass p\n\nhost 127.0.0.2\nport 2\nuser b\npass q"),
        ]);
        let pools = Config::parse(Path::new(""), &imported.unwrap().toml).unwrap().tasks[0].pools().to_vec();
        let logins = pools.iter().map(|pool| format!("{} {} {}", pool.shown_url(), pool.user, pool.password.expose()));
        assert_eq!(Vec::from_iter(logins), ["http://127.0.0.1:1 a p", "http://127.0.0.2:2 b q"]);
        assert!(pools.iter().all(|pool| pool.proxy.is_some()));
    }

    #[test]
    fn a_coin_with_its_own_server_and_login_does_not_get_the_main_password() {
        let imported = import_files(&[
            ("reaper.conf", "host 127.0.0.1\nport 1\nuser a\npass Secret\nmine a\nmine b"),
            ("a.conf", "port 2"),
            ("b.conf", "host 127.0.0.2\nuser b"),
        ]);
        let pools = Config::parse(Path::new(""), &imported.unwrap().toml).unwrap().tasks[0].pools().to_vec();
        assert_eq!(Vec::from_iter(pools.iter().map(|pool| pool.password.expose())), ["Secret", ""]);
    }

    #[test]
    fn each_coin_keeps_its_own_platform() {
        let imported = import_files(&[
            ("reaper.conf", "host 127.0.0.1\nport 1\nuser a\nmine a\nmine b"),
            ("a.conf", "device 0"),
            ("b.conf", "platform 1\ndevice 1"),
        ]);
        assert!(imported.unwrap().toml.starts_with(r#"devices = ["opencl:0:0", "opencl:1:1"]"#));
    }

    #[test]
    fn faults_are_named() {
        for (text, named) in [
            ("include reaper.conf", "is there a loop?"),
            ("mine absent", "absent.conf: cannot be read"),
            (
                "host 127.0.0.1\nhost 127.0.0.2\nport 1\nport 2\nuser a",
                "user: there are 1 of these lines and 2 of host",
            ),
            ("{\"pools\": []}", "this is JSON"),
            ("[[pool]]\nuser = 'a'", "a config of reaperd already"),
            ("host 127.0.0.1\nuser a", "port is missing"),
            ("host 127.0.0.1\nport 70000\nuser a", "1 to 65535"),
            ("host 127.0.0.1\nport 1\nuser a\nproxy http://127.0.0.1:2", "only SOCKS5"),
            ("host 127.0.0.1\nport 1\nuser a\nproxy 127.0.0.1", "reaper.conf: proxy: the port is missing"),
        ] {
            let error = import_files(&[("reaper.conf", text)]).err().unwrap().to_string();
            assert!(error.contains(named), "{error}");
        }
    }
}
