//! The ProgPoW dialect, as pools really write it.

use super::{
    session::Session,
    tests::{connect, notification, receive},
};
use crate::{
    mining::{
        algorithm::progpow::seed_of,
        dialect::progpow,
        pool::{
            Failure, Pool, StratumSession,
            fuzz::{account, any_share, pool},
        },
        pow::{Algorithm, Header, Proof, Target},
        shares::{Account, PoolState},
        work::{Job, NonceAllocator, Share},
    },
    status::DeviceStatus,
    testing::{FIROPOW, KAWPOW, seeded},
};
use proptest::prelude::*;
use serde_json::{Value, json};
use std::{
    iter,
    sync::Arc,
    time::{Duration, Instant},
};

const HEADER_HASH: &str = "cbf3f5c966e781aef8be627dec207d1682c642d0756684004a92aa32edfecdf3";
const TARGET: &str = "0ff0000000000000000000000000000000000000000000000000000000000000";

fn job_params(epoch: u32, height: u32, clean: bool) -> Value {
    json!(["1", HEADER_HASH, hex::encode(seed_of(epoch)), TARGET, clean, height, "207fffff"])
}

fn header(algorithm: Algorithm, params: &Value) -> Result<Header, String> {
    Ok(algorithm.dialect.read_job(algorithm, params)?.template.header)
}

fn logged_in(prefix: &str) -> (Arc<Pool>, Arc<Account>, Session<'static>) {
    let pool = pool(KAWPOW, "");
    let mut session = connect(&pool);
    receive(&mut session, json!({"id": 1, "result": [null, prefix], "error": null})).unwrap();
    notification(&mut session, "mining.notify", job_params(0, 7498, true));
    receive(&mut session, json!({"id": 2, "result": true, "jsonrpc": "2.0"})).unwrap();
    session.unsent.clear();
    (pool, account(), session)
}

fn job(pool: &Pool) -> Arc<Job> {
    pool.work.lock().job.clone().unwrap()
}

#[test]
fn a_share_is_sent_with_its_prefix_and_the_cpus_mix_hash() {
    let (pool, account, mut session) = logged_in("df9c");
    let work = any_share(&pool, &account).unwrap().work.clone();
    let proof = work.header.with_nonce(0x11).proof();
    let share = Share::new(work, 0x11, proof, DeviceStatus::new("cpu".into(), String::new(), None), account.clone());
    session.submit(share, Instant::now());
    let mix_hash = "0xc61ca1c0cc70b05f5b40f39bb1637bf64024b65919b62d88980f5cd60465a8bd";
    assert_eq!(
        serde_json::from_slice::<Value>(&session.unsent).unwrap()["params"],
        json!(["rig", "1", "0xdf9c000000000011", format!("0x{HEADER_HASH}"), mix_hash])
    );
    // In this dialect, code 24 is about the prefix and does not end the login.
    receive(&mut session, json!({"id": 10, "error": [24, "nonce out of worker range"]})).unwrap();
    assert_eq!(account.tally(None).rejected, 1);
}

#[test]
fn every_nonce_under_the_prefix_is_leased_once_and_then_none() {
    for (prefix, first, count) in
        [("0b8e5b", 0x0b8e_5b00_0000_0000, 1 << 40), ("0x01020304", 0x0102_0304_0000_0000, 1 << 32)]
    {
        let ((pool, _, _session), allocator) = (logged_in(prefix), NonceAllocator::default());
        allocator.set_job(Some(job(&pool)));
        let mut next: u64 = first;
        for lease in iter::from_fn(|| allocator.lease(job(&pool).template.header.dataset(), 3 << 30)) {
            assert_eq!(lease.work.header.with_nonce(lease.first_nonce).whole_nonce(), next);
            next += u64::from(lease.count);
        }
        assert_eq!(next - first, count);
    }
}

#[test]
fn an_impossible_prefix_is_refused() {
    for (prefix, named) in [("0102030405", "has 5 bytes, and 4 is the limit"), ("abc", "odd number of digits")] {
        let received = receive(&mut connect(&pool(KAWPOW, "")), json!({"id": 1, "result": [null, prefix, 6]}));
        assert!(matches!(&received, Err(Failure::Refused(reason)) if reason.contains(named)), "{received:?}");
    }
}

#[test]
fn only_a_clean_job_or_a_new_prefix_voids_older_jobs() {
    let (pool, _, mut session) = logged_in("df9c");
    let first = job(&pool);
    let mut other = job_params(1, 7500, false);
    other[1] = json!("ab".repeat(32));
    notification(&mut session, "mining.notify", other);
    notification(&mut session, "mining.set_extranonce", json!(["df9c"]));
    assert!(!first.is_void());
    notification(&mut session, "mining.set_extranonce", json!(["ab"]));
    assert!(first.is_void() && job(&pool).is_void());

    notification(&mut session, "mining.notify", job_params(1, 7500, false));
    let second = job(&pool);
    assert!(!second.is_void() && second.template.header.whole_nonce() == 0xab << 56);
    notification(&mut session, "mining.notify", job_params(1, 7503, true));
    assert!(second.is_void());
}

#[test]
fn a_pool_that_changes_the_prefix_and_sends_no_job_is_left() {
    let (pool, _, mut session) = logged_in("df9c");
    let after = |seconds| Instant::now() + Duration::from_secs(seconds);
    notification(&mut session, "mining.set_extranonce", json!(["ab"]));
    session.tick(after(2)).unwrap();
    let shown = pool.stats.snapshot();
    assert!(pool.work.lock().healthy_since.is_none() && shown.state == PoolState::Down);
    assert_eq!(shown.last_error.unwrap(), "it has sent no usable job");
    assert_eq!(session.tick(after(15)), Err(Failure::Broken("it sent no usable job within 15 s".into())));
    notification(&mut session, "mining.notify", job_params(0, 7498, false));
    assert!(session.tick(after(15)).is_ok() && !job(&pool).is_void());
}

#[test]
fn a_pool_is_left_while_its_nonces_are_used_up_or_its_target_is_out_of_reach() {
    let ((pool, _, mut session), allocator) = (logged_in("01020304"), NonceAllocator::default());
    let (dataset, problem) = (job(&pool).template.header.dataset(), || pool.stats.snapshot().last_error.unwrap());
    allocator.set_job(Some(job(&pool)));
    while allocator.lease(dataset, u32::MAX).is_some() {}
    session.tick(Instant::now() + Duration::from_secs(2)).unwrap();
    assert!(pool.work.lock().job.is_none() && problem().contains("used up"));

    let mut params = job_params(0, 7503, true);
    notification(&mut session, "mining.notify", params.clone());
    assert!(!job(&pool).is_void());
    params[3] = json!("ff");
    notification(&mut session, "mining.notify", params);
    assert!(pool.work.lock().job.is_none() && problem().contains("no share can be found"));
}

#[test]
fn finds_for_a_header_that_comes_again_as_a_clean_job_go_under_its_new_id() {
    let (pool, account, mut session) = logged_in("df");
    let of_another_header = any_share(&pool, &account).unwrap();
    let notify = |session: &mut Session, id: &str, clean| {
        let mut params = job_params(0, 7498, clean);
        (params[0], params[1]) = (json!(id), json!("ab".repeat(32)));
        notification(session, "mining.notify", params);
    };
    notify(&mut session, "2", false);
    let [in_flight, mut too_easy] = [(); 2].map(|()| any_share(&pool, &account).unwrap());
    too_easy.proof = Proof::from_digest([0xff; 32]);
    ["3", "4"].into_iter().for_each(|id| notify(&mut session, id, true));
    assert!(!in_flight.work.job.is_void());
    [of_another_header, too_easy, in_flight].into_iter().for_each(|share| session.submit(share, Instant::now()));
    assert_eq!(serde_json::from_slice::<Value>(&session.unsent).unwrap()["params"][1], "4");
    receive(&mut session, json!({"id": 10, "result": false, "error": "nojob"})).unwrap();
    assert_eq!((account.tally(None).stale, account.tally(None).rejected), (3, 0));
}

#[test]
fn a_seed_of_no_epoch_gives_way_to_the_height() {
    let mut params = job_params(0, 4_690_000, true);
    params[2] = json!("11".repeat(32));
    assert_eq!(header(KAWPOW, &params), header(KAWPOW, &job_params(625, 4_690_000, true)));
    params[5] = json!(u32::MAX);
    assert!(header(KAWPOW, &params).unwrap_err().contains("reaperd stops at epoch 2048"));
}

#[test]
fn every_spelling_of_a_job_gives_the_same_work() {
    let (pool, _, mut session) = logged_in("df9c");
    let plain = job(&pool);
    for (place, spelling) in [
        (1, json!(format!("0x{HEADER_HASH}"))),
        (1, json!(format!("0X{}", HEADER_HASH.to_uppercase()))),
        (2, json!(format!("0x{}", "0".repeat(64)))),
        (3, json!(format!("0x{}", &TARGET[1..]))),
        (3, Value::Null),
        (5, json!("7498")),
        (5, json!("0x1d4a")),
        (6, json!("0x207fffff")),
    ] {
        let mut params = job_params(0, 7498, true);
        params[place] = spelling;
        receive(&mut session, json!({"method": "mining.notify", "params": params, "algo": "kawpow", "jsonrpc": "2.0"}))
            .unwrap();
        let new = job(&pool);
        assert!(!Arc::ptr_eq(&new, &plain) && !new.is_void(), "{params}");
        assert_eq!((new.template.header, new.target), (plain.template.header, plain.target), "{params}");
    }
    assert_eq!(pool.stats.snapshot().jobs, 9);
    notification(&mut session, "mining.notify", json!(job_params(0, 7499, true).as_array().unwrap()[..6]));
    let chain = pool.stats.snapshot().chain.unwrap();
    assert_eq!((chain.height, chain.network_difficulty), (Some(7499), None));
}

#[test]
fn the_jobs_target_counts_and_an_announced_one_serves_a_job_without() {
    let (pool, _, mut session) = logged_in("df9c");
    let one = format!("{:0<64}", "00000000ff");
    for (method, announced) in [("mining.set_target", json!(one)), ("mining.set_difficulty", json!(1))] {
        for (sent, meant) in [(json!(""), &*one), (json!(TARGET), TARGET)] {
            notification(&mut session, method, json!([announced]));
            let mut params = job_params(0, 7498, false);
            params[3] = sent;
            notification(&mut session, "mining.notify", params);
            assert_eq!(job(&pool).target.to_string(), meant);
        }
    }
}

#[test]
fn a_rejection_does_not_put_an_announced_target_in_place_of_the_jobs() {
    let (pool, account, mut session) = logged_in("df9c");
    notification(&mut session, "mining.set_difficulty", json!([1]));
    let mut share = any_share(&pool, &account).unwrap();
    share.proof = Proof::from_digest([1; 32]);
    session.submit(share, Instant::now());
    receive(&mut session, json!({"id": 10, "error": [20, "try later"]})).unwrap();
    assert_eq!(job(&pool).target.to_string(), TARGET);
}

#[test]
fn a_header_that_comes_again_with_other_bits_or_height_goes_on_where_it_stopped() {
    let ((pool, _, mut session), allocator) = (logged_in("01020304"), NonceAllocator::default());
    let starts = [(7498, "207fffff"), (7498, "1b00ffff"), (7499, "1b00ffff")].map(|(height, bits)| {
        let mut params = job_params(0, height, false);
        params[6] = json!(bits);
        notification(&mut session, "mining.notify", params);
        allocator.set_job(Some(job(&pool)));
        allocator.lease(job(&pool).template.header.dataset(), 10).unwrap().first_nonce
    });
    assert_eq!(starts, [0, 10, 20]);
}

#[test]
fn the_epoch_comes_from_the_seed_and_the_period_from_the_height() {
    let header = header(FIROPOW, &job_params(700, 1_300_000, true)).unwrap();
    assert_eq!((header.dataset().epoch, header.dataset().period), (700, 1_300_000));
    let warning = |epoch| FIROPOW.dialect.read_job(FIROPOW, &job_params(epoch, 1_300_000, true)).unwrap().warning;
    let (_, text) = warning(700).unwrap();
    assert_eq!(text, "its seed is of epoch 700, where firopow has epoch 650 at height 1300000; following the seed");
    assert_eq!(warning(650), None);
}

#[test]
fn an_absurd_job_is_ignored_and_the_last_one_stays() {
    let (pool, _, mut session) = logged_in("df9c");
    let good = job(&pool);
    for (place, absurd) in [(2, json!("11")), (3, json!("0")), (3, json!("f".repeat(65))), (5, json!(1u64 << 32))] {
        let mut params = job_params(0, 7498, true);
        params[place] = absurd;
        notification(&mut session, "mining.notify", params);
        assert!(Arc::ptr_eq(&job(&pool), &good) && !good.is_void());
    }
    // The DAG's size follows from the seed alone.
    notification(&mut session, "mining.notify", job_params(0, u32::MAX, true));
    assert!(job(&pool).template.header.dataset().later(10).dag_bytes() < 1 << 30);
}

proptest! {
    #![proptest_config(seeded())]
    #[test]
    fn a_target_needs_no_leading_zeros(mut bytes: [u8; 32], zeros in 0..32usize) {
        bytes[..zeros].fill(0);
        bytes[31] |= 1;
        let short = hex::encode(bytes).trim_start_matches('0').to_owned();
        prop_assert_eq!(progpow::target(&json!(short)), Ok(Target::from_be_bytes(bytes)));
    }
}
