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
use serde_json::Value;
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
    let (pool, addresses) = (StratumPool::brisk(Sha256d), [(); 2].map(|()| free_address()));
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
    let rules = fs::read_to_string(rules).unwrap();
    let names = rules.split(|c: char| !c.is_alphanumeric() && c != '_').filter(|word| word.starts_with("reaperd_"));
    // The CPU has no sensors.
    for name in names.filter(|name| !name.ends_with("_celsius")) {
        assert!(page.contains(&format!("# TYPE {name} ")), "{name}");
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
