//! KawPow pools whose habits would leave a rig idle, or waste its work.

use crate::support::{
    eventually,
    hashing::Algorithm::Sha256d,
    miner::{Miner, ON_CPU_AT_FULL_LOAD},
    stratum_pool::{FirstJob, StratumPool},
};
use serde_json::json;

/// It gives an empty prefix, sends only the jobs that it is told to, and judges no share.
fn bare_pool() -> (StratumPool, String) {
    let pool = StratumPool::with(Sha256d, |rules| {
        (rules.subscription, rules.first_job) = (Some(json!({"result": [null, ""]})), FirstJob::Never);
        rules.takes_any_share = true;
    });
    let section = pool.section().replace("sha256d", "kawpow");
    (pool, section)
}

fn send_job(pool: &StratumPool, id: u32, seed: &str) {
    let target = format!("{:f<64}", "1");
    pool.notify(
        "mining.notify",
        json!([id.to_string(), "ab".repeat(32), seed.repeat(32), target, true, 1, "1b00ffff"]),
    );
}

#[test]
fn a_seed_of_no_epoch_is_mined_and_a_new_prefix_without_a_job_moves_the_rig_to_the_next_pool() {
    let ((pool, section), backup) = (bare_pool(), StratumPool::start(Sha256d));
    let miner = Miner::start(&format!("{ON_CPU_AT_FULL_LOAD}{section}{}", backup.section()));
    eventually("the login", || !pool.calls("mining.authorize").is_empty());
    (1..=3).for_each(|id| send_job(&pool, id, "11"));
    miner.expect_more("/pools/0/shares/accepted", 1);
    assert_eq!(miner.log().matches("taking the epoch from the height").count(), 1);

    pool.notify("mining.set_extranonce", json!(["cd"]));
    miner.expect_log("not mining here for now: it has sent no usable job");
    miner.expect_state("/pools/1/state", "active");
    backup.expect_shares(1);
}

#[test]
fn two_rigs_with_one_job_and_no_prefix_start_at_different_nonces() {
    let (pool, section) = bare_pool();
    let miners = [(); 2].map(|()| Miner::start(&format!("{ON_CPU_AT_FULL_LOAD}{section}")));
    eventually("both logins", || pool.calls("mining.authorize").len() == 2);
    send_job(&pool, 1, "00");
    miners.iter().for_each(|miner| miner.expect_more("/shares/accepted", 1));
    let mut starts =
        Vec::from_iter(pool.calls("mining.submit").iter().map(|share| share[2].as_str().unwrap()[..10].to_owned()));
    starts.sort();
    starts.dedup();
    assert_eq!(starts.len(), 2, "{starts:?}");
}
