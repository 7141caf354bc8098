//! Stratum as pools really speak it.

use crate::support::{
    eventually,
    hashing::Algorithm::{self, Sha256d},
    miner::{Miner, ON_CPU, ON_CPU_AT_FULL_LOAD},
    pause,
    stratum_pool::{Action, FirstJob, StratumPool, Verdicts},
};
use serde_json::json;
use std::{
    net::TcpListener,
    time::{Duration, Instant},
};

fn mine(pool: &StratumPool, more_keys: &str) -> Miner {
    Miner::start(&format!("{ON_CPU}{}{more_keys}", pool.section()))
}

#[test]
fn the_first_job_is_mined_however_early_it_comes() {
    for first_job in [FirstJob::BeforeLogin, FirstJob::InTheSameWrite, FirstJob::ByteByByte] {
        let pool = StratumPool::with(Sha256d, |rules| rules.first_job = first_job);
        mine(&pool, "").expect_more("/shares/accepted", 1);
        assert_eq!(pool.state().connections_made, 1);
    }
}

#[test]
fn a_raised_difficulty_suits_strict_and_lenient_pools() {
    let first = Sha256d.one_in(1 << 18);
    for enforces_at_once in [true, false] {
        let pool =
            StratumPool::with(Sha256d, |rules| (rules.enforces_at_once, rules.difficulty) = (enforces_at_once, first));
        let miner = Miner::start(&format!("{ON_CPU_AT_FULL_LOAD}{}reject_limit = 3", pool.section()));
        pool.expect_shares(5);
        pool.set_difficulty(4.0 * first);
        let raised_at = pool.valid();
        pool.expect_shares(40);
        pool.send_job(false);
        eventually("the second job", || pool.state().ledger.valid.last().unwrap().job == "1.1");
        pool.set_difficulty(first / 4.0);
        pool.expect_shares(20);

        let harder = Sha256d.target(4.0 * first);
        let kept_its_difficulty = pool.state().ledger.valid[raised_at..].iter().any(|share| share.hash > harder);
        assert_eq!(kept_its_difficulty, !enforces_at_once);
        assert_eq!(miner.count("/pools/0/failures"), 0);
    }
}

#[test]
fn any_positive_difficulty_is_followed_and_others_are_named() {
    let pool = StratumPool::with(Algorithm::Scrypt, |rules| rules.difficulty = 0.001);
    let miner = mine(&pool, "suggest_difficulty = 0.5");
    pool.expect_shares(5);
    assert_eq!(pool.calls("mining.suggest_difficulty"), [json!([0.5])]);
    for wrong in [json!(0), json!(-1), json!(null)] {
        pool.notify("mining.set_difficulty", json!([wrong]));
        miner.expect_log(&format!("ignoring the difficulty {wrong}"));
    }
    pool.send_job(true);
    pool.expect_shares(5);

    // At this one every hash is a share.
    pool.set_difficulty(1e-30);
    pool.send_job(true);
    pool.expect_shares(3000);
    assert_eq!(miner.settle()["shares"]["lost"], 0);
}

#[test]
fn every_shape_of_rejection_is_counted_and_logged() {
    let replies = vec![
        json!({"result": false, "reject-reason": "first reason"}),
        json!({"result": null, "error": [23, "second reason", null]}),
        json!({"result": false, "error": [20, "third reason"]}),
        json!({"error": {"code": -1, "message": "fourth reason"}}),
        json!({"result": false}),
        json!({"method": "mining.submit", "error": [23, "sixth reason"]}),
    ];
    let pool = StratumPool::with(Sha256d, |rules| rules.verdicts = Verdicts::Scripted(replies));
    let miner = mine(&pool, "");
    pool.expect_shares(8);
    let shares = &miner.settle()["shares"];
    assert_eq!([&shares["rejected"], &shares["accepted"]], [6, pool.valid() - 6]);
    for reason in ["first reason", "second reason", "third reason", "fourth reason", "no reason given", "sixth reason"]
    {
        miner.expect_log(reason);
    }
}

#[test]
fn extranonces_of_any_size_work_and_may_change() {
    for sizes in [(28, 0), (0, 1), (5, 3), (4, 4), (1, 8), (8, 16)] {
        let pool = StratumPool::with(Sha256d, |rules| (rules.extranonce1_size, rules.extranonce2_size) = sizes);
        let _miner = mine(&pool, "");
        pool.expect_shares(3);
        pool.set_extranonce(b"new", 2);
        pool.send_job(false);
        eventually("the new extranonce", || pool.state().ledger.valid.last().unwrap().job == "1.1");
    }
}

#[test]
fn an_absurd_extranonce_size_moves_on_to_the_next_pool() {
    let absurd = [-1, 65_000].map(|size| StratumPool::with(Sha256d, |rules| rules.extranonce2_size = size));
    let good = StratumPool::start(Sha256d);
    let miner = mine(&absurd[0], &(absurd[1].section() + &good.section()));
    good.expect_shares(1);
    miner.expect_log("the extranonce2 size -1 is not");
    miner.expect_log("the extranonce2 size 65000 is not");
}

#[test]
fn redirects_are_followed_within_the_host_only() {
    let [first, second] = [(); 2].map(|()| StratumPool::start(Sha256d));
    let miner = mine(&first, "");
    first.expect_shares(1);
    first.notify("client.reconnect", json!(["127.0.0.1", second.address.port(), 0]));
    second.expect_shares(1);
    second.notify("client.reconnect", json!(["127.0.0.1", first.address.port().to_string()]));
    first.expect_shares(1);
    first.notify("client.reconnect", json!([]));
    eventually("a third connection", || first.state().connections_made == 3 && first.is_mined());

    let elsewhere = TcpListener::bind("127.0.0.2:0").unwrap();
    first.notify("client.reconnect", json!(["127.0.0.2", elsewhere.local_addr().unwrap().port()]));
    miner.expect_log("refusing a redirect to another host");
    first.expect_shares(3);
    elsewhere.set_nonblocking(true).unwrap();
    assert!(elsewhere.accept().is_err());
}

#[test]
fn a_redirect_loop_is_left() {
    let pool = StratumPool::with(Sha256d, |rules| rules.redirects_everyone = true);
    mine(&pool, "").expect_log("it redirected us 4 times in a row");
    assert_eq!(pool.state().connections_made, 4);
}

#[test]
fn version_rolling_is_used_only_where_granted() {
    for (configure, parameters) in [
        (Some(json!({"result": {"version-rolling": true, "version-rolling.mask": "0000e000"}})), 6),
        (Some(json!({"result": {"version-rolling": false}})), 5),
        (Some(json!({"result": null, "error": [20, "unknown method", null]})), 5),
        (None, 5),
    ] {
        let pool = StratumPool::with(Sha256d, |rules| rules.configure = configure);
        let _miner = mine(&pool, "");
        pool.expect_shares(2);
        assert_eq!(pool.calls("mining.submit")[0].as_array().unwrap().len(), parameters);
    }
}

#[test]
fn a_pool_that_hangs_up_on_extensions_is_mined_without_them() {
    let pool = StratumPool::with(Sha256d, |rules| rules.hangs_up_on_extensions = true);
    let _miner = mine(&pool, "");
    pool.expect_shares(2);
    assert_eq!(pool.state().connections_made, 2);

    pool.state().rules.hangs_up_on_extensions = false;
    pool.act(Action::Close);
    eventually("version rolling again", || pool.calls("mining.submit").last().unwrap()[5].is_string());
}

#[test]
fn a_large_job_is_mined_and_an_endless_line_is_cut_off() {
    let pool = StratumPool::with(Sha256d, |rules| rules.coinbase_size = 100_000);
    let miner = mine(&pool, "");
    pool.expect_shares(2);
    pool.send_job_as(true, |line| line.chunks(999).map(|part| Action::Write(part.into())).collect());
    pool.expect_shares(2);

    let before = miner.resident_kilobytes();
    pool.act(Action::Write(vec![b'x'; 8 << 20]));
    miner.expect_log("it sent a line of over 1048576 bytes");
    eventually("a new connection", || pool.state().connections_made == 2);
    pool.expect_shares(2);
    assert!(miner.resident_kilobytes() < before + 4096);
}

#[test]
fn a_silent_link_is_left_with_one_warning() {
    let pool = StratumPool::with(Sha256d, |rules| rules.difficulty = 1e9);
    let miner = mine(&pool, "idle_timeout_seconds = 2");
    eventually("a new connection", || pool.state().connections_made == 2);
    miner.expect_log("is down: it has been silent for 2 s");
    assert_eq!(miner.log().matches("is down").count(), 1);

    let mute = StratumPool::with(Sha256d, |rules| rules.answers_subscribe = false);
    mine(&mute, "idle_timeout_seconds = 2").expect_log("it sent no answer to mining.subscribe within 2 s");

    let deaf = StratumPool::low_difficulty(Sha256d);
    let _miner = mine(&deaf, "idle_timeout_seconds = 2");
    deaf.expect_shares(1);
    deaf.act(Action::Stall(Duration::from_secs(3600)));
    deaf.expect_shares(100);
    assert_eq!(deaf.state().connections_made, 2);
}

#[test]
fn unanswered_submits_are_lost_and_slow_ones_are_not() {
    let pool = StratumPool::with(Sha256d, |rules| rules.verdicts = Verdicts::Never);
    let miner = mine(&pool, "submit_timeout_seconds = 2");
    eventually("a new connection", || {
        pool.send_job(false);
        pool.state().connections_made == 2
    });
    miner.expect_log("it does not answer submits");
    assert!(miner.count("/shares/lost") >= 2 && miner.count("/shares/accepted") == 0);

    let slow = StratumPool::low_difficulty(Sha256d);
    slow.state().rules.verdicts = Verdicts::Delayed(Duration::from_secs(5));
    let miner = mine(&slow, "");
    slow.expect_shares(5);
    assert_eq!(miner.count("/shares/accepted"), 0, "submits are pipelined");
    assert_eq!(miner.settle()["shares"]["accepted"], slow.valid());
    assert_eq!(slow.state().connections_made, 1);
}

#[test]
fn odd_messages_are_survived_and_stay_text() {
    let pool = StratumPool::start(Sha256d);
    let miner = mine(&pool, "");
    pool.expect_shares(1);
    pool.act(Action::Write(b"\xff\0{\r\n[]\n\n{\"id\":\"v\",\"method\":\"client.get_version\"}\r\n".into()));
    pool.notify("mining.notify", json!(["j", "zz"]));
    pool.notify("client.show_message", json!(["hello\nERROR forged\r\u{1b}[2J"]));
    miner.expect_log("says: hello");
    pause(0.1);
    pool.expect_shares(3);

    let log = miner.log();
    assert!(log.contains("ignoring a malformed line") && log.contains("ignoring a malformed job"));
    assert!(!log.contains(['\r', '\x1b']) && !log.contains("\nERROR forged"));
    assert!(pool.state().received.iter().any(|reply| reply["id"] == "v" && reply["result"].is_string()));
    assert_eq!(pool.state().connections_made, 1);
}

#[test]
fn a_login_that_is_answered_with_null_is_good() {
    let pool = StratumPool::with(Sha256d, |rules| rules.login = json!({"result": null, "error": null}));
    mine(&pool, "").expect_more("/shares/accepted", 1);
}

#[test]
fn a_pool_that_is_initialising_is_tried_again_soon() {
    let pool = StratumPool::with(Sha256d, |rules| rules.subscription = Some(json!({"result": "Initialising"})));
    let miner = mine(&pool, "[failover]\ncool_down_seconds = 3600");
    miner.expect_log("it refused mining.subscribe: Initialising");
    pool.state().rules.login = json!({"result": false, "error": "Pool Initialising"});
    pool.state().rules.subscription = None;
    miner.expect_log("it is not ready for a login");
    pool.state().rules.login = json!({"result": true});
    pool.expect_shares(1);
}

#[test]
fn remarks_and_failures_stay_limited_across_connections() {
    let pool = StratumPool::start(Sha256d);
    let miner = mine(&pool, "");
    for round in 0..25 {
        miner.expect_more("/shares/accepted", 1);
        pool.notify("client.show_message", json!([format!("hello {round}")]));
        pool.act(Action::Close);
        eventually("a new connection", || pool.state().connections_made == round + 2);
    }
    let log = miner.log();
    let allowed = 10 * (1 + miner.status()["uptime_seconds"].as_f64().unwrap() as usize / 60);
    assert!(["says: hello", "is down"].iter().all(|words| (1..=allowed).contains(&log.matches(words).count())));
}

#[test]
fn a_flood_of_short_lines_after_a_long_one_holds_up_neither_status_nor_a_stop() {
    let pool = StratumPool::start(Sha256d);
    let mut miner = mine(&pool, "");
    pool.expect_shares(1);
    let before = miner.peak_kilobytes();
    pool.notify("client.show_message", json!(["x".repeat(1_000_000)]));
    pool.notify("client.show_message", json!(vec![json!({"": 0}); 140_000]));
    pool.act(Action::Write(b"{}\n".repeat(100 << 20)));
    miner.expect_log("ignoring a message");
    pause(1.0);

    let asked = Instant::now();
    miner.status();
    assert!(miner.peak_kilobytes() < before + 10 * 1024);
    miner.stop();
    assert!(asked.elapsed() < Duration::from_secs(5));
}
