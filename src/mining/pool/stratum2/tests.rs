//! The session's rules, with the clock in hand.

use super::{
    frame::{Message, short_text},
    session::Session,
};
use crate::mining::{
    pool::{
        conversation::Conversation,
        failure::Failure,
        fuzz::{any_share, stratum2_pool},
        link::{Link, Pool},
        settings::ChannelKind::{self, Extended, Standard},
    },
    pow::{Header, Proof, Target, sha256d},
    shares::{Account, Ledger},
    work::{Job, Work},
};
use binary_sv2::Sv2OptionOwned;
use channels_sv2::{
    extranonce_manager::ExtranonceAllocator,
    server::{share_accounting::ShareValidationResult, standard::StandardChannel},
};
use common_messages_sv2::{SetupConnectionErrorOwned, SetupConnectionSuccess};
use mining_sv2::*;
use parsers_sv2::MiningOwned as Mining;
use std::{
    array,
    sync::Arc,
    time::{Duration, Instant},
};
use template_distribution_sv2::NewTemplateOwned;

const CHANNEL: u32 = 7;
const GROUP: u32 = 3;
const TIME: u32 = 1_800_000_000;
const VERSION: u32 = 0x2000_0004;

/// It reads differently in any other order.
fn counting(first: u8) -> [u8; 32] {
    array::from_fn(|i| first + i as u8)
}

fn set_up(flags: u32) -> Message {
    SetupConnectionSuccess { used_version: 2, flags }.into()
}

fn opened(kind: ChannelKind, extranonce_size: u16) -> Message {
    let (request_id, channel_id, group_channel_id) = (1, CHANNEL, GROUP);
    let (target, extranonce_prefix) = (Target::one_in(100).to_le_bytes().into(), b"pre".to_vec().try_into().unwrap());
    Message::Mining(match kind {
        Extended => Mining::OpenExtendedMiningChannelSuccess(OpenExtendedMiningChannelSuccessOwned {
            request_id,
            channel_id,
            target,
            extranonce_size,
            extranonce_prefix,
            group_channel_id,
        }),
        Standard => Mining::OpenStandardMiningChannelSuccess(OpenStandardMiningChannelSuccessOwned {
            request_id,
            channel_id,
            target,
            extranonce_prefix,
            group_channel_id,
        }),
    })
}

fn extended_job(channel_id: u32, job_id: u32, min_ntime: Option<u32>) -> NewExtendedMiningJobOwned {
    NewExtendedMiningJobOwned {
        channel_id,
        job_id,
        min_ntime: Sv2OptionOwned::new(min_ntime),
        version: VERSION,
        version_rolling_allowed: true,
        merkle_path: vec![counting(64).into()].try_into().unwrap(),
        coinbase_tx_prefix: format!("{job_id}<").into_bytes().try_into().unwrap(),
        coinbase_tx_suffix: b">".to_vec().try_into().unwrap(),
    }
}

fn job(to: u32, id: u32, min_ntime: Option<u32>) -> Message {
    Message::Mining(Mining::NewExtendedMiningJob(extended_job(to, id, min_ntime)))
}

fn standard_job(job_id: u32) -> Message {
    let (min_ntime, merkle_root) = (Sv2OptionOwned::new(None), counting(128).into());
    Message::Mining(Mining::NewMiningJob(NewMiningJobOwned {
        channel_id: CHANNEL,
        job_id,
        min_ntime,
        version: VERSION,
        merkle_root,
    }))
}

fn block(channel_id: u32, job_id: u32) -> Message {
    let (prev_hash, nbits) = (counting(job_id as u8).into(), 0x1903_a30c);
    Message::Mining(Mining::SetNewPrevHash(SetNewPrevHashOwned {
        channel_id,
        job_id,
        prev_hash,
        min_ntime: TIME,
        nbits,
    }))
}

fn target(target: Target) -> Message {
    Message::Mining(Mining::SetTarget(SetTargetOwned {
        channel_id: CHANNEL,
        maximum_target: target.to_le_bytes().into(),
    }))
}

fn prefix(bytes: &[u8]) -> Message {
    let extranonce_prefix = bytes.to_vec().try_into().unwrap();
    Message::Mining(Mining::SetExtranoncePrefix(SetExtranoncePrefixOwned { channel_id: CHANNEL, extranonce_prefix }))
}

fn group(group_channel_id: u32, members: &[u32]) -> Message {
    let channel_ids = members.to_vec().try_into().unwrap();
    Message::Mining(Mining::SetGroupChannel(SetGroupChannelOwned { group_channel_id, channel_ids }))
}

fn confirmation(last_sequence_number: u32, new_submits_accepted_count: u32) -> Message {
    let batch = SubmitSharesSuccess {
        channel_id: CHANNEL,
        last_sequence_number,
        new_submits_accepted_count,
        new_shares_sum: 0,
    };
    Message::Mining(Mining::SubmitSharesSuccess(batch))
}

fn refusal(sequence_number: u32, code: &str) -> Message {
    let refusal = SubmitSharesErrorOwned { channel_id: CHANNEL, sequence_number, error_code: short_text(code) };
    Message::Mining(Mining::SubmitSharesError(refusal))
}

struct Bench<'a> {
    session: Session<'a>,
    pool: Arc<Pool>,
    account: Arc<Account>,
    now: Instant,
}

impl<'a> Bench<'a> {
    fn new(link: &'a mut Link, kind: Option<ChannelKind>) -> Self {
        let (pool, account, now) =
            (link.pool.clone(), Ledger::new(Default::default()).open_account("test"), Instant::now());
        Self { session: Session::new(link, kind, 1, now), pool, account, now }
    }

    /// With job 1 running on an extended channel.
    fn mining(link: &'a mut Link) -> Self {
        let mut bench = Self::new(link, None);
        bench.hear([set_up(0), opened(Extended, 16), job(CHANNEL, 1, None), block(CHANNEL, 1)]);
        bench.said();
        bench
    }

    fn try_to_hear(&mut self, message: Message) -> Result<(), Failure> {
        self.session.receive(Some(message), self.now)
    }

    #[track_caller]
    fn hear(&mut self, messages: impl IntoIterator<Item = Message>) {
        messages.into_iter().try_for_each(|message| self.try_to_hear(message)).unwrap();
    }

    fn wait(&mut self, seconds: u64) -> Result<(), Failure> {
        self.now += Duration::from_secs(seconds);
        self.session.tick(self.now)
    }

    fn said(&mut self) -> Vec<Mining> {
        let of_mining = |message| if let Message::Mining(message) = message { Some(message) } else { None };
        self.session.take_output().0.into_iter().filter_map(of_mining).collect()
    }

    fn job(&self) -> Option<Arc<Job>> {
        self.pool.offer.lock().job.clone().filter(|job| !job.is_void())
    }

    fn job_id(&self) -> Option<u32> {
        self.job().map(|job| job.id.parse().unwrap())
    }

    fn submit(&mut self, count: usize) {
        (0..count).for_each(|_| self.session.submit(any_share(&self.pool, &self.account).unwrap(), self.now));
    }

    /// As when the nonces of the job's first header are used up.
    fn submit_variant(&mut self, variant: u64, time: u64) -> Header {
        let (job, mut share) = (self.job().unwrap(), any_share(&self.pool, &self.account).unwrap());
        let (header, extranonce) = job.template.build(variant, time);
        share.work = Arc::new(Work { job, header, extranonce });
        self.session.submit(share, self.now);
        header
    }

    /// Accepted, rejected, stale and lost.
    fn counts(&self) -> [u64; 4] {
        let tally = self.account.tally(None);
        [tally.accepted, tally.rejected, tally.stale, tally.lost]
    }
}

fn link(more_keys: &str) -> Link {
    Link::new(stratum2_pool(more_keys))
}

fn merkle_root(coinbase: &[u8]) -> [u8; 32] {
    sha256d(&[sha256d(coinbase), counting(64)].concat())
}

#[test]
fn a_future_job_waits_for_the_block_that_names_it_which_voids_all_others() {
    let mut link = link("");
    let mut bench = Bench::new(&mut link, None);
    bench.hear([set_up(0), opened(Extended, 16), job(CHANNEL, 1, None)]);
    assert_eq!(bench.job_id(), None);
    bench.hear([block(CHANNEL, 1), job(CHANNEL, 2, None), job(CHANNEL, 3, None)]);
    let first = bench.job().unwrap();
    assert_eq!((&*first.id, first.template.header.time()), ("1", TIME.into()));

    bench.hear([job(CHANNEL, 4, Some(TIME + 5))]);
    let second = bench.job().unwrap();
    assert_eq!((&*second.id, second.template.header.time(), first.is_void()), ("4", u64::from(TIME) + 5, false));

    bench.hear([block(CHANNEL, 2)]);
    assert_eq!((bench.job_id(), first.is_void(), second.is_void()), (Some(2), true, true));
    bench.hear([block(CHANNEL, 3)]);
    assert_eq!(bench.job_id(), None);
}

#[test]
fn a_block_may_come_before_its_job_but_not_by_long() {
    let mut link = link("");
    let mut bench = Bench::mining(&mut link);
    bench.wait(60).unwrap();
    bench.hear([block(CHANNEL, 2)]);
    let offers =
        [1, 1, 12].map(|seconds| bench.wait(seconds).map(|()| bench.pool.offer.lock().healthy_since.is_some()));
    assert_eq!(offers, [Ok(true), Ok(false), Ok(false)]);
    bench.hear([job(CHANNEL, 2, None)]);
    assert_eq!(bench.job_id(), Some(2));

    bench.hear([block(CHANNEL, 3)]);
    bench.wait(14).unwrap();
    bench.hear([block(CHANNEL, 4)]);
    assert_eq!(bench.wait(1), Err(Failure::Broken("it sent no job for its latest block within 15 s".into())));
}

#[test]
fn only_the_latest_future_jobs_are_kept() {
    for (named, started) in [(2, None), (3, Some(3))] {
        let mut link = link("");
        let mut bench = Bench::mining(&mut link);
        bench.hear((2..=66).map(|id| job(CHANNEL, id, None)).chain([block(CHANNEL, named)]));
        assert_eq!(bench.job_id(), started);
    }
}

#[test]
fn jobs_come_through_the_group_and_shares_carry_the_channel() {
    let mut link = link("");
    let mut bench = Bench::new(&mut link, Some(Standard));
    bench.hear([set_up(0), opened(Standard, 0), job(GROUP, 1, None), block(GROUP, 1), job(99, 2, Some(TIME))]);
    let (header, extranonce) = bench.job().unwrap().template.build(0, TIME.into());
    assert_eq!((&header.bytes()[36..68], extranonce.len()), (&merkle_root(b"1<pre>")[..], 0));
    bench.submit(1);
    assert!(matches!(bench.said().pop(), Some(Mining::SubmitSharesStandard(share)) if share.channel_id == CHANNEL));

    bench.hear([group(99, &[5, CHANNEL]), group(98, &[5]), job(99, 3, Some(TIME)), job(GROUP, 4, Some(TIME))]);
    assert_eq!(bench.job_id(), Some(3));
    bench.hear([group(99, &[5]), job(99, 5, Some(TIME))]);
    assert_eq!(bench.job_id(), Some(3));
}

#[test]
fn hashes_go_into_the_header_as_they_came_and_a_share_has_the_whole_version() {
    let mut link = link("");
    let mut bench = Bench::new(&mut link, Some(Standard));
    bench.hear([set_up(0), opened(Standard, 0), standard_job(1), block(CHANNEL, 1)]);
    let job = bench.job().unwrap();
    let header =
        [&[4, 0, 0, 0x20][..], &counting(1), &counting(128), &TIME.to_le_bytes(), &[0x0c, 0xa3, 3, 0x19], &[0; 4]];
    assert_eq!((job.template.header.bytes(), job.target), (&header.concat()[..], Target::one_in(100)));

    bench.submit_variant(1, TIME.into());
    assert!(matches!(bench.said().pop(), Some(Mining::SubmitSharesStandard(share)) if share.version == 0x2000_2004));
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
        let mut link = link(keys);
        let mut bench = Bench::new(&mut link, None);
        bench.hear([set_up(flags), opened(Extended, 16), job, block(CHANNEL, 1)]);
        let template = &bench.job().unwrap().template;
        let leads = [0, 30, 9000].map(|age| template.times(Duration::from_secs(age)).end() - u64::from(TIME));
        assert_eq!((template.version_mask, leads), (mask, [0, 30, 7200]));
        bench.submit(1);
        assert!(
            matches!(bench.said().pop(), Some(Mining::SubmitSharesExtended(share)) if share.extranonce.len() == 16)
        );
    }
}

#[test]
fn a_target_binds_jobs_that_start_later_and_a_prefix_those_that_come_later() {
    let mut link = link("");
    let mut bench = Bench::mining(&mut link);
    let seen = |bench: &Bench| {
        let job = bench.job().unwrap();
        (job.target, job.template.build(0, 0).0.bytes()[36..68].to_vec())
    };
    let expected = |hashes, start: &str| {
        (Target::one_in(hashes), merkle_root(&[start.as_bytes(), &[0; 16], b">"].concat()).to_vec())
    };
    bench.hear([
        job(CHANNEL, 2, None),
        target(Target::one_in(5)),
        target(Target::from_le_bytes([0; 32])),
        prefix(b"new"),
    ]);
    assert_eq!(seen(&bench), expected(100, "1<pre"));
    bench.hear([block(CHANNEL, 2)]);
    assert_eq!(seen(&bench), expected(5, "2<pre"));
    bench.hear([job(CHANNEL, 3, Some(TIME))]);
    assert_eq!(seen(&bench), expected(5, "3<new"));
}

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

#[test]
fn a_block_may_name_the_running_job() {
    let mut link = link("");
    let mut bench = Bench::mining(&mut link);
    let seen =
        |bench: &Bench| bench.job().map(|job| (job.template.header.bytes()[4], job.template.header.time() as u32));
    bench.hear([job(CHANNEL, 2, Some(TIME + 5)), block(CHANNEL, 2)]);
    assert_eq!(seen(&bench), Some((2, TIME)));
    bench.hear([job(CHANNEL, 2, Some(TIME + 5)), block(CHANNEL, 2)]);
    assert_eq!(seen(&bench), Some((2, TIME + 5)));
}

#[test]
fn a_guess_that_was_far_too_high_opens_the_channel_again_once_and_a_pause_changes_no_rate() {
    let mut link = link("");
    let mut bench = Bench::mining(&mut link);
    let (task, measure) = (bench.pool.task.clone(), bench.pool.config.algorithm.measure());
    (0..4).for_each(|second| task.meter.lock().add(measure, 5000, bench.now + Duration::from_secs(second)));
    bench.wait(60).unwrap();
    assert!(matches!(&bench.said()[..], [Mining::UpdateChannel(update)] if update.nominal_hash_rate == 5000.0));

    bench.hear([target(Target::one_in(13))]);
    assert!(bench.wait(1).is_ok() && bench.said().is_empty());
    bench.hear([target(Target::one_in(12))]);
    bench.wait(1).unwrap();
    let [Mining::CloseChannel(_), Mining::OpenExtendedMiningChannel(request)] = &bench.said()[..] else { panic!() };
    assert_eq!((request.nominal_hash_rate, bench.job_id()), (5000.0, None));

    bench.hear([opened(Extended, 16), job(CHANNEL, 1, None), block(CHANNEL, 1), target(Target::one_in(1))]);
    assert!(bench.wait(1).is_ok() && bench.said().is_empty() && bench.job_id() == Some(1));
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

    let mut link = link("");
    let mut bench = Bench::new(&mut link, Some(Standard));
    bench.hear([set_up(0), opened(Standard, 0), job, block(CHANNEL, 1)]);
    let template = &bench.job().unwrap().template;
    let header = bench.submit_variant(template.variants() - 1, *template.times(Duration::MAX / 2).end());
    let Some(Mining::SubmitSharesStandard(share)) = bench.said().pop() else { panic!() };
    assert_eq!((share.version, share.ntime), (0x3fff_e004, TIME + 7200));
    let Ok(ShareValidationResult::Valid(hash)) = judge.validate_share(share) else { panic!() };
    assert_eq!(hash.to_string(), header.proof().hash.to_string());
}

#[test]
fn a_quiet_pool_is_nudged_before_it_is_left() {
    let mut link = link("suggest_difficulty = 1000");
    let mut bench = Bench::mining(&mut link);
    let rates_after = |bench: &mut Bench, seconds| {
        bench.wait(seconds).unwrap();
        let rate = |message| if let Mining::UpdateChannel(update) = message { update.nominal_hash_rate } else { 0.0 };
        Vec::from_iter(bench.said().into_iter().map(rate).map(|rate| (rate / 1e9).round()))
    };
    for _ in 0..2 {
        bench.hear([target(Target::one_in(5))]);
        // Difficulty 1,000 takes 4,295 billion hashes, and a share is due every 10 s.
        assert_eq!([89, 1, 89].map(|seconds| rates_after(&mut bench, seconds)), [vec![], vec![430.0], vec![]]);
    }
    bench.session.receive(None, bench.now).unwrap();
    assert_eq!(bench.wait(1), Err(Failure::Broken("it has been silent for 180 s".into())));
}

#[test]
fn an_opening_that_cannot_work_is_named() {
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
        let mut link = link("");
        let mut bench = Bench::new(&mut link, kind);
        let heard = messages.into_iter().try_for_each(|message| bench.try_to_hear(message));
        assert_eq!(heard.and_then(|()| bench.wait(15)), Err(failure));
        assert_eq!(bench.session.opening.may_lack_extended_channels(), tries_standard_next);
    }
}
