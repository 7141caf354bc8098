//! Quantus's dialect, as pools really write it.

use super::{
    session::Session,
    tests::{connect, notification, receive, sent},
};
use crate::{
    mining::{
        pool::{
            Failure, Pool, StratumSession,
            fuzz::{account, any_share, pool},
        },
        pow::{Hash, Target},
    },
    testing::{QUANTUS, seeded},
};
use proptest::prelude::*;
use ruint::aliases::{U256, U512};
use serde_json::{Value, json};
use std::{
    sync::Arc,
    time::{Duration, Instant},
};

const SESSION: &str = "7577b955-142a-4420-be97-cb3c54e84f4c";
const MINING_HASH: &str = "415c416d00ae68342369dbc22db3b8f805a1b1a0ea0848cf08116ab894e46753";
const TARGET: &str = "000000006df37f675ef6eadf5ab9a2072d44268d97df837e6748956e5c6c2117\
                      501e68855669e4b8356cf292464d9e16cc8d4655f8fb96f429b149fc87d74da4";

/// The values are those that LuckyPool sent on 12 September 2026, as the not-only-mining-pool project recorded them.
fn job() -> Value {
    json!({
        "algo": "qpow-poseidon2", "difficulty": 10_000_000_000u64, "extranonce": "0004ee45",
        "job_id": "22729-10000000000", "mining_hash": MINING_HASH, "seq": 22729, "target": TARGET,
    })
}

fn job_with(key: &str, value: Value) -> Value {
    let mut job = job();
    job[key] = value;
    job
}

fn logged_in(job: Value, extensions: Value) -> (Arc<Pool>, Session<'static>) {
    let pool = pool(QUANTUS, "password = 'secret'");
    let mut session = connect(&pool);
    let login = json!({"login": "rig", "pass": "secret", "agent": concat!("reaperd/", env!("CARGO_PKG_VERSION"))});
    assert_eq!(sent(&mut session), [json!({"id": 1, "jsonrpc": "2.0", "method": "login", "params": login})]);
    let result = json!({"extensions": extensions, "id": SESSION, "job": job, "status": "OK"});
    receive(&mut session, json!({"id": 1, "result": result})).unwrap();
    assert!(session.unsent.is_empty());
    (pool, session)
}

fn target_of(job: Value) -> Result<Target, String> {
    Ok(QUANTUS.dialect.read_job(QUANTUS, &job)?.target.unwrap())
}

#[test]
fn the_job_of_a_real_login_is_mined_and_each_verdict_is_understood() {
    let ((pool, mut session), account) = (logged_in(job(), json!(["keepalive"])), account());
    let verdicts = [
        json!({"id": 10, "result": {"status": "OK"}, "error": null}),
        json!({"id": 11, "result": {"status": "OK-STALE"}, "error": null}),
        json!({"id": 12, "result": null, "error": {"code": -1, "message": "Low difficulty share"}}),
    ];
    for verdict in verdicts {
        let share = any_share(&pool, &account).unwrap();
        assert_eq!(share.work.job.target.difficulty(QUANTUS).0, 1e10);
        session.submit(share, Instant::now());
        let [submit] = &sent(&mut session)[..] else { panic!() };
        let (params, nonce) = (&submit["params"], submit["params"]["nonce"].as_str().unwrap());
        assert!(submit["method"] == "submit" && params["id"] == SESSION && params["job_id"] == "22729-10000000000");
        assert!(nonce.len() == 128 && nonce.starts_with("0004ee45"), "{nonce}");
        receive(&mut session, verdict).unwrap();
    }
    let tally = account.tally(None);
    assert_eq!((tally.accepted, tally.stale, tally.rejected), (1, 1, 1));
}

#[test]
fn a_null_job_at_login_waits_and_a_new_hash_or_extranonce_voids_the_last_job() {
    let (pool, mut session) = logged_in(Value::Null, Value::Null);
    assert!(!session.has_work());
    let mut is_voided_by = |params: Value| {
        notification(&mut session, "job", json!({"clean_jobs": true, "job": job()}));
        let before = pool.work.lock().job.clone().unwrap();
        notification(&mut session, "job", params);
        before.is_void()
    };
    let other = job_with("mining_hash", json!("11".repeat(32)));
    assert!(is_voided_by(json!({"clean_jobs": true, "job": other})) && is_voided_by(other.clone()));
    assert!(is_voided_by(json!({"clean_jobs": false, "job": job_with("extranonce", json!("01"))})));
    assert!(!is_voided_by(json!({"clean_jobs": false, "job": other})));
    assert!(!is_voided_by(json!({"clean_jobs": true, "job": job_with("job_id", json!("again"))})));
}

#[test]
fn keep_alives_go_only_to_a_pool_that_offers_them_and_their_answers_are_no_sign_of_work() {
    let start = Instant::now();
    let (at, (_, mut without)) = (|seconds| start + Duration::from_secs(seconds), logged_in(job(), json!([])));
    without.tick(at(100)).unwrap();
    assert!(without.unsent.is_empty());

    let (_, mut session) = logged_in(job(), json!(["keepalive"]));
    let counts = [10, 40, 50, 170].map(|seconds| {
        session.tick(at(seconds)).unwrap();
        let calls = sent(&mut session);
        for call in &calls {
            assert!(call["method"] == "keepalived" && call["params"] == json!({"id": SESSION}));
            let answer = json!({"id": call["id"], "result": {"status": "KEEPALIVED"}});
            session.receive(answer.to_string().into(), at(seconds)).unwrap();
        }
        calls.len()
    });
    assert_eq!(counts, [0, 1, 0, 1]);
    assert_eq!(session.tick(at(190)), Err(Failure::Broken("it has been silent for 180 s".into())));
}

#[test]
fn a_login_that_is_refused_or_never_answered_is_named() {
    let login = || connect(&pool(QUANTUS, ""));
    let refusal = json!({"id": 1, "error": {"code": -20, "message": "Invalid Quantus address"}, "result": null});
    assert_eq!(
        receive(&mut login(), refusal),
        Err(Failure::Refused("it refused the login: Invalid Quantus address".into()))
    );
    assert!(
        receive(&mut login(), json!({"id": 1, "result": true}))
            .unwrap_err()
            .to_string()
            .contains("no usable session id")
    );
    let silence = login().tick(Instant::now() + Duration::from_secs(16));
    assert_eq!(silence, Err(Failure::Broken("it sent no answer to login within 15 s".into())));
}

#[test]
fn a_job_that_cannot_be_mined_ends_the_last_and_the_next_good_one_resumes() {
    for (key, value, named) in [
        ("target", json!("00".repeat(32) + &"ff".repeat(32)), "no hash can meet its target"),
        ("target", json!("00".repeat(20) + &"ff".repeat(44)), "no share can be found"),
        ("target", json!("ff".repeat(32)), "the target has 32 bytes, not 64"),
        ("extranonce", json!("00".repeat(25)), "has 25 bytes, and 24 is the limit"),
        ("job_id", Value::Null, "the job id is missing"),
    ] {
        let (pool, mut session) = logged_in(job(), Value::Null);
        notification(&mut session, "job", json!({"job": job_with(key, value)}));
        assert!(pool.work.lock().job.is_none() && pool.stats.snapshot().last_error.unwrap().contains(named), "{named}");
        notification(&mut session, "job", json!({"job": job()}));
        assert!(pool.work.lock().job.is_some());
    }
}

proptest! {
    #![proptest_config(seeded())]
    #[test]
    fn a_target_admits_only_hashes_that_are_below_it_whatever_their_low_half(difficulty in 1..u64::MAX) {
        let limit = U512::MAX / U512::from(difficulty);
        let target = target_of(job_with("target", json!(format!("{limit:0128x}")))).unwrap();
        let top: U256 = (limit >> 256usize).to();
        let meets = |top: U256| Hash::from_digest(top.to_le_bytes()).meets(target);
        prop_assert!(meets(top - U256::ONE) && !meets(top));

        let mut by_difficulty = job_with("target", Value::Null);
        by_difficulty["difficulty"] = json!(difficulty);
        prop_assert_eq!(target_of(by_difficulty), Ok(target));
    }

    #[test]
    fn every_nonce_starts_with_the_pools_extranonce(prefix in prop::collection::vec(any::<u8>(), 0..=24), variant: u64, place: u32) {
        let (pool, _session) = logged_in(job_with("extranonce", json!(hex::encode(&prefix))), Value::Null);
        let template = pool.work.lock().job.as_ref().unwrap().template.clone();
        let header = template.build(variant % template.variants(), 0).0.with_nonce(place);
        prop_assert!(QUANTUS.dialect.nonce_of(&header).to_be_bytes::<64>().starts_with(&prefix));
        prop_assert!(template.variants() >= 1 << 32 && hex::encode(header.header_hash()) == MINING_HASH);
    }
}
