//! Opening a channel, declaring the hash rate, and giving up.

use super::*;
use crate::mining::pool::stratum2::frame::short_text;
use common_messages_sv2::{SetupConnectionErrorOwned, SetupConnectionSuccess};

#[test]
fn a_guess_that_was_far_too_high_opens_the_channel_again_once_and_a_pause_changes_no_rate() {
    let mut harness = Harness::mining("");
    let (task, measure) = (harness.pool.task.clone(), harness.pool.config.algorithm.measure());
    (0..4).for_each(|second| task.meter.lock().add(measure, 5000, harness.now + Duration::from_secs(second)));
    harness.wait(60).unwrap();
    assert!(matches!(&harness.outgoing()[..], [Mining::UpdateChannel(update)] if update.nominal_hash_rate == 5000.0));

    harness.receive([target(Target::one_in(13))]);
    assert!(harness.wait(1).is_ok() && harness.outgoing().is_empty());
    harness.receive([target(Target::one_in(12))]);
    harness.wait(1).unwrap();
    let [Mining::CloseChannel(_), Mining::OpenExtendedMiningChannel(request)] = &harness.outgoing()[..] else {
        panic!()
    };
    assert_eq!((request.nominal_hash_rate, harness.job_id()), (5000.0, None));

    harness.receive([opened(Extended, 16), job(CHANNEL, 1, None), block(CHANNEL, 1), target(Target::one_in(1))]);
    assert!(harness.wait(1).is_ok() && harness.outgoing().is_empty() && harness.job_id() == Some(1));
}

#[test]
fn a_quiet_pool_is_pinged_before_it_is_left() {
    let mut harness = Harness::mining("suggest_difficulty = 1000");
    let rates_after = |harness: &mut Harness, seconds| {
        harness.wait(seconds).unwrap();
        let rate = |message| if let Mining::UpdateChannel(update) = message { update.nominal_hash_rate } else { 0.0 };
        Vec::from_iter(harness.outgoing().into_iter().map(rate).map(|rate| (rate / 1e9).round()))
    };
    for _ in 0..2 {
        harness.receive([target(Target::one_in(5))]);
        // Difficulty 1,000 takes 4,295 billion hashes, and a share is due every 10 s.
        assert_eq!([89, 1, 89].map(|seconds| rates_after(&mut harness, seconds)), [vec![], vec![430.0], vec![]]);
    }
    harness.session.receive(None, harness.now).unwrap();
    assert_eq!(harness.wait(1), Err(Failure::Broken("it has been silent for 180 s".into())));
}

#[test]
fn a_channel_setup_that_cannot_work_is_named() {
    let setup_error = || SetupConnectionErrorOwned { flags: 0, error_code: short_text("no") }.into();
    let old = SetupConnectionSuccess { used_version: 1, flags: 0 }.into();
    let broken = |reason: &str| Failure::Broken(reason.into());
    let refused = |reason: &str| Failure::Refused(reason.into());
    for (kind, messages, failure, tries_standard_next) in [
        (None, vec![], broken("it sent no answer to the setup within 15 s"), false),
        (None, vec![set_up(0)], broken("it sent no answer to the request for a channel within 15 s"), true),
        (None, vec![set_up(2)], broken("it sent no answer to the request for a channel within 15 s"), false),
        (None, vec![setup_error()], broken("it refused the connection: no"), true),
        (Some(Standard), vec![setup_error()], refused("it refused the connection: no"), false),
        (None, vec![old], refused("it speaks version 1, not 2"), false),
        (Some(Extended), vec![set_up(0), opened(Extended, 33)], refused("the extranonce size 33 is over 32"), false),
        (
            None,
            vec![set_up(0), opened(Extended, 0), standard_job(1), block(CHANNEL, 1)],
            broken("it sent no job for its latest block within 15 s"),
            false,
        ),
    ] {
        let mut harness = Harness::new("", kind);
        let received = messages.into_iter().try_for_each(|message| harness.try_receive(message));
        assert_eq!(received.and_then(|()| harness.wait(15)), Err(failure));
        assert_eq!(harness.session.setup.may_lack_extended_channels(), tries_standard_next);
    }
}
