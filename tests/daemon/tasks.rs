//! Several tasks on one rig. Every pool asserts at its end that it got no invalid or duplicate share.

use crate::support::{
    driver::FaultyDriver,
    eventually,
    hashing::Algorithm::{Scrypt, Sha256d},
    miner::{Miner, ON_CPU, task},
    mock_node::MockNode,
    net::{exchange, free_address},
    pause,
    stratum_pool::{StratumPool, Verdicts},
};
use serde_json::Value;

const CPU: &str = "'cpu'";
const CARD: &str = "'opencl:0:0'";
const BOTH: &str = "'cpu', 'opencl:0:0'";

#[test]
fn two_tasks_mine_on_two_devices_at_two_pools_and_their_rates_stay_apart() {
    let ([fast, slow], [metrics, cgminer]) =
        ([Sha256d, Scrypt].map(StratumPool::start), [(); 2].map(|()| free_address()));
    let tasks = [task("fast", CARD, &fast.section()), task("slow", CPU, &slow.section())].concat();
    let mut miner = Miner::start(&format!(
        "{ON_CPU}{tasks}[log]\nstatus_seconds = 1\n[monitor]\nprometheus = '{metrics}'\ncgminer = '{cgminer}'"
    ));
    fast.expect_shares(10);
    slow.expect_shares(10);
    miner.expect_log("  fast working: sha256d at ");
    miner.expect_log("  slow working: scrypt at ");
    miner.expect_log("slow: mining scrypt on ");

    let status = miner.status();
    assert_eq!([&status["tasks"][0]["devices"][0], &status["tasks"][1]["devices"][0]], ["opencl:0:0", "cpu"]);
    assert!(status["tasks"][1]["hashrate"]["average"].as_f64().unwrap() > 0.0);
    assert_eq!(status["algorithm"], "sha256d");
    let page = exchange(metrics, "GET /metrics HTTP/1.0\r\n\r\n");
    for labels in [r#"task="fast",algorithm="sha256d""#, r#"task="slow",algorithm="scrypt""#] {
        assert!(page.contains(&format!("reaperd_task_rate{{{labels},")), "{page}");
    }
    let table = miner.run("status");
    assert!(table.lines().all(|line| line.chars().count() <= 100), "{table}");
    assert!(table.lines().any(|line| line.starts_with("slow") && line.contains("working  scrypt")), "{table}");

    let status = miner.settle();
    let accepted = [0, 1].map(|task| status["tasks"][task]["shares"]["accepted"].clone());
    assert_eq!(accepted, [fast.valid(), slow.valid()]);

    let leader = status["tasks"].as_array().unwrap().iter().find(|task| task["algorithm"] == status["algorithm"]);
    assert_eq!(status["shares"]["accepted_difficulty"], leader.unwrap()["shares"]["accepted_difficulty"]);
    let summary: Value =
        serde_json::from_str(exchange(cgminer, r#"{"command":"summary"}"#).trim_end_matches('\0')).unwrap();
    assert_eq!(summary["SUMMARY"][0]["Total MH"], leader.unwrap()["hashes"].as_f64().unwrap() / 1e6);
    assert_eq!(status["shares"]["best_difficulty"], leader.unwrap()["shares"]["best_difficulty"]);
    miner.stop();
    assert!(miner.log().contains("  slow: scrypt at "));
}

#[test]
fn devices_move_to_the_next_task_and_back() {
    let [mut first, second] = [Sha256d, Scrypt].map(StratumPool::start);
    let tasks = [task("first", BOTH, &first.section()), task("second", BOTH, &second.section())].concat();
    let miner = Miner::start(&format!("{ON_CPU}{tasks}"));
    let expect_both_to_earn_for = |task: &str| {
        for device in ["/devices/0", "/devices/1"] {
            miner.expect_state(&format!("{device}/task"), task);
            miner.expect_more(&format!("{device}/shares/accepted"), 3);
        }
    };
    expect_both_to_earn_for("first");
    miner.expect_state("/tasks/1/state", "queued");
    assert_eq!(second.valid(), 0);
    for _ in 0..2 {
        first.go_down();
        expect_both_to_earn_for("second");
        second.expect_shares(3);
        first.come_up();
        expect_both_to_earn_for("first");
        first.expect_shares(3);
    }

    let status = miner.settle();
    assert_eq!([&status["shares"]["rejected"], &status["shares"]["hardware_errors"]], [0, 0]);
    assert_eq!(status["tasks"][1]["shares"]["accepted"], second.valid());
    let log = miner.log();
    assert!(log.contains("first: share accepted from "), "{log}");
    assert_eq!(log.matches("opencl:0:0 moves from the task second to first").count(), 2);
    assert_eq!(log.matches("opencl:0:0 passed the sha256d self-test").count(), 1, "coming back builds nothing");
}

#[test]
fn one_tasks_flood_of_shares_does_not_fold_anothers_lines() {
    let flooding = StratumPool::with(Sha256d, |rules| rules.difficulty = Sha256d.one_in(4096));
    let mut late = StratumPool::start(Sha256d);
    late.go_down();
    let tasks = [task("flood", CPU, &flooding.section()), task("late", CARD, &late.section())].concat();
    let miner = Miner::start(&format!("{ON_CPU}{tasks}[log]\nstatus_seconds = 1"));
    miner.expect_log(" more shares in ");
    late.come_up();
    miner.expect_more("/tasks/1/shares/accepted", 1);
    miner.expect_log("late: share accepted from opencl:0:0");
    let log = miner.log();
    assert!(log.lines().any(|line| line.contains(" flood: ") && line.contains(" more shares in ")), "{log}");
}

#[test]
fn a_pool_that_takes_no_shares_holds_up_no_other_task() {
    let stalled = StratumPool::with(Sha256d, |rules| {
        rules.difficulty = Sha256d.one_in(16);
        rules.verdicts = Verdicts::Never;
    });
    let healthy = StratumPool::start(Sha256d);
    let without_timeouts = stalled.section() + "submit_timeout_seconds = 3600\nidle_timeout_seconds = 3600\n";
    let miner = Miner::start(
        &[ON_CPU, &task("stuck", CPU, &without_timeouts), &task("fine", CARD, &healthy.section())].concat(),
    );
    eventually("every queue of the first task to be full", || {
        let hashes = miner.count("/tasks/0/hashes");
        pause(1.0);
        stalled.valid() >= 1024 && miner.count("/tasks/0/hashes") == hashes
    });
    miner.expect_more("/tasks/1/shares/accepted", 50);
    assert_eq!(miner.count("/tasks/0/shares/accepted"), 0);
}

#[test]
fn two_tasks_take_turns_with_the_memory_of_a_small_card() {
    let [mut first, second] = [Scrypt; 2].map(StratumPool::start);
    let (config, driver) = (
        [task("first", CARD, &first.section()), task("second", CARD, &second.section())].concat(),
        FaultyDriver::new("small"),
    );
    let miner = Miner::start_with(&config, |command| driver.install(command));
    first.expect_shares(3);
    first.go_down();
    second.expect_shares(3);
    first.come_up();
    first.expect_shares(3);
    let log = miner.log();
    assert!(log.matches("so they take turns").count() == 2 && !log.contains("ERROR"), "{log}");
}

#[test]
fn a_device_that_cannot_do_the_first_task_works_for_the_second() {
    let [first, mut second] = [Sha256d, Scrypt].map(StratumPool::start);
    let config = [task("first", CARD, &first.section()), task("second", CARD, &second.section())].concat();
    let driver = FaultyDriver::new("miscompile\nvoid sha256d_search\nno such thing");
    let miner = Miner::start_with(&config, |command| driver.install(command));
    second.expect_shares(3);
    miner.expect_log("cannot work for first: sha256d: the driver could not compile");
    assert!(!miner.log().contains("quarantined"));
    second.go_down();
    miner.expect_state("/devices/0/state", "unsuited");
    miner.expect_state("/tasks/0/state", "queued");
}

#[test]
fn a_pool_is_passed_over_if_the_only_free_device_cannot_mine_it() {
    let [busy, unmineable, backup] = [Sha256d, Sha256d, Scrypt].map(StratumPool::start);
    let config = [
        ON_CPU,
        &task("first", CPU, &busy.section()),
        &task("second", BOTH, &(unmineable.section() + &backup.section())),
    ]
    .concat();
    let driver = FaultyDriver::new("miscompile\nvoid sha256d_search\nno such thing");
    let _miner = Miner::start_with(&config, |command| driver.install(command));
    backup.expect_shares(3);
}

#[test]
fn a_reload_adds_and_removes_tasks_and_leaves_the_others_alone() {
    let [kept, added] = [Sha256d; 2].map(StratumPool::start);
    let alone = format!("{ON_CPU}{}", kept.section());
    let miner = Miner::start(&alone);
    kept.expect_shares(1);
    let before_it = [ON_CPU, &task("urgent", CPU, &added.section()), &kept.section()].concat();
    assert_eq!(miner.reload_with(&before_it), "reloaded\n  task urgent was added\n");
    added.expect_shares(3);
    assert_eq!(miner.reload_with(&alone), "reloaded\n  task urgent was removed\n");
    kept.expect_shares(3);
    eventually("the removed task's pool to be let go", || !added.is_mined());
    assert_eq!(miner.settle()["shares"]["lost"], 0);
    assert_eq!(kept.state().connections_made, 1);
}

#[test]
fn two_tasks_at_one_node_never_hash_the_same_header() {
    let node = MockNode::start();
    let config = [ON_CPU, &task("one", CPU, &node.section()), &task("two", CPU, &node.section())].concat();
    let miner = Miner::start(&config);
    miner.expect_more("/tasks/0/shares/accepted", 1);
    miner.run("pause one");
    miner.expect_more("/tasks/1/shares/accepted", 1);
    miner.settle();
    let blocks = node.state().received.clone();
    // The salt stands before the last push, which is the extranonce.
    let salt = |block: &bitcoin::Block| {
        block.txdata[0].input[0].script_sig.as_bytes().iter().rev().skip(9).take(8).copied().collect::<Vec<_>>()
    };
    assert_ne!(salt(&blocks[0]), salt(&blocks[blocks.len() - 1]));
}
