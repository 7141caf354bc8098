//! The main job, over both protocols.

use crate::support::{
    getwork_pool::GetworkPool,
    hashing::Algorithm::{self, Rshash, Scrypt, Sha256d},
    miner::{Miner, ON_BOTH, ON_CPU_AT_FULL_LOAD},
    pause,
    pool::{Pool, Protocol},
    stratum_pool::StratumPool,
};

fn expect_both_devices_to_earn(miner: &Miner) {
    miner.expect_more("/devices/0/shares/accepted", 3);
    miner.expect_more("/devices/1/shares/accepted", 3);
}

#[test]
fn stratum_with_two_devices_a_new_block_and_a_restart() {
    mine_over_stratum(&[Sha256d]);
}

#[test]
fn getwork_with_two_devices_a_new_block_and_a_restart() {
    mine_over_getwork(&[Scrypt]);
}

#[test]
#[ignore = "slow: tests/run --full"]
fn full_stratum_with_the_other_algorithms() {
    mine_over_stratum(&[Rshash, Scrypt]);
}

#[test]
#[ignore = "slow: tests/run --full"]
fn full_getwork_with_the_other_algorithms() {
    mine_over_getwork(&[Rshash, Sha256d]);
}

fn mine_over_stratum(algorithms: &[Algorithm]) {
    for &algorithm in algorithms {
        let mut pool = StratumPool::start(algorithm);
        let mut miner = Miner::start(&format!("{ON_BOTH}{}", pool.section()));
        expect_both_devices_to_earn(&miner);
        pool.send_job(true);
        expect_both_devices_to_earn(&miner);
        pool.go_down();
        miner.expect_log("is down");
        pool.come_up();
        expect_both_devices_to_earn(&miner);

        let shares = &miner.settle()["shares"];
        assert_eq!((&shares["rejected"], &shares["hardware_errors"]), (&0.into(), &0.into()));
        miner.stop();
    }
}

fn mine_over_getwork(algorithms: &[Algorithm]) {
    for &algorithm in algorithms {
        let mut pool = GetworkPool::with(algorithm, |_| {});
        let mut miner = Miner::start(&format!("{ON_BOTH}{}", pool.section()));
        expect_both_devices_to_earn(&miner);
        pool.state().block += 1;
        expect_both_devices_to_earn(&miner);
        pool.go_down();
        miner.expect_log("is down");
        pool.state().block += 1;
        pool.come_up();
        expect_both_devices_to_earn(&miner);

        let shares = &miner.settle()["shares"];
        assert_eq!((&shares["rejected"], &shares["hardware_errors"]), (&0.into(), &0.into()));
        miner.stop();
        assert!(pool.state().connections_made < 200, "connections are kept alive");
    }
}

/// The target is so easy that shares come as fast as they can be checked, which fills every queue.
fn flood(pool: Pool<impl Protocol>, seconds: usize) {
    let log = format!("[log]\nstatus_seconds = {}", seconds.div_ceil(3));
    let miner = Miner::start(&format!("{ON_CPU_AT_FULL_LOAD}{}{log}", pool.section()));
    pool.expect_shares(1);
    pause(seconds as f64);
    println!("{} shares a second", pool.valid() / seconds);
    pool.expect_shares((1000 * seconds).saturating_sub(pool.valid()));

    let status = miner.settle();
    assert_eq!([&status["found"], &status["shares"]["accepted"]], [pool.valid(); 2]);
    assert!(miner.log().lines().count() < 200 && miner.log().contains("more shares in"));
}

#[test]
fn a_flood_of_stratum_shares_loses_none() {
    flood(StratumPool::with(Rshash, |rules| rules.difficulty = Rshash.one_in(16)), 2);
}

#[test]
fn a_flood_of_getwork_shares_loses_none() {
    flood(GetworkPool::with(Rshash, |pool| pool.difficulty = Rshash.one_in(16)), 2);
}

#[test]
#[ignore = "slow: tests/run --full"]
fn full_a_long_flood_of_stratum_shares_loses_none() {
    flood(StratumPool::with(Rshash, |rules| rules.difficulty = Rshash.one_in(16)), 30);
}

#[test]
#[ignore = "slow: tests/run --full"]
fn full_a_long_flood_of_getwork_shares_loses_none() {
    flood(GetworkPool::with(Rshash, |pool| pool.difficulty = Rshash.one_in(16)), 30);
}
