//! The log's own file.

use crate::support::{
    eventually,
    hashing::Algorithm::Sha256d,
    miner::{Miner, ON_CPU},
    stratum_pool::StratumPool,
};
use std::fs;

fn expect_in(miner: &Miner, file: &str, words: &str) {
    eventually(words, || fs::read_to_string(miner.path(file)).is_ok_and(|text| text.contains(words)));
}

#[test]
fn the_log_file_survives_both_kinds_of_rotation_and_follows_a_reload() {
    let pool = StratumPool::start(Sha256d);
    let config = |file: &str| format!("{ON_CPU}{}[log]\nstatus_seconds = 1\nfile = '{file}'", pool.section());
    let mut miner = Miner::start(&config("own.log"));
    expect_in(&miner, "own.log", "cpu mining");
    fs::rename(miner.path("own.log"), miner.path("own.log.1")).unwrap();
    expect_in(&miner, "own.log", "cpu mining");
    let both = ["own.log.1", "own.log"].map(|name| fs::read_to_string(miner.path(name)).unwrap()).concat();
    eventually("the same lines on standard output", || miner.log().starts_with(&both));

    fs::write(miner.path("own.log"), "").unwrap();
    expect_in(&miner, "own.log", "cpu mining");
    assert!(!fs::read(miner.path("own.log")).unwrap().contains(&0));

    assert!(miner.reload_with(&config("later/own.log")).contains("[log]: file changed"));
    miner.expect_log("cannot write the log file later/own.log");
    assert!(miner.command().args(["check", "reaperd.toml"]).output().unwrap().status.code() == Some(78));
    pool.expect_shares(3);
    fs::create_dir(miner.path("later")).unwrap();
    miner.stop();
    expect_in(&miner, "later/own.log", "summary:");
    assert_eq!(miner.log().matches("cannot write the log file").count(), 1);
}

#[test]
fn the_error_that_ends_a_run_is_in_the_file() {
    let pool = StratumPool::start(Sha256d);
    let mut miner = Miner::start(&format!("devices = ['opencl:9:9']\n{}[log]\nfile = 'own.log'", pool.section()));
    assert_eq!(miner.exit_code(), 1);
    expect_in(&miner, "own.log", "ERROR the device opencl:9:9 was not found");
}
