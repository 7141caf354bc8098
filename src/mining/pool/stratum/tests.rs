//! The V1 session, under a clock that the tests control.

use super::session::Session;
use crate::{
    mining::{
        pool::{
            Failure, Link, Pool, StratumSession,
            fuzz::{account, any_share, pool},
            session_io::run,
        },
        pow::Algorithm,
        shares::Account,
    },
    testing::{SCRYPT, SHA256D},
};
use futures_util::{StreamExt, stream};
use serde_json::{Value, json};
use std::{
    sync::Arc,
    time::{Duration, Instant},
};

/// The link is leaked, so that a helper can return the session that borrows it.
pub fn connect(pool: &Arc<Pool>) -> Session<'static> {
    Session::new(Box::leak(Link::new(pool.clone()).into()), true, Instant::now())
}

pub fn receive(session: &mut Session, message: Value) -> Result<(), Failure> {
    session.receive(message.to_string().into(), Instant::now())
}

/// Takes what the session has to send.
pub fn sent(session: &mut Session) -> Vec<Value> {
    serde_json::Deserializer::from_slice(&session.take_output().0).into_iter().map(Result::unwrap).collect()
}

pub fn notification(session: &mut Session, method: &str, params: Value) {
    receive(session, json!({"id": null, "method": method, "params": params})).unwrap();
}

fn notify(session: &mut Session, id: &str, clean: bool) {
    let params = json!([id, "00".repeat(32), "01", "02", [], "20000000", "1d00ffff", "6b2ea326", clean]);
    notification(session, "mining.notify", params);
}

fn logged_in(algorithm: Algorithm, more_keys: &str) -> (Arc<Pool>, Arc<Account>, Session<'static>) {
    let pool = pool(algorithm, more_keys);
    let mut session = connect(&pool);
    receive(&mut session, json!({"id": 1, "result": [[], "44dc3361", 4]})).unwrap();
    receive(&mut session, json!({"id": "2", "result": true})).unwrap();
    notify(&mut session, "a", true);
    session.unsent.clear();
    (pool, account(), session)
}

fn difficulty(pool: &Pool) -> f64 {
    (pool.work.lock().job.as_ref().unwrap().target.difficulty(pool.config.algorithm).0 * 1e6).round() / 1e6
}

#[test]
fn a_job_keeps_its_difficulty_and_bad_values_change_nothing() {
    let (pool, _, mut session) = logged_in(SHA256D, "");
    assert_eq!(difficulty(&pool), 1.0);
    notification(&mut session, "mining.set_difficulty", json!([2.5]));
    assert_eq!(difficulty(&pool), 2.5);

    let mut before = 2.5;
    for (sent, meant) in
        [(json!([10]), 10.0), (json!(["1e-4"]), 1e-4), (json!([0]), 1e-4), (json!([-1]), 1e-4), (json!([null]), 1e-4)]
    {
        notification(&mut session, "mining.set_difficulty", sent);
        assert_eq!(difficulty(&pool), before);
        notify(&mut session, "b", false);
        assert_eq!(difficulty(&pool), meant);
        before = meant;
    }
}

#[test]
fn only_a_clean_job_or_a_new_extranonce_voids_older_shares() {
    let (pool, account, mut session) = logged_in(SHA256D, "");
    let first = any_share(&pool, &account).unwrap();
    notify(&mut session, "b", false);
    notification(&mut session, "mining.set_extranonce", json!(["ab", 3]));
    assert!(!first.work.job.is_void());
    notify(&mut session, "c", false);
    assert!(first.work.job.is_void());

    let second = any_share(&pool, &account).unwrap();
    assert_eq!(second.work.extranonce.len(), 3);
    notify(&mut session, "d", true);
    session.submit(second, Instant::now());
    assert!(session.unsent.is_empty());
    assert_eq!(account.tally(None).stale, 1);
}

#[test]
fn slow_verdicts_are_fine_and_missing_ones_are_bounded() {
    let (start, (pool, account, mut session)) = (Instant::now(), logged_in(SHA256D, ""));
    let at = |seconds| start + Duration::from_secs(seconds);
    for _ in 0..2 {
        session.submit(any_share(&pool, &account).unwrap(), at(0));
    }
    session.receive(r#"{"id":11,"result":true}"#.into(), at(29)).unwrap();
    session.tick(at(31)).unwrap();
    assert_eq!((account.tally(None).accepted, account.tally(None).lost), (1, 1));

    while session.takes_shares(at(40)) {
        session.submit(any_share(&pool, &account).unwrap(), at(40));
    }
    assert_eq!(session.tick(at(70)), Err(Failure::Broken("it does not answer submits".into())));
    assert_eq!(account.tally(None).lost, 1025);
}

#[test]
fn a_difficulty_is_suggested_only_once_the_login_is_answered() {
    let mut session = connect(&pool(SHA256D, "suggest_difficulty = 8"));
    let suggests = [json!({"id": 1, "result": [[], "44dc3361", 4]}), json!({"id": 2, "result": true})].map(|reply| {
        receive(&mut session, reply).unwrap();
        String::from_utf8_lossy(&session.unsent).contains(r#""mining.suggest_difficulty","params":[8]"#)
    });
    assert_eq!(suggests, [false, true]);
}

#[tokio::test]
async fn a_pool_that_asks_but_never_reads_is_left() {
    let (_, _, mut session) = logged_in(SCRYPT, "");
    let ask = json!({"id": 7, "method": "client.get_version"});
    receive(&mut session, ask.clone()).unwrap();
    let answer: Value = serde_json::from_slice(&session.unsent).unwrap();
    assert_eq!(answer, json!({"id": 7, "result": concat!("reaperd/", env!("CARGO_PKG_VERSION")), "error": null}));
    let (asks, (writer, _unread)) =
        (stream::iter(0..100_000).map(|_| Ok(ask.to_string().into())), tokio::io::duplex(64));
    let failure = run(&mut session, asks, writer, Ok).await.err();
    assert_eq!(failure, Some(Failure::Broken("it has stopped reading".into())));
}

#[test]
fn a_burst_of_stale_verdicts_is_forgiven_but_a_lasting_run_is_not() {
    let (start, (pool, account, mut session)) = (Instant::now(), logged_in(SHA256D, "reject_limit = 3"));
    let results = [(10, 0), (11, 1), (12, 2), (13, 3), (14, 30)].map(|(id, seconds)| {
        session.submit(any_share(&pool, &account).unwrap(), start);
        let reply = json!({"id": id, "result": null, "error": [21, "gone", null]});
        session.receive(reply.to_string().into(), start + Duration::from_secs(seconds)).is_ok()
    });
    assert_eq!(results, [true, true, true, true, false]);
    assert_eq!(account.tally(None).stale, 5);
}
