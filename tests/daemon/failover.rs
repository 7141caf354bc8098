//! Leaving pools, and returning to them.

use crate::support::{
    eventually,
    getwork_pool::GetworkPool,
    hashing::Algorithm::{Rshash, Scrypt, Sha256d},
    miner::{Miner, ON_CPU},
    pause,
    stratum_pool::{FirstJob, StratumPool, Verdicts},
};
use serde_json::json;
use std::time::{Duration, Instant};

fn mine(sections: [String; 2]) -> Miner {
    Miner::start(&format!("{ON_CPU}{}[failover]\nreturn_after_seconds = 4\ncool_down_seconds = 2", sections.concat()))
}

/// The limit is a promise to users and not a speed: the switch takes a small part of it.
#[test]
fn a_backup_of_another_kind_earns_within_five_seconds() {
    let (mut primary, backup) = (StratumPool::start(Sha256d), GetworkPool::with(Rshash, |pool| pool.difficulty /= 2.0));
    let miner = mine([primary.section(), backup.section()]);
    primary.expect_shares(3);
    miner.expect_log("passed the rshash self-test");
    assert_eq!(backup.state().connections_made, 0);

    let died = Instant::now();
    primary.go_down();
    backup.expect_shares(1);
    println!("the first share took {:?}", died.elapsed());
    assert!(died.elapsed() < Duration::from_secs(5));
    miner.expect_log(&format!("{} is down", primary.address));

    let restored = Instant::now();
    primary.come_up();
    primary.expect_shares(3);
    assert!(restored.elapsed() >= Duration::from_secs(4));
    eventually("the backup to be let go", || miner.status()["pools"][1]["state"] == "standby");
    assert_eq!(miner.settle()["pools"][1]["shares"]["accepted"], backup.valid());
}

#[test]
fn a_primary_without_jobs_or_that_flaps_is_not_returned_to() {
    let mut primary = StratumPool::with(Scrypt, |rules| rules.first_job = FirstJob::Never);
    let backup = StratumPool::start(Scrypt);
    let miner = mine([primary.section(), backup.section()]);
    backup.expect_shares(3);
    primary.go_down();
    miner.expect_log("is down");

    primary.state().rules.first_job = FirstJob::AfterLogin;
    for _ in 0..3 {
        primary.come_up();
        eventually("a login", || primary.is_mined());
        pause(2.0);
        primary.go_down();
    }
    assert_eq!((primary.valid(), backup.state().connections_made), (0, 1));
    assert!(!miner.log().contains("the devices are waiting"));
}

#[test]
fn a_pool_that_rejects_everything_is_left_and_tried_again() {
    let refusals = vec![json!({"result": false, "reject-reason": "broken"}); 10_000];
    let primary = StratumPool::with(Sha256d, |rules| rules.verdicts = Verdicts::Scripted(refusals));
    let backup = StratumPool::start(Sha256d);
    let miner = mine([primary.section(), backup.section()]);
    backup.expect_shares(3);
    miner.expect_log("it rejected 20 shares in a row, the last with: broken");

    primary.state().rules.verdicts = Verdicts::Honest;
    miner.expect_more("/pools/0/shares/accepted", 3);
}

#[test]
fn a_refused_login_moves_on_to_the_backup() {
    let primary = StratumPool::with(Rshash, |rules| rules.login = json!({"result": false, "error": null}));
    let backup = StratumPool::start(Rshash);
    let miner = mine([primary.section(), backup.section()]);
    backup.expect_shares(3);
    miner.expect_log("it refused the login: check user and password");
}

#[test]
fn a_primary_that_answers_no_submits_loses_to_a_slower_backup() {
    let primary = StratumPool::with(Sha256d, |rules| rules.verdicts = Verdicts::Never);
    let backup = StratumPool::with(Sha256d, |rules| rules.first_job = FirstJob::ByteByByte);
    let miner = mine([primary.section() + "submit_timeout_seconds = 1\n", backup.section()]);
    backup.expect_shares(3);
    miner.expect_log("it does not answer submits");
}

#[test]
fn late_verdicts_on_another_algorithm_do_not_count_as_hashrate() {
    let primary = StratumPool::with(Sha256d, |rules| rules.verdicts = Verdicts::Delayed(Duration::from_secs(1)));
    let backup = StratumPool::start(Scrypt);
    let miner = mine([primary.section(), backup.section()]);
    primary.expect_shares(20);
    std::fs::write(miner.path("reaperd.toml"), format!("{ON_CPU}{}", backup.section())).unwrap();
    miner.signal(libc::SIGHUP);
    backup.expect_shares(10);
    let hashes = miner.settle()["devices"][0]["shares"]["accepted_hashes"].as_f64().unwrap();
    assert_eq!((hashes / 32.0).round() as usize, backup.valid());
}

#[test]
fn a_reload_shortens_a_cool_down_under_way() {
    let pool = StratumPool::with(Sha256d, |rules| rules.login = json!({"result": false}));
    let config = |seconds| format!("{ON_CPU}{}[failover]\ncool_down_seconds = {seconds}", pool.section());
    let miner = Miner::start(&config(3600));
    miner.expect_log("trying again in 3600.0 s");
    pool.state().rules.login = json!({"result": true});
    miner.reload_with(&config(1));
    pool.expect_shares(1);
}
