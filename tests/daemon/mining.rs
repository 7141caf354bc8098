//! The main job, over both protocols.

use crate::support::{
    getwork_pool::GetworkPool,
    hashing::Algorithm::{self, Rshash},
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
    for algorithm in Algorithm::ALL {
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

#[test]
fn getwork_with_two_devices_a_new_block_and_a_restart() {
    for algorithm in Algorithm::ALL {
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
fn flood(pool: Pool<impl Protocol>) {
    let miner = Miner::start(&format!("{ON_CPU_AT_FULL_LOAD}{}", pool.section()));
    pool.expect_shares(1);
    pause(30.0);
    println!("{} shares a second", pool.valid() / 30);
    pool.expect_shares(30_000usize.saturating_sub(pool.valid()));

    let status = miner.settle();
    assert_eq!([&status["found"], &status["shares"]["accepted"]], [pool.valid(); 2]);
    assert!(miner.log().lines().count() < 200 && miner.log().contains("more shares in"));
}

#[test]
fn a_flood_of_stratum_shares_loses_none() {
    flood(StratumPool::with(Rshash, |rules| rules.difficulty = Rshash.one_in(16)));
}

#[test]
fn a_flood_of_getwork_shares_loses_none() {
    flood(GetworkPool::with(Rshash, |pool| pool.difficulty = Rshash.one_in(16)));
}
