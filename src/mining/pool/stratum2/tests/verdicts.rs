//! What becomes of shares.

use super::*;
use crate::mining::pow::Proof;

#[test]
fn a_pool_that_enforces_a_harder_target_at_once_is_followed_and_not_blamed() {
    let mut link = link("reject_limit = 1");
    let mut bench = Bench::mining(&mut link);
    let mut share = any_share(&bench.pool, &bench.account).unwrap();
    share.proof = Proof::from_digest(Target::one_in(200).to_le_bytes());
    bench.session.submit(share, bench.now);
    bench.hear([target(Target::one_in(300)), refusal(1, "difficulty-too-low")]);
    assert_eq!((bench.job().unwrap().target, bench.counts()), (Target::one_in(300), [0, 1, 0, 0]));
}

#[test]
fn a_batch_confirms_the_shares_that_were_not_refused_and_never_more_than_it_says() {
    let mut link = link("");
    let mut bench = Bench::mining(&mut link);
    bench.submit(4);
    bench.hear([refusal(3, "stale-share")]);
    assert_eq!(bench.counts(), [0, 0, 1, 0]);
    bench.hear([confirmation(4, 3), confirmation(4, 3), refusal(4, "invalid-share")]);
    assert_eq!(bench.counts(), [3, 0, 1, 0]);

    bench.submit(5);
    bench.hear([confirmation(7, 2)]);
    assert_eq!(bench.counts(), [5, 0, 1, 0]);
    // The late refusal shows that share 6 was counted in place of share 5.
    bench.hear([refusal(6, "invalid-share"), refusal(8, "invalid-job-id"), confirmation(8, 9)]);
    assert_eq!(bench.counts(), [5, 1, 2, 0]);
    let account = bench.account.clone();
    drop(bench);
    assert!(account.tally(None).lost == 1 && account.ledger.is_settled());
}

#[test]
fn refusals_are_in_a_row_only_without_a_silent_share_between_them() {
    let mut link = link("reject_limit = 2");
    let mut bench = Bench::mining(&mut link);
    bench.submit(7);
    let results = [2, 4, 6, 7].map(|number| bench.try_to_hear(refusal(number, "invalid-share")).is_ok());
    assert_eq!(results, [true, true, true, false]);
}

#[test]
fn a_pool_that_confirms_nothing_slows_shares_for_a_moment_and_never_stops_them() {
    let mut link = link("");
    let mut bench = Bench::mining(&mut link);
    bench.submit(1024);
    assert!(!bench.session.takes_shares(bench.now));
    bench.wait(100).unwrap();
    assert!(bench.session.takes_shares(bench.now) && bench.counts() == [0; 4]);
    bench.submit(6);
    bench.hear([confirmation(1030, 1030)]);
    assert_eq!(bench.counts(), [1024, 0, 0, 6]);
}

#[test]
fn only_a_full_list_of_shares_without_a_verdict_for_ten_minutes_ends_the_connection() {
    let mut link = link("idle_timeout_seconds = 9999");
    let mut bench = Bench::mining(&mut link);
    bench.submit(1023);
    bench.wait(700).unwrap();
    bench.hear([confirmation(1, 1)]);
    bench.submit(1024);
    bench.wait(599).unwrap();
    assert_eq!(bench.wait(1), Err(Failure::Refused("it has given no verdict on 1024 shares in 600 s".into())));
}

#[test]
fn refusals_with_wrong_numbers_count_towards_the_limit() {
    let mut link = link("reject_limit = 2");
    let mut bench = Bench::mining(&mut link);
    bench.submit(2);
    assert_eq!([0, 0].map(|number| bench.try_to_hear(refusal(number, "invalid-share")).is_ok()), [true, false]);
}
