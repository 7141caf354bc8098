//! The read-only part of cgminer's API, which farm monitors know.

use super::snapshot::{DeviceSnapshot, Observer, Snapshot};
use crate::{
    mining::shares::{PoolSnapshot, PoolState, Tally},
    plumbing::unix_seconds,
    status::{DeviceState, Rate, Rates},
};
use serde_json::{Map, Value, json};
use std::io;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpStream,
};

const MAX_REQUEST_BYTES: usize = 4096;
const DESCRIPTION: &str = concat!("reaperd ", env!("CARGO_PKG_VERSION"));
const WRITING_COMMANDS: [&str; 12] = [
    "addpool",
    "switchpool",
    "removepool",
    "enablepool",
    "disablepool",
    "poolpriority",
    "gpuenable",
    "gpudisable",
    "restart",
    "quit",
    "save",
    "zero",
];

/// Fields in order: text replies must begin with the record's number.
type Record = Vec<(&'static str, Value)>;

struct Reply {
    code: u32,
    message: String,
    /// Its name and records. An error has none.
    section: Option<(&'static str, Vec<Record>)>,
}

/// A request has no terminator, and some clients keep their side open, so it is answered once it is whole.
pub async fn serve(mut stream: TcpStream, observer: Observer) -> io::Result<()> {
    let (mut buffer, mut length) = (vec![0; MAX_REQUEST_BYTES], 0);
    let request = loop {
        let read = stream.read(&mut buffer[length..]).await?;
        length += read;
        let request = String::from_utf8_lossy(&buffer[..length]).trim_matches(['\0', '\r', '\n', ' ']).to_owned();
        let is_cut_short =
            request.starts_with('{') && serde_json::from_str::<Value>(&request).is_err_and(|error| error.is_eof());
        if read == 0 || !is_cut_short {
            break request;
        }
    };
    stream.write_all((answer(&request, &observer.snapshot()) + "\0").as_bytes()).await?;
    stream.shutdown().await
}

fn answer(request: &str, snapshot: &Snapshot) -> String {
    let is_json = request.starts_with('{');
    let parsed = serde_json::from_str::<Value>(request);
    let commands = match &parsed {
        _ if !is_json => request.split('|').next().unwrap_or_default(),
        Ok(request) => match request["command"].as_str() {
            Some(commands) => commands,
            None => return Reply::error(24, "Missing JSON 'command'").json().to_string(),
        },
        Err(_) => return Reply::error(23, "Invalid JSON").json().to_string(),
    };
    if !commands.contains('+') {
        let reply = reply_to(commands, snapshot);
        return if is_json { reply.json().to_string() } else { reply.text() };
    }
    let mut names: Vec<_> = commands.split('+').collect();
    names.sort_unstable();
    names.dedup();
    let replies = names.into_iter().map(|name| (name, reply_to(name, snapshot)));
    if !is_json {
        return replies.map(|(name, reply)| format!("CMD={}|{}", escape(name), reply.text())).collect();
    }
    let parts = replies.map(|(name, reply)| (name.to_owned(), json!([reply.json()])));
    Value::Object(parts.chain([("id".into(), json!(1))]).collect()).to_string()
}

fn reply_to(command: &str, snapshot: &Snapshot) -> Reply {
    let Snapshot { devices, pools, .. } = snapshot;
    let version = || {
        vec![
            ("CGMiner", json!(snapshot.version)),
            ("API", json!("3.1")),
            ("Miner", json!(DESCRIPTION)),
            ("Type", json!("reaperd")),
        ]
    };
    let (code, message, name, records) = match command {
        "version" => (22, "CGMiner versions".into(), "VERSION", vec![version()]),
        "summary" => (11, "Summary".into(), "SUMMARY", vec![summary(snapshot)]),
        "pools" => (7, format!("{} Pool(s)", pools.len()), "POOLS", pools.iter().enumerate().map(pool).collect()),
        "devs" => (9, format!("{} GPU(s)", devices.len()), "DEVS", devices.iter().enumerate().map(device).collect()),
        _ if WRITING_COMMANDS.contains(&command) => {
            return Reply::error(45, &format!("Access denied to '{command}' command"));
        }
        _ => return Reply::error(14, "Invalid command"),
    };
    Reply { code, message, section: Some((name, records)) }
}

fn summary(snapshot: &Snapshot) -> Record {
    let total = |count: fn(&PoolSnapshot) -> u64| json!(snapshot.pools.iter().map(count).sum::<u64>());
    let own = vec![
        ("Elapsed", json!(snapshot.uptime_seconds as u64)),
        ("Found Blocks", json!(snapshot.shares.blocks)),
        ("Getworks", total(|pool| pool.jobs)),
        ("Get Failures", total(|pool| pool.failures)),
    ];
    [own, rates(snapshot.speed.hashrate, snapshot.hashes), shares(&snapshot.shares, Some(snapshot.uptime_seconds))]
        .concat()
}

fn pool((index, pool): (usize, &PoolSnapshot)) -> Record {
    let is_stratum = pool.url.starts_with("stratum");
    let is_dead = pool.state == PoolState::Down || (pool.state == PoolState::Connecting && pool.failures > 0);
    let own = vec![
        ("POOL", json!(index)),
        ("URL", json!(pool.url)),
        ("Status", json!(if is_dead { "Dead" } else { "Alive" })),
        ("Priority", json!(index)),
        ("User", json!(pool.user)),
        ("Long Poll", json!(if pool.long_poll { "Y" } else { "N" })),
        ("Has Stratum", json!(is_stratum)),
        ("Stratum Active", json!(is_stratum && pool.state == PoolState::Active)),
        ("Getworks", json!(pool.jobs)),
        ("Get Failures", json!(pool.failures)),
        ("Work Difficulty", json!(pool.difficulty.unwrap_or_default())),
    ];
    [own, shares(&pool.shares, None)].concat()
}

fn device((index, device): (usize, &DeviceSnapshot)) -> Record {
    let status = match device.condition.state {
        DeviceState::Starting => "Initialising",
        DeviceState::Unsuited | DeviceState::Quarantined => "Sick",
        DeviceState::Hung => "Dead",
        DeviceState::Missing | DeviceState::Disabled => "NoStart",
        _ => "Alive",
    };
    let own = vec![
        ("GPU", json!(index)),
        ("Name", json!(device.name)),
        (
            "Enabled",
            json!(if matches!(device.condition.state, DeviceState::Paused | DeviceState::Disabled) {
                "N"
            } else {
                "Y"
            }),
        ),
        ("Status", json!(status)),
        ("Device Elapsed", json!(device.speed.mining_seconds as u64)),
        ("Temperature", json!(device.condition.reading.celsius.map_or(0.0, |celsius| celsius.0))),
    ];
    // Monitors need these keys, and cgminer too gives 0 for what it does not read.
    let unread = ["Fan Speed", "Fan Percent", "GPU Clock", "Memory Clock"].map(|key| (key, json!(0))).into();
    [
        own,
        unread,
        rates(device.speed.hashrate, device.hashes),
        shares(&device.shares, Some(device.speed.mining_seconds)),
    ]
    .concat()
}

/// Each monitor reads its own unit and interval. All the short intervals give the 10 s rate.
fn rates(Rates { last_10s, last_1m, last_15m, average }: Rates, hashes: u64) -> Record {
    let megahashes = [
        ("MHS av", average),
        ("MHS 5s", last_10s),
        ("MHS 1m", last_1m),
        ("MHS 15m", last_15m),
        ("Total MH", Rate(hashes as f64)),
    ];
    let scaled = |unit: f64| move |(key, Rate(value)): (&'static str, Rate)| (key, json!(value.round() / unit));
    let kilohashes = [("KHS av", average), ("KHS 15s", last_10s), ("KHS 30s", last_10s)].map(scaled(1e3));
    [&megahashes.map(scaled(1e6))[..], &kilohashes, &[("GHS av", average), ("GHS 5s", last_10s)].map(scaled(1e9))]
        .concat()
}

/// With the rate of shares if `seconds` is given.
fn shares(tally: &Tally, seconds: Option<f64>) -> Record {
    let percent = |count: u64| json!(100.0 * count as f64 / tally.total().max(1) as f64);
    let mut record = vec![
        ("Accepted", json!(tally.accepted)),
        ("Rejected", json!(tally.rejected)),
        ("Stale", json!(tally.stale)),
        ("Remote Failures", json!(tally.lost)),
        ("Hardware Errors", json!(tally.hardware_errors)),
        ("Difficulty Accepted", json!(tally.accepted_difficulty)),
        ("Difficulty Rejected", json!(tally.rejected_difficulty)),
        ("Difficulty Stale", json!(tally.stale_difficulty)),
        ("Best Share", json!(tally.best_difficulty.0 as u64)),
        ("Last Share Time", json!(tally.last_accepted.unwrap_or(0.0) as u64)),
        ("Device Hardware%", percent(tally.hardware_errors)),
        ("Pool Rejected%", percent(tally.rejected)),
        ("Pool Stale%", percent(tally.stale)),
    ];
    record.extend(seconds.map(|seconds| ("Utility", json!(60.0 * tally.accepted as f64 / seconds.max(1.0)))));
    record
}

impl Reply {
    fn error(code: u32, message: &str) -> Self {
        Self { code, message: message.into(), section: None }
    }

    fn status(&self) -> Record {
        vec![
            ("STATUS", json!(if self.section.is_some() { "S" } else { "E" })),
            ("When", json!(unix_seconds() as u64)),
            ("Code", json!(self.code)),
            ("Msg", json!(self.message)),
            ("Description", json!(DESCRIPTION)),
        ]
    }

    fn json(&self) -> Value {
        let object = |record: &Record| Map::from_iter(record.iter().map(|(key, value)| ((*key).into(), value.clone())));
        let mut reply = json!({"STATUS": [object(&self.status())], "id": 1});
        if let Some((name, records)) = &self.section {
            reply[name] = records.iter().map(object).collect();
        }
        reply
    }

    fn text(&self) -> String {
        let field =
            |(key, value): &(&str, Value)| format!("{key}={}", value.as_str().map_or(value.to_string(), escape));
        let line = |record: &Record| Vec::from_iter(record.iter().map(field)).join(",") + "|";
        let mut reply = line(&self.status());
        if let Some((name, records)) = &self.section {
            let title = if matches!(*name, "POOLS" | "DEVS") { String::new() } else { format!("{name},") };
            reply.extend(records.iter().map(|record| title.clone() + &line(record)));
        }
        reply
    }
}

fn escape(text: &str) -> String {
    ['\\', '|', ',', '=']
        .iter()
        .fold(text.replace('\0', ""), |text, special| text.replace(*special, &format!("\\{special}")))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::seeded;
    use proptest::prelude::*;

    #[test]
    fn text_replies_keep_cgminers_shape_whatever_a_name_holds() {
        let snapshot = Snapshot {
            devices: vec![DeviceSnapshot { name: "a|b,c=d\\".into(), ..Default::default() }],
            ..Default::default()
        };
        assert!(answer("devs|0", &snapshot).contains(r"|GPU=0,Name=a\|b\,c\=d\\,Enabled=Y,"));
        let joined = answer("summary+summary+quit", &snapshot);
        assert!(joined.starts_with("CMD=quit|STATUS=E,") && joined.contains(",Code=45,"));
        assert_eq!(joined.matches("|SUMMARY,Elapsed=0,").count(), 1);
    }

    proptest! {
        #![proptest_config(seeded())]
        #[test]
        fn a_json_request_always_gets_json(rest in r#"("command":"(devs|pools|id|\+|\PC){0,4}")?\}?"#) {
            let reply: Value = serde_json::from_str(&answer(&format!("{{{rest}"), &Snapshot::default())).unwrap();
            prop_assert_eq!(&reply["id"], 1);
        }
    }
}
