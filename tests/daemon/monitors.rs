//! The metrics and the cgminer API, read by the programs that farms use.

use crate::support::{
    eventually,
    hashing::Algorithm::Sha256d,
    in_project,
    miner::{Miner, ON_CPU},
    net::{exchange, free_address, http_body},
    output_of,
    stratum_pool::StratumPool,
    text_of,
};
use serde_json::{Value, json};
use std::{
    fs::{self, File},
    io::{ErrorKind, Read},
    net::{SocketAddr, TcpListener, TcpStream},
    os::unix::net::UnixStream,
    process::Command,
};

const SCRAPE: &str = "GET /metrics HTTP/1.0\r\n\r\n";

/// With the addresses of the metrics and the cgminer API.
fn start() -> (Miner, StratumPool, [SocketAddr; 2]) {
    let (pool, addresses) = (StratumPool::low_difficulty(Sha256d), [(); 2].map(|()| free_address()));
    let [prometheus, cgminer] = addresses.map(|address| address.port());
    let miner =
        Miner::start(&format!("{ON_CPU}{}[monitor]\nprometheus = {prometheus}\ncgminer = {cgminer}", pool.section()));
    pool.expect_shares(3);
    (miner, pool, addresses)
}

#[test]
fn a_listener_that_cannot_start_fails_the_reload_and_is_tried_again() {
    let (miner, pool, [first, second]) = start();
    let reload = |keys: String| {
        fs::write(miner.path("reaperd.toml"), format!("{ON_CPU}{}[monitor]\n{keys}", pool.section())).unwrap();
        let output = miner.command().arg("reload").output().unwrap();
        output.status.success().then_some(()).ok_or_else(|| text_of(&output))
    };
    let serves_metrics = |address| exchange(address, SCRAPE).contains("reaperd_uptime_seconds");
    reload(format!("prometheus = '{second}'\ncgminer = '{first}'")).unwrap();
    assert!(serves_metrics(second));

    let third = free_address();
    let squatter = TcpListener::bind(third).unwrap();
    assert!(reload(format!("prometheus = '{third}'")).unwrap_err().contains("cannot serve Prometheus metrics"));
    drop(squatter);
    // Another test's child may hold the port until it has started its program.
    eventually("the port to be free", || reload(format!("prometheus = '{third}'")).is_ok());
    assert!(serves_metrics(third));

    assert!(reload("control_socket = 'log/absent'".into()).unwrap_err().contains("no control socket at"));
    reload(String::new()).unwrap();
    pool.expect_shares(3);
}

#[test]
fn promtool_accepts_the_metrics_and_the_rules() {
    let (miner, pool, [prometheus, _]) = start();
    miner.settle();
    let page = http_body(&exchange(prometheus, SCRAPE)).to_owned();
    assert!(page.contains(&format!("reaperd_shares_total{{outcome=\"accepted\"}} {}", pool.valid())), "{page}");
    fs::write(miner.path("metrics"), &page).unwrap();
    output_of(Command::new("promtool").args(["check", "metrics"]).stdin(File::open(miner.path("metrics")).unwrap()));

    let rules = in_project("config/alerts.yml");
    output_of(Command::new("promtool").args(["check", "rules", &rules]));
    // The dashboard's queries are checked as rules, too.
    let dashboard: Value = serde_json::from_str(include_str!("../../config/grafana.json")).unwrap();
    let targets = dashboard["panels"].as_array().unwrap().iter().flat_map(|panel| panel["targets"].as_array().unwrap());
    let queries = Vec::from_iter(
        targets.enumerate().map(|(index, target)| json!({"record": format!("query{index}"), "expr": target["expr"]})),
    );
    let queries = json!({"groups": [{"name": "dashboard", "rules": queries}]}).to_string();
    fs::write(miner.path("queries.yml"), &queries).unwrap();
    output_of(Command::new("promtool").args(["check", "rules"]).arg(miner.path("queries.yml")));

    let rules = fs::read_to_string(rules).unwrap() + &queries;
    let names = rules.split(|c: char| !c.is_alphanumeric() && c != '_').filter(|word| word.starts_with("reaperd_"));
    // The CPU has no sensors, the pool is not a node, and a mining task has no files.
    let absent =
        ["_celsius", "_watts", "_fan_ratio", "_hertz", "_per_joule", "_block_seconds", "_files_ok", "_primes_total"];
    for name in names {
        let bare_name = name["reaperd_".len()..].trim_end_matches("_total");
        let is_known = include_str!("../../src/monitor/prometheus.rs").contains(&format!("\"{bare_name}\""));
        let is_absent = is_known && absent.iter().any(|ending| name.ends_with(ending));
        assert!(is_absent || page.contains(&format!("# TYPE {name} ")), "{name}");
    }
}

#[test]
fn pyasic_reads_all_four_commands() {
    let (miner, pool, [_, cgminer]) = start();
    miner.settle();
    let mut python = Command::new(in_project("tests/interop/vendor/venv/bin/python"));
    let read = output_of(python.arg(in_project("tests/interop/read_cgminer.py")).arg(cgminer.port().to_string()));
    let read: Value = serde_json::from_str(&read).unwrap();
    assert_eq!(read["version"]["VERSION"][0]["CGMiner"], env!("CARGO_PKG_VERSION"));
    for record in ["/summary/SUMMARY/0", "/pools/POOLS/0", "/devs/DEVS/0", "/joined/devs/0/DEVS/0"] {
        assert_eq!(read.pointer(record).unwrap()["Accepted"], pool.valid(), "{record}");
    }

    // pyasic repairs broken JSON, so the bytes are checked too.
    let raw = exchange(cgminer, r#"{"command":"summary+pools"}"#);
    let joined: Value = serde_json::from_str(raw.strip_suffix('\0').unwrap()).unwrap();
    assert_eq!(joined["pools"][0]["POOLS"][0]["Stratum Active"], true);
}

/// The fields of cgminer's API 1.32 and 3.7, and those that HiveOS, Foreman and the exporters read.
#[test]
fn the_cgminer_api_has_the_fields_that_farm_monitors_read() {
    let (miner, pool, [_, cgminer]) = start();
    let backup = StratumPool::start(Sha256d);
    miner.reload_with(&format!("{ON_CPU}{}{}[monitor]\ncgminer = '{cgminer}'", pool.section(), backup.section()));
    let shares = "Accepted,Rejected,Difficulty Accepted,Difficulty Rejected";
    let rates = "MHS av,MHS 5s,MHS 1m,MHS 5m,MHS 15m,KHS 15s,KHS 30s,GHS 5s,Total MH,Utility,Hardware Errors,Device Hardware%,Device Rejected%";
    let at_pools =
        "Getworks,Discarded,Stale,Get Failures,Remote Failures,Best Share,Difficulty Stale,Pool Rejected%,Pool Stale%";
    let summary = "Elapsed,Found Blocks,Local Work,Network Blocks,Work Utility,Last getwork";
    let pools = "URL,Status,Long Poll,User,Proxy Type,Proxy,Stratum URL,POOL,Priority,Quota,Works,Last Share Time,Diff1 Shares,\
                 Last Share Difficulty,Has Stratum,Stratum Active,Has GBT,Work Difficulty,Stratum Difficulty,Has Vmask,Bad Work,\
                 Current Block Height,Current Block Version";
    let devices = "Name,ID,Enabled,Status,Intensity,GPU,Fan Speed,Fan Percent,GPU Clock,Memory Clock,GPU Activity,Powertune,Last Share Pool,\
                   Last Share Time,Diff1 Work,Last Valid Work,Device Elapsed,Temperature,GPU Voltage,Last Share Difficulty";
    let ask = |command: &str| {
        let reply = exchange(cgminer, &format!(r#"{{"command":"{command}"}}"#));
        serde_json::from_str::<Value>(reply.trim_end_matches('\0')).unwrap()
    };
    for (command, code, record, fields) in [
        ("summary", 11, "/SUMMARY/0", &[shares, rates, at_pools, summary][..]),
        ("pools", 7, "/POOLS/0", &[shares, at_pools, pools]),
        ("devs", 9, "/DEVS/0", &[shares, rates, devices]),
        ("edevs", 9, "/DEVS/0", &[devices]),
        ("stats", 70, "/STATS/1", &["STATS,ID,Elapsed"]),
        ("config", 33, "/CONFIG/0", &["GPU Count,Pool Count,Strategy,Log Interval,OS"]),
        ("devdetails", 69, "/DEVDETAILS/0", &["Name,ID,Driver,Kernel,Model,Device Path"]),
        ("coin", 78, "/COIN/0", &["Hash Method,Current Block Time,Current Block Hash,LP,Network Difficulty"]),
    ] {
        let reply = ask(command);
        assert_eq!(reply["STATUS"][0]["Code"], code, "{reply}");
        for field in fields.iter().flat_map(|list| list.split(',')) {
            assert!(!reply.pointer(record).unwrap()[field].is_null(), "{field}: {reply}");
        }
    }
    let pools = &ask("pools")["POOLS"];
    assert_eq!(
        [&pools[0]["Status"], &pools[1]["Status"], &pools[0]["Stratum URL"]],
        ["Alive", "Unchecked", "127.0.0.1"]
    );
    assert_eq!(
        [&ask("devs")["DEVS"][0]["Last Share Pool"], &ask("coin")["COIN"][0]["Network Difficulty"]],
        [&json!(0), &json!(65536.0)]
    );
}

#[test]
fn nothing_can_be_changed_over_the_network() {
    let (miner, pool, [prometheus, cgminer]) = start();
    for command in ["addpool|http://127.0.0.1:1,a,b", "switchpool|0", "quit"] {
        assert!(exchange(cgminer, command).contains("Code=45"));
    }
    assert!(exchange(prometheus, "POST /metrics HTTP/1.0\r\n\r\n").contains(" 404 "));
    pool.expect_shares(3);
    assert_eq!(listening_addresses(&miner), ["0100007F"; 2]);
}

#[test]
fn by_default_no_port_is_open() {
    let pool = StratumPool::start(Sha256d);
    let miner = Miner::start(&format!("{ON_CPU}{}", pool.section()));
    pool.expect_shares(1);
    assert_eq!(listening_addresses(&miner), [""; 0]);
}

fn listening_addresses(miner: &Miner) -> Vec<String> {
    let files = fs::read_dir(format!("/proc/{}/fd", miner.process.0.id())).unwrap().flatten();
    let files = Vec::from_iter(files.filter_map(|file| fs::read_link(file.path()).ok()));
    let tables =
        ["tcp", "tcp6"].map(|table| fs::read_to_string(format!("/proc/net/{table}")).unwrap_or_default()).concat();
    let rows = tables.lines().map(|row| Vec::from_iter(row.split_whitespace()));
    let listening = rows.filter(|row| row[3] == "0A" && files.contains(&format!("socket:[{}]", row[9]).into()));
    listening.map(|row| row[1].split(':').next().unwrap().into()).collect()
}

#[test]
fn idle_clients_and_oversized_requests_hold_up_no_share() {
    let (miner, pool, addresses) = start();
    let idle = Vec::from_iter((0..100).map(|i| TcpStream::connect(addresses[i % 2]).unwrap()));
    let _idle_too = Vec::from_iter((0..50).map(|_| UnixStream::connect(miner.path("run/control.sock")).unwrap()));
    for address in addresses {
        assert!(!exchange(address, &format!("{{\"command\":\"{}", "x".repeat(8 << 20))).contains("reaperd_"));
    }
    miner.expect_more("/shares/accepted", 20);
    assert!(
        exchange(addresses[0], SCRAPE).contains("reaperd_uptime")
            && exchange(addresses[1], "version").contains("Code=22")
    );

    // They are still there, so the shares did not wait for them to be dropped.
    for mut client in &idle {
        client.set_nonblocking(true).unwrap();
        assert_eq!(client.read(&mut [0]).unwrap_err().kind(), ErrorKind::WouldBlock);
    }
    assert_eq!(miner.settle()["shares"]["accepted"], pool.valid());
}
