//! Recognises the configs of other miners, so that the error can say what to do with one.

const REAPER_KEYS: [&str; 14] = [
    "host",
    "port",
    "pass",
    "protocol",
    "mine",
    "include",
    "kernel",
    "device",
    "platform",
    "aggression",
    "worksize",
    "threads_per_gpu",
    "cpu_mining_threads",
    "save_binaries",
];

/// What to do with a file that is not TOML, if it is another miner's.
pub fn advice_on_file(text: &str) -> Option<&'static str> {
    let is_reapers = |line: &str| {
        let mut words = line.split_whitespace();
        words.next().is_some_and(|key| REAPER_KEYS.contains(&key.to_lowercase().as_str()))
            && words.next().is_some()
            && !line.contains('=')
    };
    if is_json(text) {
        Some(ADVICE_ON_JSON)
    } else if text.lines().any(is_reapers) && !has_our_pools(text) {
        Some("this looks like a Reaper config, which is not TOML; convert it with `reaperd import`")
    } else {
        None
    }
}

pub const ADVICE_ON_JSON: &str = "this is JSON, as cgminer and its kin use, and reaperd reads TOML; write each of its \
                                  pools as a [[pool]] section with url, algorithm, user and password";

pub fn is_json(text: &str) -> bool {
    text.trim_start().starts_with('{')
}

pub fn has_our_pools(text: &str) -> bool {
    text.lines().any(|line| ["[[pool]]", "[[task"].iter().any(|start| line.trim_start().starts_with(start)))
}

/// What to write in place of another miner's key.
pub fn advice_on_key(key: &str) -> Option<&'static str> {
    Some(match key.to_lowercase().replace('-', "_").trim_start_matches("use_") {
        "tls" | "ssl" | "secure" => "the scheme in url chooses TLS: write stratum+ssl:// or https:// there",
        "host" | "port" | "server" => {
            "write host and port in a pool's url, after the scheme; the status page's port is prometheus under [monitor]"
        }
        "wallet" | "address" | "worker" => "a pool takes this in user, and solo mining in payout_address",
        "http" | "web" | "page" | "api" => "the key prometheus under [monitor] gives the port of the status page too",
        "coin" => "name the coin's proof of work in algorithm",
        _ => return None,
    })
}
