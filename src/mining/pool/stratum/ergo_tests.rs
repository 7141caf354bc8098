//! Ergo's dialect, as pools really write it.

use super::{
    session::Session,
    tests::{connect, notification, receive, sent},
};
use crate::{
    mining::{
        pool::{
            Pool, StratumSession,
            fuzz::{account, any_share, pool},
        },
        pow::{Hash, Target},
    },
    testing::{AUTOLYKOS2, seeded},
};
use proptest::prelude::*;
use ruint::aliases::{U256, U512};
use serde_json::{Value, json};
use std::{sync::Arc, time::Instant};

const MESSAGE: &str = "548c3e602a8f36f8f2738f5f643b02425038044d98543a51cabaa9785e7e864f";

fn job(height: u32, hashes_per_share: u64) -> Value {
    json!(["1f", height, MESSAGE, "", "", 2, (U256::MAX / U256::from(hashes_per_share)).to_string(), "", true])
}

/// The ids come back as text, as from Lithos.
fn logged_in(prefix: &[u8]) -> (Arc<Pool>, Session<'static>) {
    let pool = pool(AUTOLYKOS2, "");
    let mut session = connect(&pool);
    receive(&mut session, json!({"id": "1", "result": [null, hex::encode(prefix), 8 - prefix.len()]})).unwrap();
    receive(&mut session, json!({"id": "2", "result": true})).unwrap();
    session.unsent.clear();
    (pool, session)
}

fn hashes_per_share(pool: &Pool) -> f64 {
    pool.work.lock().job.as_ref().unwrap().target.expected_hashes().round()
}

#[test]
fn each_meaning_of_the_difficulty_gives_the_shares_target_in_either_order() {
    for (in_job, difficulty) in
        [(1 << 34, json!(1)), (1 << 50, json!(65536)), (1 << 33, json!("0.5")), (1 << 34, json!(1u64 << 34))]
    {
        for is_job_first in [false, true] {
            let (pool, mut session) = logged_in(&[1, 2]);
            let mut calls = [("mining.set_difficulty", json!([difficulty])), ("mining.notify", job(1_950_000, in_job))];
            calls.rotate_left(is_job_first.into());
            calls.into_iter().for_each(|(method, params)| notification(&mut session, method, params));
            assert_eq!(hashes_per_share(&pool), 2f64.powi(34), "{difficulty}");
        }
    }
}

#[test]
fn a_later_difficulty_waits_for_the_next_job_and_a_bad_one_changes_nothing() {
    let (pool, mut session) = logged_in(&[]);
    notification(&mut session, "mining.set_difficulty", json!([1]));
    notification(&mut session, "mining.notify", job(1, 1 << 40));
    for difficulty in [json!(1024), json!(0), json!(-1), json!("NaN"), Value::Null] {
        notification(&mut session, "mining.set_difficulty", json!([difficulty]));
    }
    assert_eq!(hashes_per_share(&pool), 2f64.powi(40));
    notification(&mut session, "mining.notify", job(2, 1 << 40));
    assert_eq!(hashes_per_share(&pool), 2f64.powi(30));

    notification(&mut session, "mining.set_difficulty", json!([1e-300]));
    notification(&mut session, "mining.notify", job(3, 300));
    assert!(pool.work.lock().job.is_none());
}

#[test]
fn a_job_that_cannot_be_mined_ends_the_last_and_the_next_good_one_resumes() {
    for (place, value, named) in [
        (1, json!(8_294_400), "height 8294400 is too high for autolykos2"),
        (1, json!(1u64 << 32), "the height is missing or not a 32-bit number"),
        (1, json!(-1), "the height is missing"),
        (2, json!(""), "the message has 0 bytes"),
        (6, json!("0"), "no hash can meet its target"),
        (6, json!("1"), "no share can be found"),
        (6, json!("9".repeat(78)), "not a 256-bit number"),
        (6, json!("00ff"), "in decimal"),
    ] {
        let ((pool, mut session), mut bad) = (logged_in(&[1]), job(5, 1000));
        notification(&mut session, "mining.notify", job(4, 1000));
        bad[place] = value;
        notification(&mut session, "mining.notify", bad);
        assert!(pool.work.lock().job.is_none() && pool.stats.snapshot().last_error.unwrap().contains(named), "{named}");
        notification(&mut session, "mining.notify", job(6, 1000));
        assert_eq!(hashes_per_share(&pool), 1000.0);
    }
}

#[test]
fn a_new_height_voids_older_jobs_even_if_its_job_is_not_clean() {
    let (pool, mut session) = logged_in(&[1]);
    notification(&mut session, "mining.notify", job(4, 1000));
    let first = pool.work.lock().job.clone().unwrap();
    let voided = [4, 5].map(|height| {
        let mut next = job(height, 1000);
        (next[2], next[8]) = (json!("11".repeat(32)), json!(false));
        notification(&mut session, "mining.notify", next);
        first.is_void()
    });
    assert_eq!(voided, [false, true]);
}

#[test]
fn a_login_that_is_refused_after_a_subscription_casts_no_doubt_on_the_algorithm() {
    let mut session = connect(&pool(AUTOLYKOS2, ""));
    receive(&mut session, json!({"id": 1, "result": [null, "01", 7]})).unwrap();
    let refusal = receive(&mut session, json!({"id": 2, "error": [24, "Unsupported address"]})).unwrap_err();
    assert_eq!(refusal.to_string(), "it refused the login: Unsupported address");
}

#[test]
fn nonces_of_another_length_are_refused() {
    for (prefix, size, named) in [("01020304", 8, "do not have 8 bytes"), ("0102030405", 3, "4 is the limit")] {
        let refusal = receive(&mut connect(&pool(AUTOLYKOS2, "")), json!({"id": 1, "result": [null, prefix, size]}));
        assert!(refusal.unwrap_err().to_string().contains(named), "{named}");
    }
}

proptest! {
    #![proptest_config(seeded())]
    #[test]
    fn a_share_has_its_nonce_with_and_without_the_prefix(prefix in prop::collection::vec(any::<u8>(), 0..=4), nonce: u32, height in 0..8_294_400u32) {
        let (pool, mut session) = logged_in(&prefix);
        notification(&mut session, "mining.notify", job(height, 1000));
        let mut share = any_share(&pool, &account()).unwrap();
        share.nonce = nonce;
        prop_assert_eq!(share.header().dataset().first_height(), height);
        session.submit(share, Instant::now());
        let rest = format!("{nonce:0digits$x}", digits = 16 - 2 * prefix.len());
        prop_assert_eq!(&sent(&mut session)[0]["params"], &json!(["rig", "1f", rest, "undefined", hex::encode(prefix) + &rest]));
    }

    #[test]
    fn no_hash_at_or_above_the_target_times_the_difficulty_counts(bytes: [u8; 24], factor in 1..1u64 << 53) {
        let (limit, mut params) = (U256::from_le_slice(&bytes) + U256::ONE, job(1, 1));
        params[6] = json!(limit.to_string());
        let of_job = AUTOLYKOS2.dialect.read_job(AUTOLYKOS2, &params).unwrap().target.unwrap();
        let target: Target = AUTOLYKOS2.dialect.scale_target(of_job, factor as f64).unwrap();
        let product: U256 = (U512::from(limit) * U512::from(factor)).to();
        let meets = |number: U256| Hash::from_digest(number.to_le_bytes()).meets(target);
        prop_assert!(meets(product - U256::from(factor)) && !meets(product));
    }
}
