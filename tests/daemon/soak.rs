//! A thousand random faults at two pools.

use crate::support::{
    eventually,
    hashing::Algorithm::{Rshash, Sha256d},
    miner::{Miner, ON_CPU},
    pause,
    stratum_pool::{Action, StratumPool},
};
use std::time::Duration;

fn strike(pool: &StratumPool, random: &mut fastrand::Rng) {
    let stall = |ms| Action::Stall(Duration::from_millis(ms));
    match random.u8(..6) {
        0 => pool.act(Action::Close),
        1 => pool.act(stall(random.u64(..100))),
        2 => pool.send_job_as(random.bool(), |line| {
            let (start, end) = line.split_at(random.usize(..line.len()));
            vec![Action::Write(start.into()), stall(5), Action::Write(end.into())]
        }),
        3 => pool.send_job_as(random.bool(), |line| {
            vec![Action::Write([&line[..random.usize(..line.len() - 2)], b"\n"].concat())]
        }),
        4 => pool.act(Action::Write(Vec::from_iter((0..random.usize(..3000)).map(|_| random.u8(..)).chain(*b"\n")))),
        _ => (0..random.u8(..200)).for_each(|_| pool.send_job(random.bool())),
    }
}

#[test]
fn a_thousand_faults_spoil_no_share_and_leak_nothing() {
    let pools = [Sha256d, Rshash].map(|algorithm| StratumPool::with(algorithm, |rules| rules.difficulty /= 8.0));
    let sections = pools.each_ref().map(StratumPool::section).concat();
    let mut miner =
        Miner::start(&format!("{ON_CPU}{sections}[failover]\nreturn_after_seconds = 1\ncool_down_seconds = 1"));
    pools[0].expect_shares(1);

    let (mut random, mut warm_kilobytes) = (fastrand::Rng::with_seed(2011), 0);
    for fault in 0..1000 {
        eventually("a connection", || pools.iter().any(StratumPool::is_mined));
        let connected = Vec::from_iter(pools.iter().filter(|pool| pool.is_mined()));
        strike(random.choice(connected).unwrap_or(&pools[0]), &mut random);
        pause(0.04);
        if fault == 250 {
            warm_kilobytes = miner.resident_kilobytes();
        }
    }
    pools.iter().for_each(|pool| pool.send_job(true));
    miner.expect_more("/shares/accepted", 20);

    let (status, kilobytes) = (miner.settle(), miner.resident_kilobytes());
    println!("{warm_kilobytes} kB after 250 faults and {kilobytes} kB after 1000; {}", status["shares"]);
    let count = |name: &str| status["shares"][name].as_u64().unwrap() as usize;
    let valid = pools[0].valid() + pools[1].valid();
    assert!((count("accepted")..=count("accepted") + count("lost")).contains(&valid));
    assert!(pools.iter().all(|pool| pool.valid() > 0) && count("rejected") + count("hardware_errors") == 0);
    assert!(kilobytes < warm_kilobytes + 3072);
    miner.stop();
}
