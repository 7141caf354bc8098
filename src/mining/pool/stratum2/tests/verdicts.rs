//! What becomes of shares.

use super::*;
use crate::mining::pow::Proof;

#[test]
fn a_pool_that_enforces_a_harder_target_at_once_is_followed_and_not_blamed() {
    let mut harness = Harness::mining("reject_limit = 1");
    let mut share = any_share(&harness.pool, &harness.account).unwrap();
    share.proof = Proof::from_digest(Target::one_in(200).to_le_bytes());
    harness.session.submit(share, harness.now);
    harness.receive([target(Target::one_in(300)), refusal(1, "difficulty-too-low")]);
    assert_eq!((harness.job().unwrap().target, harness.counts()), (Target::one_in(300), [0, 1, 0, 0]));
}

#[test]
fn a_batch_confirms_the_shares_that_were_not_refused_and_never_more_than_it_says() {
    let mut harness = Harness::mining("");
    harness.submit(4);
    harness.receive([refusal(3, "stale-share")]);
    assert_eq!(harness.counts(), [0, 0, 1, 0]);
    harness.receive([confirmation(4, 3), confirmation(4, 3), refusal(4, "invalid-share")]);
    assert_eq!(harness.counts(), [3, 0, 1, 0]);

    harness.submit(5);
    harness.receive([confirmation(7, 2)]);
    assert_eq!(harness.counts(), [5, 0, 1, 0]);
    // The late refusal shows that share 6 was counted in place of share 5.
    harness.receive([refusal(6, "invalid-share"), refusal(8, "invalid-job-id"), confirmation(8, 9)]);
    assert_eq!(harness.counts(), [5, 1, 2, 0]);
    let account = harness.account.clone();
    drop(harness);
    assert!(account.tally(None).lost == 1 && account.ledger.is_settled());
}

#[test]
fn refusals_are_in_a_row_only_without_a_silent_share_between_them() {
    let mut harness = Harness::mining("reject_limit = 2");
    harness.submit(7);
    let results = [2, 4, 6, 7].map(|number| harness.try_receive(refusal(number, "invalid-share")).is_ok());
    assert_eq!(results, [true, true, true, false]);
}

#[test]
fn a_pool_that_confirms_nothing_slows_shares_for_a_moment_and_never_stops_them() {
    let mut harness = Harness::mining("");
    harness.submit(1024);
    assert!(!harness.session.takes_shares(harness.now));
    harness.wait(100).unwrap();
    assert!(harness.session.takes_shares(harness.now) && harness.counts() == [0; 4]);
    harness.submit(6);
    harness.receive([confirmation(1030, 1030)]);
    assert_eq!(harness.counts(), [1024, 0, 0, 6]);
}

#[test]
fn only_a_full_list_of_shares_without_a_verdict_for_ten_minutes_ends_the_connection() {
    let mut harness = Harness::mining("idle_timeout_seconds = 9999");
    harness.submit(1023);
    harness.wait(700).unwrap();
    harness.receive([confirmation(1, 1)]);
    harness.submit(1024);
    harness.wait(599).unwrap();
    assert_eq!(harness.wait(1), Err(Failure::Refused("it has given no verdict on 1024 shares in 600 s".into())));
}

#[test]
fn refusals_with_wrong_numbers_count_towards_the_limit() {
    let mut harness = Harness::mining("reject_limit = 2");
    harness.submit(2);
    assert_eq!([0, 0].map(|number| harness.try_receive(refusal(number, "invalid-share")).is_ok()), [true, false]);
}
