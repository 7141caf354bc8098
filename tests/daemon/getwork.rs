//! Long polling, time rolling and bad replies over getwork.

use crate::support::{
    eventually,
    getwork_pool::GetworkPool,
    hashing::Algorithm::{Rshash, Sha256d},
    miner::{Miner, ON_CPU},
    pause,
};
use std::{
    collections::HashSet,
    net::TcpListener,
    time::{Duration, Instant},
};

fn mine(pool: &GetworkPool) -> Miner {
    Miner::start(&format!("{ON_CPU}{}", pool.section()))
}

#[test]
fn a_long_poll_announced_late_brings_the_new_block() {
    for (algorithm, is_full_url) in [(Rshash, false), (Sha256d, true)] {
        let pool = GetworkPool::with(algorithm, |_| {});
        let origin = if is_full_url { format!("http://{}", pool.address) } else { String::new() };
        pool.state().headers = vec![("x-long-POLLING", format!("{origin}/poll/here?key=1"))];
        let miner = mine(&pool);
        eventually("a long poll", || pool.state().polls == ["/poll/here?key=1"]);
        pool.state().block = 2;
        eventually("the next poll", || pool.state().polls.len() == 2);
        eventually("the new block", || pool.state().ledger.valid.last().is_some_and(|share| share.job == "2"));

        pool.state().polls_fail = true;
        miner.expect_log("long polling failed");
        pause(3.0);
        assert!((4..12).contains(&pool.state().polls.len()), "it backs off, and keeps polling");
        pool.expect_shares(3);
    }
}

#[test]
fn the_login_never_follows_a_long_poll_to_another_host() {
    let elsewhere = TcpListener::bind("127.0.0.2:0").unwrap();
    let address = format!("http://{}/LP", elsewhere.local_addr().unwrap());
    let pool = GetworkPool::with(Rshash, |pool| pool.headers = vec![("X-Long-Polling", address)]);
    let miner = mine(&pool);
    miner.expect_log("on another host");
    pool.expect_shares(10);
    elsewhere.set_nonblocking(true).unwrap();
    assert!(elsewhere.accept().is_err());
}

#[test]
fn solidcoin_time_follows_the_clock() {
    let pool = GetworkPool::with(Rshash, |_| {});
    let _miner = mine(&pool);
    let times = || HashSet::<u8>::from_iter(pool.state().ledger.valid.iter().map(|share| share.header[76]));
    eventually("three different times", || times().len() >= 3);
    assert!(!times().contains(&0));
}

#[test]
fn work_is_fetched_again_when_it_expires() {
    let pool = GetworkPool::with(Sha256d, |pool| pool.headers.push(("x-roll-ntime", "Expire=1".into())));
    let _miner = mine(&pool);
    eventually("a long poll", || !pool.state().polls.is_empty());
    let (before, began) = (pool.state().fetches, Instant::now());
    eventually("two more fetches", || pool.state().fetches >= before + 2);
    assert!(began.elapsed() < Duration::from_secs(10), "beside a long poll, work would otherwise last 20 s");
}

#[test]
fn bad_replies_are_named_and_survived() {
    let pool = GetworkPool::with(Rshash, |pool| pool.headers.clear());
    let miner = Miner::start(&format!("{ON_CPU}{}[failover]\ncool_down_seconds = 1", pool.section()));
    for (status, body, named) in [
        (502, "<html>".into(), "its reply (HTTP 502 Bad Gateway) is malformed"),
        (200, r#"{"result":{"data":"00"}}"#.into(), "its work is malformed"),
        (200, " ".repeat(2 << 20), "its reply is over 1048576 bytes long"),
        (404, r#"{"error":{"code":-32601,"message":"no such method"}}"#.into(), "it answered: no such method"),
        (401, String::new(), "it refused the login"),
    ] {
        pool.expect_shares(3);
        pool.state().broken_reply = Some((status, body));
        miner.expect_log(named);
        pool.state().broken_reply = None;
    }
    pool.state().reject_reason = Some("a reason in a header".into());
    miner.expect_log("a reason in a header");
    assert!(miner.count("/shares/rejected") > 0);
}

#[test]
fn a_server_that_is_busy_has_not_rejected_the_share() {
    let pool = GetworkPool::with(Sha256d, |_| {});
    let miner = mine(&pool);
    pool.expect_shares(3);
    eventually("a lost share", || {
        pool.state().broken_reply = Some((503, r#"{"error":{"code":-1,"message":"later"}}"#.into()));
        pause(0.3);
        pool.state().broken_reply = None;
        pool.expect_shares(1);
        miner.log().contains("share lost") || miner.count("/shares/rejected") > 0
    });
    assert_eq!(miner.count("/shares/rejected"), 0);
}
