//! The scripts of the HiveOS package, with the binary under test. `package` runs the built archive.

use crate::support::{
    driver::FaultyDriver,
    eventually,
    hashing::Algorithm::Sha256d,
    hive::Hive,
    in_project,
    miner::share_kernels,
    output_of,
    stratum_pool::{FirstJob, StratumPool},
};
use serde_json::{Value, json};
use std::{
    env, fs,
    os::unix::fs::{PermissionsExt, symlink},
    process::Command,
};

fn install() -> Hive {
    Hive::install(|folder| {
        output_of(Command::new("cp").arg("-r").arg(in_project("systemd/hiveos")).arg(folder.join("reaperd")));
        symlink(env!("CARGO_BIN_EXE_reaperd"), folder.join("reaperd/reaperd")).unwrap();
    })
}

#[test]
fn a_flight_sheet_mines_reports_and_stops_as_hive_expects() {
    let (hive, driver) = (install(), FaultyDriver::new(""));
    let [mut first, backup] = [Sha256d; 2].map(StratumPool::start);
    let readings = json!({"busids": ["00:02.0", "7E:1f.0"], "temp": ["0", "61"], "fan": [0, 45]});
    fs::write(hive.path("gpu-stats.json"), readings.to_string()).unwrap();
    let flight_sheet = format!(
        "CUSTOM_URL='{}\r\nstratum+tcp://{}' CUSTOM_ALGO=sha256d CUSTOM_TEMPLATE=RKiaBv.%WORKER_NAME% WORKER_NAME='rig&1' \
         CUSTOM_PASS='d=1 $(id) *' CUSTOM_USER_CONFIG='-d \"opencl:0:0\"\r\n--tstop 80'",
        first.address, backup.address
    );
    assert_eq!(hive.stats(), (0.0, Value::Null));

    // Hive types Ctrl-C, and closes the screen if that has not helped.
    for signal in [libc::SIGINT, libc::SIGHUP] {
        let mut miner = hive.start(&flight_sheet, |command| {
            driver.install(share_kernels(command.envs(env::vars().filter(|(name, _)| name.starts_with("POCL_")))));
        });
        first.expect_shares(1);
        first.go_down();
        backup.expect_shares(1);
        eventually("a rate", || hive.stats().0 > 0.0);
        let (khs, stats) = hive.stats();
        assert!(
            (1000.0 * khs / stats["hs"][0].as_f64().unwrap() - 1.0).abs() < 1e-9 && stats["ar"][0].as_u64() > Some(0)
        );
        let fixed = ["hs_units", "temp", "fan", "bus_numbers", "ver", "algo"].map(|key| &stats[key]);
        assert_eq!(json!(fixed), json!(["hs", [61], [45], [126], env!("CARGO_PKG_VERSION"), "sha256d"]));
        // SAFETY: `kill` has no preconditions, and the id is that of our own child.
        unsafe { libc::kill(miner.0.id() as i32, signal) };
        eventually("the exit", || miner.0.try_wait().unwrap().is_some_and(|status| status.success()));
        first.come_up();
    }
    assert_eq!(backup.calls("mining.authorize")[0], json!(["RKiaBv.rig&1", "d=1 $(id) *"]));
    assert_eq!((hive.log().matches("summary: ").count(), hive.stats()), (2, (0.0, Value::Null)));
    let config = fs::metadata(hive.path("hive/miners/custom/reaperd/reaperd.flags")).unwrap();
    assert_eq!(config.permissions().mode() & 0o777, 0o600);
}

#[test]
fn a_wrong_flight_sheet_is_named_and_never_runs_the_one_before() {
    let (hive, pool) = (install(), StratumPool::start(Sha256d));
    for (extra, named) in [
        ("-d cpu --log-file own.log", "cannot be used multiple times"),
        ("-d cpu --pl 200", "there is no --pl"),
        ("-d \"cpu", "a quote that is not closed"),
    ] {
        let flight_sheet =
            format!("CUSTOM_URL={} CUSTOM_ALGO=sha256d CUSTOM_TEMPLATE=rig CUSTOM_USER_CONFIG='{extra}'", pool.address);
        assert!(!hive.start(&flight_sheet, |_| {}).0.wait().unwrap().success());
        assert!(hive.log().contains(named), "{extra}");
    }
    assert_eq!(hive.log().matches("there is no --pl").count(), 1);
}

#[test]
fn each_pool_gets_only_its_own_password() {
    for (sheet, extra, logins) in [
        ("CUSTOM_URL='FIRST SECOND' CUSTOM_TEMPLATE=a", "", ["a:x", "a:x"]),
        ("CUSTOM_URL='FIRST SECOND' CUSTOM_TEMPLATE=a", "-p c=RVN", ["a:c=RVN", "a:c=RVN"]),
        ("CUSTOM_URL=FIRST CUSTOM_TEMPLATE=a CUSTOM_PASS=secret", "-o SECOND -u b", ["a:secret", "b:"]),
        ("CUSTOM_URL='tcp://a:secret@FIRST b@SECOND'", "", ["a:secret", "b:"]),
    ] {
        let (hive, pools) =
            (install(), [(); 2].map(|()| StratumPool::with(Sha256d, |rules| rules.first_job = FirstJob::Never)));
        let sheet = format!("{sheet} CUSTOM_ALGO=sha256d CUSTOM_USER_CONFIG='-d cpu {extra}'");
        let sheet =
            sheet.replace("SECOND", &pools[1].address.to_string()).replace("FIRST", &pools[0].address.to_string());
        let _miner = hive.start(&sheet, |_| {});
        for (pool, login) in pools.iter().zip(logins) {
            eventually("the login", || !pool.calls("mining.authorize").is_empty());
            assert_eq!(pool.calls("mining.authorize")[0], json!(login.split_once(':')), "{sheet}");
        }
    }
}
