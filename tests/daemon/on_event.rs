//! The owner's program for events.

use crate::support::{
    driver::{FaultyDriver, PCI_ADDRESS},
    eventually,
    factoring::{SHORT, SHORT_FACTOR, WorkFolder},
    hashing::Algorithm::Sha256d,
    miner::{Miner, ON_BOTH, ON_CPU, ON_OPENCL},
    mock_node::MockNode,
    stratum_pool::StratumPool,
};
use serde_json::{Value, json};
use std::fs;

/// Even a log that shows only errors must keep no event from the program.
const RECORDER: &str = "[log]\nlevel = 'error'\n[monitor]\non_event = ['sh', '-c', 'sleep 1; cat >> events']\n";

fn events(miner: &Miner, name: &str) -> Vec<Value> {
    let lines = fs::read_to_string(miner.path("events")).unwrap_or_default();
    lines
        .lines()
        .map(|line| serde_json::from_str::<Value>(line).unwrap())
        .filter(|event| event["event"] == name)
        .collect()
}

fn expect_event(miner: &Miner, name: &str) -> Value {
    eventually(name, || !events(miner, name).is_empty());
    events(miner, name).remove(0)
}

#[test]
fn a_block_is_reported_even_if_it_ends_the_run() {
    let node = MockNode::start();
    let mut miner = Miner::spawn("run reaperd.toml --blocks 1", &[ON_CPU, &node.section(), RECORDER].concat(), |_| {});
    assert_eq!(miner.exit_code(), 0);
    let block = &events(&miner, "block")[0];
    assert!(node.has_received(block["block_id"].as_str().unwrap()) && block["outcome"] == "accepted");
    assert_eq!(block["host"], fs::read_to_string("/proc/sys/kernel/hostname").unwrap().trim());
    assert_eq!(fs::read_to_string(miner.path("events")).unwrap().lines().count(), 1);
    assert_eq!(miner.log(), "");
}

#[test]
fn a_factor_and_a_prime_are_reported() {
    let folder = WorkFolder::with(&format!("Factor={SHORT}\nPRP=1,2,11213,-1\n"));
    let miner = Miner::start(&[ON_OPENCL, &folder.both_tasks(""), RECORDER].concat());
    assert_eq!(expect_event(&miner, "factor")["factor"], SHORT_FACTOR);
    assert_eq!(expect_event(&miner, "probable_prime")["exponent"], 11_213);
}

#[test]
fn a_hung_card_is_reported_before_the_restart_and_a_quarantined_one_after_it() {
    let (pool, driver) = (StratumPool::start(Sha256d), FaultyDriver::new(""));
    let config =
        [ON_BOTH, &pool.section(), &RECORDER.replace("sleep 1", "sleep 4"), "[gpu]\nhang_seconds = 10"].concat();
    let miner = Miner::start_with(&config, |command| driver.install(command));
    miner.expect_more("/devices/1/shares/accepted", 1);
    driver.set("hang");
    eventually("the hang", || driver.has_hung());
    driver.set("wrong");
    assert_eq!(expect_event(&miner, "device_hung")["pci"], PCI_ADDRESS);
    assert!(expect_event(&miner, "device_quarantined")["reason"].as_str().unwrap().contains("the self-test failed"));
}

#[test]
fn an_outage_of_all_pools_is_reported_once_and_with_no_secret() {
    let refusing = StratumPool::with(Sha256d, |rules| rules.login = json!({"error": [24, "bad: MARKER", null]}));
    let mut backup = StratumPool::start(Sha256d);
    let program = "[monitor]\non_event = ['sh', '-c', 'env > seen; grep SigBlk /proc/self/status >> seen; echo \"$0\" >> seen; \
                   echo MARKER; echo MARKER >&2; cat >> events; exit 3', '$HOME; *']";
    let config = [ON_CPU, &refusing.section(), "password = 'MARKER'\n", &backup.section(), program].concat();
    let miner = Miner::start_with(&config, |command| _ = command.env("TOKEN", "MARKER"));
    backup.expect_shares(3);
    backup.go_down();
    let reason = expect_event(&miner, "pools_down")["reason"].take().to_string();
    assert!(reason.contains("bad: (hidden)") && reason.contains(&backup.address.to_string()), "{reason}");
    miner.expect_log("on_event: sh has failed for the event pools_down: it ended with exit status: 3");
    backup.come_up();
    backup.expect_shares(1);

    let seen = fs::read_to_string(miner.path("seen")).unwrap();
    assert!(seen.ends_with("SigBlk:\t0000000000000000\n$HOME; *\n") && !seen.contains("_DIRECTORY"), "{seen}");
    assert!(!(seen + &miner.log()).contains("MARKER") && events(&miner, "pools_down").len() == 1);
}

#[test]
fn a_program_that_never_ends_delays_no_block_and_no_stop() {
    let node = MockNode::start();
    let program = "[monitor]\non_event = ['sh', '-c', 'echo $$ >> started; exec sleep 1000']";
    let mut miner = Miner::start(&[ON_CPU, &node.section(), program].concat());
    node.expect_submits(5);
    assert!(!miner.log().contains("on_event: sh"));
    miner.expect_log("on_event: sh has failed for the event block: it was killed after 30 s");
    let started = || fs::read_to_string(miner.path("started")).unwrap();
    eventually("the next event", || started().lines().count() == 2);
    let ids = started();
    miner.stop();
    assert!(ids.lines().all(|id| !fs::exists(format!("/proc/{id}")).unwrap()));
}

#[test]
fn a_program_that_cannot_run_is_named_before_any_event() {
    let pool = StratumPool::start(Sha256d);
    let config = |program: &str| format!("{ON_CPU}{}[monitor]\non_event = {program}", pool.section());
    for (program, named) in [
        ("'./absent'", "there is no file"),
        ("'./reaperd.toml'", "is not executable"),
        ("'./notepad.sh'", "./notepad.sh has Windows line ends"),
        ("'no-such-program'", "is in no folder of PATH"),
        ("'curl -H MARKER'", "no shell reads it"),
        ("[]", "the path is empty"),
    ] {
        let mut check = Miner::spawn("check reaperd.toml", &config(program), |command| {
            fs::write(command.get_current_dir().unwrap().join("notepad.sh"), "#!/bin/sh\r\ncat\r\n").unwrap();
        });
        assert!(check.exit_code() == 78 && check.log().contains(named) && !check.log().contains("MARKER"), "{program}");
    }
    Miner::start(&config("'./absent'")).expect_log("on_event: there is no file");
}
