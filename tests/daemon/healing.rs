//! Restarts for a hung card.

use crate::support::{
    driver::{FaultyDriver, on_cards},
    eventually,
    factoring::{ENDLESS, PASSED, WorkFolder},
    hashing::Algorithm::Sha256d,
    miner::{Miner, ON_BOTH, ON_OPENCL, task},
    mock_node::{Fault, MockNode},
    stratum_pool::{StratumPool, Verdicts},
};
use serde_json::Value;
use std::{fs, os::unix::net::UnixDatagram, time::Duration};

const RESTART: &str = "saves its work and restarts itself";
const GPU: &str = "[gpu]\nhang_seconds = 10\nmax_load_percent = 10\nautotune = false\nkernel = 'plain'\n";

/// Returns once the new run answers.
fn hang_once(miner: &Miner, driver: &FaultyDriver, fault: &str) {
    let starts = || miner.log().matches(concat!("reaperd ", env!("CARGO_PKG_VERSION"))).count();
    let before = starts();
    driver.set(fault);
    eventually("the hang", || driver.has_hung());
    driver.set("");
    eventually("the new run", || starts() > before);
}

fn start(devices: &str, arguments: &str) -> (Miner, StratumPool, FaultyDriver) {
    let (pool, driver) = (StratumPool::low_difficulty(Sha256d), FaultyDriver::new(""));
    let config = format!("{devices}{}{GPU}", pool.section());
    let miner = Miner::spawn(&format!("run reaperd.toml{arguments}"), &config, |command| driver.install(command));
    miner.expect_log("opencl:0:0 passed the sha256d self-test");
    pool.expect_shares(1);
    (miner, pool, driver)
}

#[test]
fn one_of_three_cards_hangs_and_mines_again_with_no_share_block_or_checkpoint_lost() {
    // These verdicts come too late for an ordinary stop.
    let pool = StratumPool::with(Sha256d, |rules| rules.verdicts = Verdicts::Delayed(Duration::from_millis(2500)));
    let (node, folder) = (MockNode::start(), WorkFolder::with(&format!("Factor={ENDLESS}\n")));
    node.fail("submitblock", Fault::HangUp);
    let tasks = [
        task("pool", "'gpu:0', 'gpu:1'", &pool.section()),
        folder.task() + "devices = ['gpu:2']\n",
        task("solo", "'cpu'", &node.section()),
    ];
    let config = format!("{}{GPU}[cpu]\nthreads = 1\n[log]\nformat = 'json'", tasks.concat());
    let driver = FaultyDriver::new("");
    let mut miner = on_cards(&driver, "rtx3060,rtx3060,rtx3060", "run reaperd.toml", &config);
    let block = node.expect_submits(1).block_hash().to_string();
    miner.run("pause solo");
    miner.expect_log(PASSED);
    miner.expect_more("/devices/1/shares/accepted", 1);
    eventually("some factoring", || miner.status()["tasks"][1]["progress"]["done"].as_f64() > Some(0.0));

    hang_once(&miner, &driver, "hang\n1");
    node.clear_faults();
    (0..2).for_each(|card| miner.expect_more(&format!("/devices/{card}/shares/accepted"), 1));
    eventually("the block", || node.has_received(&block));
    miner.expect_log("resuming M136279841");
    miner.expect_state("/tasks/2/state", "paused");
    assert_eq!(miner.count("/restarts"), 1);

    let status = miner.settle();
    miner.stop();
    let events = Vec::from_iter(miner.log().lines().map(|line| serde_json::from_str::<Value>(line).unwrap()));
    let before = events.iter().find(|event| event["event"] == "task_summary" && event["task"] == "pool").unwrap();
    let accepted = before["accepted"].as_u64().unwrap() + status["tasks"][0]["shares"]["accepted"].as_u64().unwrap();
    assert_eq!((before["lost"].as_u64(), accepted), (Some(0), pool.valid() as u64));
}

#[test]
fn a_card_that_hangs_again_waits_for_its_restart_while_the_others_mine() {
    let (miner, pool, driver) = start(ON_BOTH, "");
    hang_once(&miner, &driver, "hang");
    miner.expect_more("/devices/1/shares/accepted", 1);
    driver.set("hang");
    miner.expect_log("opencl:0:0 has hung again, so the next restart for it must wait for 1");
    pool.expect_shares(20);
    assert!(miner.run("status").contains("must wait for 1"));
    assert_eq!((miner.log().matches(RESTART).count(), pool.state().connections_made), (1, 2));
}

#[test]
fn a_lone_card_gets_one_restart_and_then_the_run_fails() {
    let (mut miner, pool, driver) = start(ON_OPENCL, "");
    hang_once(&miner, &driver, "hang");
    pool.expect_shares(1);
    driver.set("hang");
    assert_eq!(miner.exit_code(), 1);
    assert!(miner.log().matches(RESTART).count() == 1 && miner.log().contains("no working device is left"));
}

#[test]
fn a_switch_and_a_limit_outlast_a_restart() {
    let ([first, second], driver) = ([Sha256d; 2].map(StratumPool::low_difficulty), FaultyDriver::new(""));
    let config = [ON_OPENCL, &first.section(), &second.section(), GPU].concat();
    let mut miner = Miner::spawn("run reaperd.toml --shares 60", &config, |command| driver.install(command));
    miner.expect_state("/pools/0/state", "active");
    miner.run("switch 2");
    second.expect_shares(3);
    hang_once(&miner, &driver, "hang");
    let at_first = first.valid();
    assert!(at_first + second.valid() < 60);
    assert_eq!((miner.exit_code(), first.valid(), second.valid()), (0, at_first, 60 - at_first));
}

#[test]
fn a_card_that_hangs_in_its_self_test_gets_a_restart_too() {
    let (pool, driver) = (StratumPool::start(Sha256d), FaultyDriver::new("hang"));
    let empty_folder = WorkFolder::with("");
    let miners = [String::new(), empty_folder.task()].map(|second_task| {
        let config = format!("{ON_OPENCL}{}{second_task}[gpu]\nhang_seconds = 1", pool.section());
        Miner::start_with(&config, |command| driver.install(command))
    });
    for miner in miners {
        miner.expect_log("its build is hung");
        miner.expect_log(RESTART);
    }
}

#[test]
fn systemds_watchdog_leaves_a_restart_the_time_of_a_start() {
    let (pool, driver, folder) = (StratumPool::start(Sha256d), FaultyDriver::new(""), tempfile::tempdir().unwrap());
    let systemd = UnixDatagram::bind(folder.path().join("notify")).unwrap();
    systemd.set_read_timeout(Some(Duration::from_secs(240))).unwrap();
    let _miner = Miner::start_with(&[ON_OPENCL, &pool.section(), GPU].concat(), |command| {
        driver.install(command.env("NOTIFY_SOCKET", folder.path().join("notify")).env("WATCHDOG_USEC", "60000000"));
    });
    pool.expect_shares(1);
    driver.set("hang");
    let notices = std::iter::repeat_with(|| {
        let mut notice = [0; 4096];
        let length = systemd.recv(&mut notice).unwrap();
        String::from_utf8_lossy(&notice[..length]).trim().to_owned()
    });
    let notices = notices.filter(|notice| !notice.starts_with("STATUS=") && notice != "WATCHDOG=1");
    let expected = ["READY=1", "WATCHDOG_USEC=300000000", "RELOADING=1", "READY=1", "WATCHDOG_USEC=60000000"];
    assert_eq!(Vec::from_iter(notices.take(5)), expected);
}

#[test]
fn no_restart_is_made_with_an_edited_config_until_it_is_reloaded() {
    let (miner, pool, driver) = start(ON_BOTH, "");
    let config = fs::read_to_string(miner.path("reaperd.toml")).unwrap();
    fs::write(miner.path("reaperd.toml"), config.clone() + "launch_ms = 20").unwrap();
    driver.set("hang");
    miner.expect_log("cannot restart itself for opencl:0:0, because the config file is not the one in force");
    driver.set("");
    pool.expect_shares(5);
    miner.run("reload");
    miner.expect_log(RESTART);
    assert_eq!(miner.log().matches("cannot restart itself").count(), 1);
}

#[test]
fn no_restart_is_made_while_a_thread_is_stuck_in_the_kernel() {
    let (miner, pool, driver) = start(ON_BOTH, "");
    driver.set("hang in the kernel");
    miner.expect_log("because a thread is stuck inside the kernel");
    pool.expect_shares(5);
    assert!(!miner.log().contains(RESTART));
}

#[test]
fn no_restart_is_made_if_a_new_process_would_lose_a_working_card() {
    let (pool, driver) = (StratumPool::start(Sha256d), FaultyDriver::new(""));
    let miner = on_cards(&driver, "rtx3060,rtx3060", "run reaperd.toml", &(pool.section() + GPU));
    miner.expect_more("/devices/1/shares/accepted", 1);
    driver.set("hang\n1");
    eventually("the card to stop", || driver.has_hung());
    driver.set("absent");
    miner.expect_log("because a new process would not find opencl:0:0, which works now; reboot the machine");
    miner.expect_more("/devices/0/shares/accepted", 3);
}
