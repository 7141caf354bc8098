//! Command lines as pools' pages give them for other miners.

use crate::{
    support::{
        coin_pool::{CoinPool, Difficulty},
        driver::FaultyDriver,
        hashing::Algorithm::Sha256d,
        miner::Miner,
        net::{exchange, free_address},
        progpow_pool::ProgPowPool,
        stratum_pool::StratumPool,
    },
    transports::identity,
};
use serde_json::json;
use std::{fs, net::SocketAddr};

fn filled(line: &str, pool: SocketAddr) -> String {
    line.replace("HOST", &pool.ip().to_string()).replace("PORT", &pool.port().to_string())
}

/// The test pools' easy targets suit the CPU, so it stands in for the cards.
#[test]
fn the_lines_of_six_miners_log_in_and_mine() {
    let identity = identity("127.0.0.1");
    for (line, has_tls, login) in [
        // T-Rex
        ("-a sha256d -o stratum+tcp://HOST:PORT -u WALLET1 -p x -w rig", false, ["WALLET1.rig", "x"]),
        (
            "-a sha256d --coin btc -o stratum+ssl://HOST:PORT -u WALLET1.rig -p x --temperature-limit 80",
            true,
            ["WALLET1.rig", "x"],
        ),
        // lolMiner
        ("--algo SHA256D --pool HOST:PORT --user WALLET1.rig", false, ["WALLET1.rig", ""]),
        ("--coin BTC --pool HOST:PORT --user WALLET1 --worker rig --pass x --tls on", true, ["WALLET1.rig", "x"]),
        // GMiner
        ("--algo sha256d --server HOST:PORT --user WALLET1.rig --proto stratum", false, ["WALLET1.rig", ""]),
        ("-a bitcoin -s HOST -n PORT -u WALLET1 --worker rig --ssl 1 --templimit 80", true, ["WALLET1.rig", ""]),
        // kawpowminer
        ("-a sha256d -G -P stratums://WALLET1.rig:Secret@HOST:PORT", true, ["WALLET1.rig", "Secret"]),
        // SRBMiner
        ("--disable-cpu --algorithm sha256d --pool HOST:PORT --wallet WALLET1 --password x", false, ["WALLET1", "x"]),
        (
            "--algorithm-gpu sha256d --pool HOST:PORT --wallet WALLET1 --worker rig --tls true",
            true,
            ["WALLET1.rig", ""],
        ),
        // XMRig
        (
            "--no-cpu --opencl --cuda -a sha256d -o HOST:PORT -u WALLET1 -p rig -k --donate-level=0",
            false,
            ["WALLET1", "rig"],
        ),
        ("--coin=bitcoin -o stratum+tcp://HOST:PORT --tls -u WALLET1 --rig-id rig", true, ["WALLET1.rig", ""]),
    ] {
        let pool = StratumPool::with(Sha256d, |rules| rules.tls = has_tls.then(|| identity.acceptor.clone()));
        let mut miner = Miner::spawn(&filled(&format!("{line} -d cpu --shares 1"), pool.address), "", |command| {
            fs::write(command.get_current_dir().unwrap().join("authority.pem"), &identity.authority_pem).unwrap();
            command.env("SSL_CERT_FILE", "authority.pem");
        });
        pool.expect_shares(1);
        assert_eq!((miner.exit_code(), pool.calls("mining.authorize")), (0, vec![json!(login)]), "{line}");
    }
}

#[test]
fn the_lines_for_ravencoin_and_ergo_mine_those_coins() {
    let ravencoin = ProgPowPool::start("kawpow", 1);
    let miner =
        Miner::command_line(&filled("-U -P stratum+tcp://WALLET1.rig:Secret@HOST:PORT -d cpu -t 1", ravencoin.address));
    ravencoin.expect_shares(1);
    miner.expect_log("-U is not needed, because every GPU mines through OpenCL");
    assert!(!fs::read_to_string(format!("/proc/{}/cmdline", miner.process.0.id())).unwrap().contains("Secret"));
    drop(miner);

    let ergo = CoinPool::ergo(1_945_599, Difficulty::One);
    let _miner = Miner::command_line(&filled("--coin ERG --pool HOST:PORT --user WALLET1 -d cpu -t 1", ergo.address));
    ergo.expect_shares(1);
}

#[test]
fn a_flag_that_cannot_work_here_names_its_replacement() {
    for (flags, named) in [
        ("-o HOST:PORT --no-strict-ssl", "there is no --no-strict-ssl: use --tls-fingerprint HEX"),
        ("-o HOST:PORT --pl 220", "use `nvidia-smi -pl WATTS`"),
        ("-o HOST:PORT --api-bind-http=0.0.0.0:4067", "use --monitor PORT"),
        ("-o HOST:PORT --userpass=rig:MARKER", "use -u LOGIN -p PASSWORD"),
        ("-p HOST:PORT --pass MARKER", "-p is the password here; write --pool in its place"),
        ("--pool HOST:PORT -c RVN", "write --coin in its place"),
        ("-s HOST:PORT -t 80", "write --pause-celsius in its place"),
        ("-s HOST:PORT -w 0", "-w is the worker's name here; remove it"),
        ("-s HOST:PORT --cuda 0", "--cuda cannot be switched off, because every GPU mines through OpenCL, unless -d"),
        ("-s HOST:PORT --templimit 80 70", "give one limit for all cards"),
        ("-s HOST:PORT --port 1", "--port: the pool's address has another port"),
        ("--pool HOST:PORT,HOST:PORT", "repeat --pool and --wallet for each backup"),
        ("--pool HOST:PORT --wallet a!b", "--wallet takes one value"),
        ("-P stratum://a@HOST:PORT/rig", "write -a kawpow -o HOST:PORT -u ADDRESS/WORKER"),
        ("-s HOST:PORT -t70 --pass cpu", "write --pause-celsius in its place"),
        ("-o HOST:PORT --pl 220 --fan 70", "there is no --fan"),
        ("-o HOST:PORT -l absent/own.log", "absent does not exist; create it"),
        ("-o HOST:PORT --tls -o HOST:PORT", "not clear which pool --tls is for"),
        ("-o ssl://rig:MARKER@HOST:PORT --tls off", "--tls: it is off, and the pool's URL asks for TLS"),
        ("-o HOST:PORT --coin ERG", "--coin ERG is mined with autolykos2"),
        ("-o HOST:PORT --coin ETC", "\"ETC\" is unknown; use one of rvn, firo"),
        ("-o HOST:PORT --tls-fingerprint 00", "--tls-fingerprint: expected the certificate's SHA-256"),
        ("-o HOST:PORT --monitor phone", "--monitor: expected a port"),
    ] {
        let mut miner = Miner::command_line(&filled(&format!("-a kawpow -u rig --seconds 1 {flags}"), free_address()));
        assert_eq!(miner.exit_code(), 2, "{flags}");
        assert!(miner.log().contains(named) && !miner.log().contains("MARKER"), "{}", miner.log());
    }
}

#[test]
fn flags_give_the_cards_the_fingerprint_the_monitor_the_heat_limit_and_the_log_file() {
    let (identity, monitor, driver) = (identity("elsewhere.invalid"), free_address(), FaultyDriver::new("nvml\n75"));
    let pool = StratumPool::with(Sha256d, |rules| rules.tls = Some(identity.acceptor.clone()));
    let flags = format!(
        "-a sha256d --server HOST --port PORT -u rig -d 0 1 --tls-fingerprint {} --monitor {} --pause-celsius 75 -l own.log",
        identity.fingerprint,
        monitor.port()
    );
    let miner = Miner::spawn(&filled(&flags, pool.address), "", |command| {
        driver.install_cards("rtx3060,rtx3060,a770", command)
    });
    miner.expect_state("/pools/0/state", "active");
    miner.expect_log("is at 75 °C; resting it until it is down to 65 °C");
    assert_eq!(miner.status()["devices"].as_array().unwrap().len(), 2);
    assert!(
        exchange(monitor, "GET /metrics HTTP/1.0\r\n\r\n").contains("reaperd_uptime") && miner.path("own.log").exists()
    );

    let config = miner.run(&filled(&format!("init - {flags}"), pool.address));
    for line in [
        "pause_celsius = 75",
        &format!("file = {:?}", miner.path("own.log")),
        &format!("prometheus = \"{}\"", monitor.port()),
    ] {
        assert_eq!(config.matches(&format!("\n{line}\n")).count(), 1, "{config}");
    }
}
