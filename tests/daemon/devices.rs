//! Devices that go wrong. Every pool here asserts at its end that it got no invalid share.

use crate::support::{
    driver::{FaultyDriver, PCI_ADDRESS},
    eventually,
    hashing::Algorithm::{Scrypt, Sha256d},
    miner::{Miner, ON_BOTH, ON_CPU, ON_OPENCL, reaperd},
    pause,
    stratum_pool::StratumPool,
    text_of,
};
use std::{
    fs,
    path::Path,
    time::{Duration, Instant},
};

const REPORT_CONDITION: &str = "first + i < scan.count &&";
/// Even a starved device then has launches of over 8192 nonces.
const LONG_LAUNCHES: &str = "launch_ms = 250";

fn start(devices: &str, fault: &str, gpu_keys: &str) -> (Miner, StratumPool, FaultyDriver) {
    let pool = StratumPool::low_difficulty(Sha256d);
    let (config, driver) = (format!("{devices}{}[gpu]\n{gpu_keys}", pool.section()), FaultyDriver::new(fault));
    (Miner::start_with(&config, |command| driver.install(command)), pool, driver)
}

/// A real kernel that drops a quarter of its finds when `when` holds.
fn losing_finds(when: &str) -> String {
    format!("miscompile\n{REPORT_CONDITION}\n{REPORT_CONDITION} !({when} && nonce % 4 == 3) &&")
}

fn expect_quarantine(miner: &Miner, cause: &str) {
    miner.expect_log("is quarantined for 60 s");
    let log = miner.log();
    let line = log.lines().find(|line| line.contains("is quarantined")).unwrap();
    assert!(line.contains(PCI_ADDRESS) && line.contains("driver ") && log.contains(cause));
}

#[test]
fn a_device_that_is_wrong_or_blind_from_the_start_never_mines() {
    for fault in ["wrong", "blind", &losing_finds("true")] {
        let (mut miner, pool, _driver) = start(ON_OPENCL, fault, "");
        assert_eq!(miner.exit_code(), 1);
        expect_quarantine(&miner, "the self-test failed: it missed");
        assert!(miner.log().contains("no working device is left") && pool.calls("mining.submit").is_empty());
    }
}

#[test]
fn a_broken_tuned_kernel_gives_way_to_the_plain_one() {
    let (miner, pool, _driver) = start(ON_OPENCL, &losing_finds("VENDOR_PATHS"), "kernel = 'fast'");
    pool.expect_shares(10);
    assert!(miner.log().contains("falling back to the plain kernel"));
}

#[test]
#[ignore = "slow: tests/run --full"]
fn full_a_compiler_that_only_claims_amds_built_ins_builds_the_fast_kernel() {
    let claim = "miscompile\n// Bit operations, and\n#define cl_amd_media_ops 1 //";
    let (miner, pool, _driver) = start(ON_OPENCL, claim, "kernel = 'fast'");
    pool.expect_shares(1);
    miner.expect_log("passed the sha256d self-test: fast kernel");
}

#[test]
fn two_cards_whose_driver_gives_one_address_both_count() {
    let (miner, _pool, _driver) = start("devices = ['opencl:0:0', 'opencl:0:1']\n", "twins", "");
    let devices = &miner.status()["devices"];
    assert_eq!([&devices[0]["id"], &devices[1]["id"]], ["opencl:0:0", "opencl:0:1"]);
    assert!(devices[0]["pci"].is_null(), "the other card's sensors would guard it");
}

#[test]
fn launches_cut_short_by_new_blocks_are_not_held_against_the_device() {
    cut_launches_short("late");
}

#[test]
#[ignore = "slow: tests/run --full"]
fn full_launches_cut_short_on_a_sound_driver_are_not_either() {
    cut_launches_short("");
}

fn cut_launches_short(fault: &str) {
    // Only a small launch, such as scrypt's, has fewer nonces than the count that a stray write leaves.
    let (pool, driver) = (StratumPool::start(Scrypt), FaultyDriver::new(fault));
    let miner = Miner::start_with(&(ON_OPENCL.to_owned() + &pool.section()), |command| driver.install(command));
    pool.expect_shares(10);
    eventually("fifty new blocks", || {
        pool.send_job(true);
        pause(0.1);
        miner.try_count("/block_switch/samples") >= Some(50)
    });
    miner.expect_more("/devices/0/checks_passed", 1);
    pool.expect_shares(10);
    assert_eq!([miner.count("/devices/0/checks_failed"), miner.count("/shares/hardware_errors")], [0, 0]);
}

#[test]
fn bench_always_has_finds_to_confirm() {
    let driver = FaultyDriver::new(&losing_finds("true").replace("nonce % 4 == 3", "scan.count > 8192"));
    let arguments = "bench --algorithm sha256d --device opencl:0:0 --seconds 0.1 --config reaperd.toml";
    let mut bench = Miner::spawn(arguments, &format!("[gpu]\n{LONG_LAUNCHES}"), |command| driver.install(command));
    assert!(bench.exit_code() != 0 && bench.log().contains("it reported 0 finds where"));
}

#[test]
fn a_kernel_that_loses_finds_only_in_large_launches_is_caught() {
    let (mut miner, _pool, _driver) = start(ON_OPENCL, &losing_finds("scan.count > 8192"), LONG_LAUNCHES);
    assert_eq!(miner.exit_code(), 1);
    expect_quarantine(&miner, "it finds too little");
    assert!(miner.log().contains("passed the sha256d self-test"));
}

#[test]
fn a_device_that_goes_wrong_after_a_good_check_is_caught() {
    go_wrong_after(0.0);
}

#[test]
#[ignore = "slow: tests/run --full"]
fn full_a_device_that_goes_wrong_after_a_minute_is_caught() {
    go_wrong_after(60.0);
}

fn go_wrong_after(seconds: f64) {
    let (miner, pool, driver) = start(ON_BOTH, "", "");
    miner.expect_more("/devices/1/shares/accepted", 1);
    pause(seconds);
    eventually("a good check", || miner.count("/devices/1/checks_passed") > 0);
    assert_eq!(miner.count("/devices/1/checks_failed"), 0);

    driver.set("wrong");
    expect_quarantine(&miner, "hardware error on opencl:0:0, not submitted");
    pool.expect_shares(200);
    let devices = &miner.status()["devices"];
    assert!(devices[0]["shares"]["hardware_errors"] == 0 && devices[1]["shares"]["hardware_errors"] != 0);
    assert_eq!(devices[1]["state"], "quarantined");
}

#[test]
fn a_blind_spell_is_scanned_again_and_the_device_is_retried_later() {
    let (miner, pool, driver) = start(ON_BOTH, "", "");
    miner.expect_more("/devices/1/shares/accepted", 1);
    driver.set("blind");
    expect_quarantine(&miner, "ranges again");
    driver.set("");
    miner.expect_more("/devices/1/shares/accepted", 1);

    miner.settle();
    let state = pool.state();
    let (first_header, target) = (&state.ledger.valid[0].header[..76], Sha256d.target(state.rules.difficulty));
    // The highest nonces are those of known-answer checks, and were never mined.
    let hidden = driver.hidden_finds().into_iter().filter(|&nonce| nonce < 1 << 31);
    let headers = hidden.map(|nonce| [first_header, &nonce.to_le_bytes()].concat());
    let missed = Vec::from_iter(headers.filter(|header| Sha256d.hash(header) <= target));
    assert!(missed.len() > 10);
    for header in missed {
        assert!(state.ledger.valid.iter().any(|share| share.header == header), "{}", hex::encode(header));
    }
}

#[test]
fn a_hung_device_is_named_while_the_others_go_on() {
    let (mut miner, pool, driver) = start(ON_BOTH, "", "hang_seconds = 10");
    miner.expect_more("/devices/1/shares/accepted", 1);
    // This keeps it from restarting.
    fs::write(miner.path("reaperd.toml"), "half = 'edited").unwrap();
    driver.set("hang");
    miner.expect_log("is hung");
    assert!(miner.log().lines().any(|line| line.contains("is hung") && line.contains(PCI_ADDRESS)));
    assert_eq!(miner.status()["devices"][1]["hashrate"]["last_10s"], 0.0);
    pool.expect_shares(100);

    let asked = Instant::now();
    miner.stop();
    assert!(asked.elapsed() < Duration::from_secs(3));
}

#[test]
fn with_the_last_device_lost_it_exits_for_a_restart() {
    for (fault, named) in
        [("lost", "CL_OUT_OF_RESOURCES"), ("aborted", "the kernel failed with CL_OUT_OF_RESOURCES (-5)")]
    {
        let (mut miner, pool, driver) = start(ON_OPENCL, "", "hang_seconds = 10");
        pool.expect_shares(1);
        driver.set(fault);
        assert_eq!(miner.exit_code(), 1);
        assert!(miner.log().contains(named) && miner.log().contains("no working device is left"));
    }
}

#[test]
fn a_missing_gpu_is_never_replaced_by_the_cpu() {
    for (fault, found) in [
        ("absent", "no working driver"),
        ("absent", "install pocl-opencl-icd"),
        ("", "which is not a GPU. To use one, add --device opencl:0:0"),
    ] {
        let (mut miner, pool, _driver) = start("", fault, "");
        assert_eq!(miner.exit_code(), 1, "which makes systemd try again");
        assert!(miner.log().contains("no GPU was found") && miner.log().contains(found));
        assert_eq!(pool.state().connections_made, 0);
    }
}

#[test]
fn one_card_missing_of_two_is_an_error_and_the_other_mines() {
    let (miner, pool, _driver) = start(&format!("devices = ['{PCI_ADDRESS}', '0000:7f:1f.0']\n"), "", "");
    pool.expect_shares(1);
    assert!(miner.log().contains("ERROR the device 0000:7f:1f.0 was not found"));
    let missing = &miner.status()["devices"][1];
    assert_eq!([&missing["id"], &missing["state"]], ["0000:7f:1f.0", "missing"]);
}

#[test]
fn without_opencl_it_explains_itself_and_the_cpu_mines() {
    let (home, pool) = (tempfile::tempdir().unwrap(), StratumPool::start(Sha256d));
    fs::write(home.path().join("libOpenCL.so.1"), "").unwrap();
    let listing = reaperd(home.path()).arg("devices").env("LD_LIBRARY_PATH", home.path()).output().unwrap();
    assert!(listing.status.success() && text_of(&listing).contains("libOpenCL.so.1 could not be loaded"));

    let config = format!("{ON_CPU}{}", pool.section());
    let _miner = Miner::start_with(&config, |command| _ = command.env("LD_LIBRARY_PATH", home.path()));
    pool.expect_shares(1);
}

#[test]
fn selftest_names_the_wrong_stage_and_the_driver() {
    let (home, driver) = (tempfile::tempdir().unwrap(), FaultyDriver::new("miscompile\nx % 200\nx % 201"));
    let mut command = reaperd(home.path());
    driver.install(command.args(["selftest", "--algorithm", "rshash", "--device", "opencl:0:0"]));
    let output = command.output().unwrap();
    assert_eq!(output.status.code(), Some(1));
    assert!(text_of(&output).contains("differs from the CPU is: walk") && text_of(&output).contains(", driver "));
}

#[test]
fn a_damaged_or_unwritable_cache_costs_only_a_rebuild() {
    let (pool, driver, folder) = (StratumPool::start(Sha256d), FaultyDriver::new(""), tempfile::tempdir().unwrap());
    let config = format!("{ON_OPENCL}{}[log]\nlevel = 'debug'", pool.section());
    let launch =
        |cache: &Path| Miner::start_with(&config, |command| driver.install(command.env("CACHE_DIRECTORY", cache)));
    let log_once_mining = |miner: Miner| {
        eventually("a share", || miner.count("/shares/accepted") > 0);
        miner.log()
    };
    let builds = || log_once_mining(launch(folder.path())).contains("building a kernel from source");

    for together in [launch(folder.path()), launch(folder.path())] {
        log_once_mining(together);
    }
    assert!(!builds());
    let file = fs::read_dir(folder.path().join("kernels")).unwrap().next().unwrap().unwrap().path();
    let mut flipped = fs::read(&file).unwrap();
    flipped[99] ^= 1;
    for damaged in [&[][..], &flipped[..90], &flipped] {
        fs::write(&file, damaged).unwrap();
        assert!(builds());
    }
    driver.set("picky");
    let log = log_once_mining(launch(folder.path()));
    assert!(log.contains("the driver refused a cached kernel") && log.contains("building a kernel from source"));
    driver.set("updated");
    assert!(builds());
    // Not even root can make a folder inside a file.
    assert!(log_once_mining(launch(&file)).contains("check CacheDirectory="));
}

#[test]
fn a_backups_broken_kernel_costs_only_that_backup() {
    for (when, cause) in [("true", "the self-test failed"), ("scan.count > 8192", "it has failed 3 checks in a row")] {
        let [mut primary, broken, last] = [Scrypt, Sha256d, Scrypt].map(StratumPool::start);
        let config =
            [ON_OPENCL, &primary.section(), &broken.section(), &last.section(), "[gpu]\n", LONG_LAUNCHES].concat();
        let driver = FaultyDriver::new(&losing_finds(when));
        let mut miner = Miner::start_with(&config, |command| driver.install(command));
        primary.expect_shares(3);
        primary.go_down();
        last.expect_shares(3);
        miner.expect_log(&format!("cannot mine sha256d: {cause}"));
        miner.expect_log("no device can mine sha256d for now");
        miner.stop();
        assert!(!miner.log().contains("quarantined"));
    }
}

#[test]
fn a_device_that_is_wrong_at_everything_is_quarantined_whatever_the_backups() {
    let [primary, backup] = [Sha256d, Scrypt].map(StratumPool::start);
    let (config, driver) = ([ON_OPENCL, &primary.section(), &backup.section()].concat(), FaultyDriver::new(""));
    let mut miner = Miner::start_with(&config, |command| driver.install(command));
    miner.expect_log("passed the scrypt self-test");
    driver.set("wrong");
    assert_eq!(miner.exit_code(), 1);
    expect_quarantine(&miner, "scrypt: the self-test failed");
}

#[test]
fn a_device_that_cannot_do_what_the_others_mine_says_so() {
    let [primary, backup] = [Sha256d, Scrypt].map(StratumPool::start);
    let (config, driver) =
        ([ON_BOTH, &primary.section(), &backup.section()].concat(), FaultyDriver::new(&losing_finds("true")));
    let miner = Miner::start_with(&config, |command| driver.install(command));
    eventually("the state", || miner.status()["devices"][1]["state"] == "unsuited");
    primary.expect_shares(10);
    assert_eq!(backup.state().connections_made, 0);
}

#[test]
fn a_lone_device_that_cannot_mine_the_only_live_pool_says_so() {
    let [primary, mut backup] = [Sha256d, Scrypt].map(StratumPool::start);
    backup.go_down();
    let (config, driver) =
        ([ON_OPENCL, &primary.section(), &backup.section()].concat(), FaultyDriver::new(&losing_finds("true")));
    let miner = Miner::start_with(&config, |command| driver.install(command));
    miner.expect_log("no device can mine sha256d for now");
    miner.expect_log("passed the scrypt self-test");
    pause(1.0);
    assert_eq!(miner.status()["devices"][0]["state"], "unsuited");
}

#[test]
fn the_active_pools_kernel_never_waits_for_anothers() {
    for has_dead_primary in [false, true] {
        let [active, mut other] = [Scrypt, Sha256d].map(StratumPool::start);
        other.go_down();
        let mut sections = [active.section(), other.section()];
        sections.rotate_left(has_dead_primary.into());
        let driver = FaultyDriver::new("slow\nsha256d_search");
        let miner = Miner::start_with(&(ON_OPENCL.to_owned() + &sections.concat()), |command| driver.install(command));
        miner.expect_log("is building and testing its sha256d kernel");
        active.expect_shares(3);
        assert!(!miner.log().contains("passed the sha256d self-test"));
        driver.set("");
        miner.expect_log("passed the sha256d self-test");
    }
}

#[test]
fn a_reload_makes_ready_what_is_new_and_keeps_the_rest() {
    let (mut primary, backup) = (StratumPool::start(Sha256d), StratumPool::start(Scrypt));
    let on_opencl = format!("{ON_OPENCL}{}", primary.section());
    let mut miner = Miner::start(&on_opencl);
    primary.expect_shares(1);
    let builds = |algorithm| miner.log().matches(&format!("passed the {algorithm} self-test")).count();
    for (keys, expected) in [
        ("", (1, 1)),
        ("[gpu.scrypt]\nwork_group_size = 32", (1, 2)),
        ("[gpu]\nlaunch_ms = 10\n[gpu.scrypt]\nwork_group_size = 32", (1, 2)),
        ("[gpu]\nwork_group_size = 8", (2, 3)),
    ] {
        miner.reload_with(&[&on_opencl, &backup.section(), keys].concat());
        eventually("the backup's kernel", || builds("scrypt") == expected.1);
        primary.expect_shares(3);
        assert_eq!((builds("sha256d"), builds("scrypt")), expected, "{keys}");
    }

    primary.go_down();
    backup.expect_shares(3);
    miner.stop();
    assert!(miner.log().lines().any(|line| line.contains("summary:") && line.contains("| scrypt at ")));
}

#[test]
fn no_driver_takes_the_signals_away() {
    let (pool, driver) = (StratumPool::start(Sha256d), FaultyDriver::new("meddling"));
    let config = format!("{ON_OPENCL}{}", pool.section());
    for signal in [libc::SIGTERM, libc::SIGINT] {
        let mut miner = Miner::start_with(&config, |command| driver.install(command));
        pool.expect_shares(1);
        miner.signal(libc::SIGHUP);
        miner.expect_log("reloaded");
        miner.signal(signal);
        assert_eq!(miner.exit_code(), 0);
        miner.expect_log("summary:");
    }

    driver.set("stuck");
    for arguments in ["demo", "run --config reaperd.toml"] {
        let mut miner = Miner::spawn(arguments, &config, |command| driver.install(command));
        miner.expect_log("the driver is stuck");
        miner.stop();
    }
}
