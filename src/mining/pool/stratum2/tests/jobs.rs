//! Which job runs, and what its headers are made of.

use super::*;
use crate::mining::pow::sha256d;
use channels_sv2::{
    extranonce_manager::ExtranonceAllocator,
    server::{share_accounting::ShareValidationResult, standard::StandardChannel},
};
use mining_sv2::NewExtendedMiningJobOwned;
use template_distribution_sv2::NewTemplateOwned;

fn merkle_root(coinbase: &[u8]) -> [u8; 32] {
    sha256d(&[sha256d(coinbase), counting(64)].concat())
}

#[test]
fn a_future_job_waits_for_the_block_that_names_it_which_voids_all_others() {
    let mut harness = Harness::new("", None);
    harness.receive([set_up(0), opened(Extended, 16), job(CHANNEL, 1, None)]);
    assert_eq!(harness.job_id(), None);
    harness.receive([block(CHANNEL, 1), job(CHANNEL, 2, None), job(CHANNEL, 3, None)]);
    let first = harness.job().unwrap();
    assert_eq!((&*first.id, first.template.header.time()), ("1", TIME.into()));

    harness.receive([job(CHANNEL, 4, Some(TIME + 5))]);
    let second = harness.job().unwrap();
    assert_eq!((&*second.id, second.template.header.time(), first.is_void()), ("4", u64::from(TIME) + 5, false));

    harness.receive([block(CHANNEL, 2)]);
    assert_eq!((harness.job_id(), first.is_void(), second.is_void()), (Some(2), true, true));
    harness.receive([block(CHANNEL, 3)]);
    assert_eq!(harness.job_id(), None);
}

#[test]
fn a_block_may_come_before_its_job_but_not_by_long() {
    let mut harness = Harness::mining("");
    harness.wait(60).unwrap();
    harness.receive([block(CHANNEL, 2)]);
    let has_work =
        [1, 1, 12].map(|seconds| harness.wait(seconds).map(|()| harness.pool.work.lock().healthy_since.is_some()));
    assert_eq!(has_work, [Ok(true), Ok(false), Ok(false)]);
    harness.receive([job(CHANNEL, 2, None)]);
    assert_eq!(harness.job_id(), Some(2));

    harness.receive([block(CHANNEL, 3)]);
    harness.wait(14).unwrap();
    harness.receive([block(CHANNEL, 4)]);
    assert_eq!(harness.wait(1), Err(Failure::Broken("it sent no job for its latest block within 15 s".into())));
}

#[test]
fn only_the_latest_future_jobs_are_kept() {
    for (named, started) in [(2, None), (3, Some(3))] {
        let mut harness = Harness::mining("");
        harness.receive((2..=66).map(|id| job(CHANNEL, id, None)).chain([block(CHANNEL, named)]));
        assert_eq!(harness.job_id(), started);
    }
}

#[test]
fn jobs_come_through_the_group_and_shares_carry_the_channel() {
    let mut harness = Harness::new("", Some(Standard));
    harness.receive([set_up(0), opened(Standard, 0), job(GROUP, 1, None), block(GROUP, 1), job(99, 2, Some(TIME))]);
    let (header, extranonce) = harness.job().unwrap().template.build(0, TIME.into());
    assert_eq!((&header.bytes()[36..68], extranonce.len()), (&merkle_root(b"1<pre>")[..], 0));
    harness.submit(1);
    assert!(
        matches!(harness.outgoing().pop(), Some(Mining::SubmitSharesStandard(share)) if share.channel_id == CHANNEL)
    );

    harness.receive([group(99, &[5, CHANNEL]), group(98, &[5]), job(99, 3, Some(TIME)), job(GROUP, 4, Some(TIME))]);
    assert_eq!(harness.job_id(), Some(3));
    harness.receive([group(99, &[5]), job(99, 5, Some(TIME))]);
    assert_eq!(harness.job_id(), Some(3));
}

#[test]
fn hashes_go_into_the_header_as_they_came_and_a_share_has_the_whole_version() {
    let mut harness = Harness::new("", Some(Standard));
    harness.receive([set_up(0), opened(Standard, 0), standard_job(1), block(CHANNEL, 1)]);
    let job = harness.job().unwrap();
    let header =
        [&[4, 0, 0, 0x20][..], &counting(1), &counting(128), &TIME.to_le_bytes(), &[0x0c, 0xa3, 3, 0x19], &[0; 4]];
    assert_eq!((job.template.header.bytes(), job.target), (&header.concat()[..], Target::one_in(100)));

    harness.submit_variant(1, TIME.into());
    assert!(
        matches!(harness.outgoing().pop(), Some(Mining::SubmitSharesStandard(share)) if share.version == 0x2000_2004)
    );
}

#[test]
fn extranonce_time_and_version_stay_within_what_is_granted() {
    let fixed = NewExtendedMiningJobOwned { version_rolling_allowed: false, ..extended_job(CHANNEL, 1, None) };
    for (keys, flags, job, mask) in [
        ("", 0, job(CHANNEL, 1, None), 0x1fff_e000),
        ("", 1, job(CHANNEL, 1, None), 0),
        ("", 0, Message::Mining(Mining::NewExtendedMiningJob(fixed)), 0),
        ("version_rolling = false", 0, job(CHANNEL, 1, None), 0),
    ] {
        let mut harness = Harness::new(keys, None);
        harness.receive([set_up(flags), opened(Extended, 16), job, block(CHANNEL, 1)]);
        let template = &harness.job().unwrap().template;
        let leads = [0, 30, 9000].map(|age| template.times(Duration::from_secs(age)).end() - u64::from(TIME));
        assert_eq!((template.version_mask, leads), (mask, [0, 30, 7200]));
        harness.submit(1);
        assert!(
            matches!(harness.outgoing().pop(), Some(Mining::SubmitSharesExtended(share)) if share.extranonce.len() == 16)
        );
    }
}

#[test]
fn a_target_binds_jobs_that_start_later_and_a_prefix_those_that_come_later() {
    let mut harness = Harness::mining("");
    let seen = |harness: &Harness| {
        let job = harness.job().unwrap();
        (job.target, job.template.build(0, 0).0.bytes()[36..68].to_vec())
    };
    let expected = |hashes, start: &str| {
        (Target::one_in(hashes), merkle_root(&[start.as_bytes(), &[0; 16], b">"].concat()).to_vec())
    };
    harness.receive([
        job(CHANNEL, 2, None),
        target(Target::one_in(5)),
        target(Target::from_le_bytes([0; 32])),
        prefix(b"new"),
    ]);
    assert_eq!(seen(&harness), expected(100, "1<pre"));
    harness.receive([block(CHANNEL, 2)]);
    assert_eq!(seen(&harness), expected(5, "2<pre"));
    harness.receive([job(CHANNEL, 3, Some(TIME))]);
    assert_eq!(seen(&harness), expected(5, "3<new"));
}

#[test]
fn a_block_may_name_the_running_job() {
    let mut harness = Harness::mining("");
    let seen = |harness: &Harness| {
        harness.job().map(|job| (job.template.header.bytes()[4], job.template.header.time() as u32))
    };
    harness.receive([job(CHANNEL, 2, Some(TIME + 5)), block(CHANNEL, 2)]);
    assert_eq!(seen(&harness), Some((2, TIME)));
    harness.receive([job(CHANNEL, 2, Some(TIME + 5)), block(CHANNEL, 2)]);
    assert_eq!(seen(&harness), Some((2, TIME + 5)));
}

/// A CPU never uses up a header's nonces, so no test of the binary rolls anything.
#[test]
fn the_reference_crates_get_the_same_hash_from_a_rolled_version_and_time() {
    let prefix = ExtranonceAllocator::new(vec![1], 20, 256).unwrap().allocate_standard().unwrap();
    let any_target = bitcoin::Target::from_le_bytes([0xff; 32]);
    let judge =
        StandardChannel::new_for_pool(CHANNEL, "rig".into(), prefix, any_target, 0.0, 1, 1.0, "test".into(), None);
    let mut judge = judge.unwrap();
    let template = NewTemplateOwned {
        template_id: 1,
        future_template: true,
        version: VERSION,
        coinbase_tx_version: 2,
        coinbase_prefix: vec![0x51].try_into().unwrap(),
        coinbase_tx_input_sequence: 0,
        coinbase_tx_value_remaining: 0,
        coinbase_tx_outputs_count: 0,
        coinbase_tx_outputs: Vec::new().try_into().unwrap(),
        coinbase_tx_locktime: 0,
        merkle_path: Vec::new().try_into().unwrap(),
    };
    judge
        .on_new_template(template, vec![bitcoin::TxOut { value: bitcoin::Amount::ZERO, ..bitcoin::TxOut::NULL }])
        .unwrap();
    let job = Message::Mining(Mining::NewMiningJob(judge.get_future_job(1).unwrap().get_job_message().clone()));
    let (prev_hash, target) = (counting(1).into(), [0; 32].into());
    let tip = template_distribution_sv2::SetNewPrevHashOwned {
        template_id: 1,
        prev_hash,
        header_timestamp: TIME,
        n_bits: 0x1903_a30c,
        target,
    };
    judge.on_set_new_prev_hash(tip).unwrap();

    let mut harness = Harness::new("", Some(Standard));
    harness.receive([set_up(0), opened(Standard, 0), job, block(CHANNEL, 1)]);
    let template = &harness.job().unwrap().template;
    let header = harness.submit_variant(template.variants() - 1, *template.times(Duration::MAX / 2).end());
    let Some(Mining::SubmitSharesStandard(share)) = harness.outgoing().pop() else { panic!() };
    assert_eq!((share.version, share.ntime), (0x3fff_e004, TIME + 7200));
    let Ok(ShareValidationResult::Valid(hash)) = judge.validate_share(share) else { panic!() };
    assert_eq!(hash.to_string(), header.proof().hash.to_string());
}
