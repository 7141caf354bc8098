//! Runs that end by themselves, and runs that leave room for other programs.

use crate::support::{
    eventually,
    hashing::Algorithm::{Scrypt, Sha256d},
    miner::{Miner, ON_CPU, ON_CPU_AT_FULL_LOAD},
    mock_node::{Fault, MockNode},
    node::Node,
    pause,
    stratum_pool::{StratumPool, Verdicts},
};
use serde_json::json;
use std::{
    fs,
    time::{Duration, Instant},
};

#[test]
fn shares_ends_a_run_at_the_exact_count_however_fast_they_come() {
    let pool = StratumPool::with(Sha256d, |rules| {
        rules.difficulty = Sha256d.one_in(16);
        rules.verdicts = Verdicts::Delayed(Duration::from_millis(200));
    });
    let mut miner = Miner::spawn("run reaperd.toml --shares 7", &format!("{ON_CPU}{}", pool.section()), |_| {});
    assert_eq!((miner.exit_code(), pool.valid()), (0, 7));
    assert!(miner.log().contains("accepted 7, rejected 0, stale 0, lost 0"));
}

#[test]
fn blocks_ends_a_run_at_the_exact_count() {
    let node = Node::start(Scrypt);
    let mut miner =
        Miner::spawn("-c reaperd.toml --blocks 3", &format!("{ON_CPU}{}", node.section(&node.wallet)), |_| {});
    assert_eq!((miner.exit_code(), node.call("getblockcount", json!([]))), (0, json!(106)));
}

#[test]
fn a_block_that_is_stuck_at_a_dead_node_does_not_use_up_the_limit() {
    let (dead, backup) = (MockNode::start(), MockNode::start());
    dead.fail("submitblock", Fault::HangUp);
    let mut miner =
        Miner::spawn("run reaperd.toml --blocks 1", &[ON_CPU, &dead.section(), &backup.section()].concat(), |_| {});
    assert_eq!((miner.exit_code(), backup.state().received.len()), (0, 1));
}

#[test]
fn seconds_ends_a_run_even_without_a_pool_and_shows_its_progress() {
    let mut pool = StratumPool::start(Sha256d);
    pool.go_down();
    let began = Instant::now();
    let mut miner = Miner::spawn(
        "run reaperd.toml --seconds 4",
        &format!("{ON_CPU}{}[log]\nstatus_seconds = 1", pool.section()),
        |_| {},
    );
    assert_eq!(miner.exit_code(), 0);
    assert!(began.elapsed() >= Duration::from_secs(4) && miner.log().contains("% done, "));
}

/// The niceness and the ticks of CPU time of the first hashing thread.
fn hashing_thread(miner: &Miner) -> Option<(i64, i64)> {
    let threads = fs::read_dir(format!("/proc/{}/task", miner.process.0.id())).unwrap().flatten();
    let stat = threads
        .filter_map(|thread| fs::read_to_string(thread.path().join("stat")).ok())
        .find(|stat| stat.contains("(hash-0)"))?;
    let field = |number: usize| stat.split(' ').nth(number - 1).unwrap().parse::<i64>().unwrap();
    Some((field(19), field(14) + field(15)))
}

/// A busy machine can only lower the share of time, so this is no test of speed.
#[test]
fn max_load_percent_leaves_the_device_idle_between_launches() {
    let pool = StratumPool::low_difficulty(Sha256d);
    let miner = Miner::start(&format!("{ON_CPU_AT_FULL_LOAD}{}[gpu]\nmax_load_percent = 10", pool.section()));
    pool.expect_shares(1);
    let (began, (_, ticks_before)) = (Instant::now(), hashing_thread(&miner).unwrap());
    pause(5.0);
    pool.expect_shares(1);
    let percent = (hashing_thread(&miner).unwrap().1 - ticks_before) as f64 / began.elapsed().as_secs_f64();
    assert!(percent < 15.0, "{percent}");
}

#[test]
fn the_cpu_device_gives_way_as_its_priority_says() {
    let pool = StratumPool::start(Sha256d);
    let miner = Miner::start(&format!("{ON_CPU}{}", pool.section()));
    pool.expect_shares(1);
    assert!(hashing_thread(&miner).unwrap().0 < 19);
    assert!(
        miner
            .reload_with(&format!("{ON_CPU}priority = 'idle'\n{}", pool.section()))
            .contains("[cpu]: priority changed")
    );
    eventually("a thread that gives way", || hashing_thread(&miner).is_some_and(|(niceness, _)| niceness == 19));
}
