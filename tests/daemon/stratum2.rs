//! Stratum V2 against a pool whose frames, jobs and verdicts are the reference crates' own.

use crate::support::{
    eventually,
    hashing::Algorithm::{Rshash, Sha256d},
    miner::{Miner, ON_CPU, ON_OPENCL},
    net::{exchange, free_address},
    stratum_pool::StratumPool,
    stratum2_pool::{
        Extended, Rules, Stratum2Pool,
        chain::{EASY_BITS, HARD_BITS},
        wire::{Action, SECRET_KEY, any_frame, authority_key},
    },
};
use common_messages_sv2::ReconnectOwned;
use parsers_sv2::{AnyMessageOwned as Message, CommonMessagesOwned as Common, MiningOwned as Mining};
use std::time::Duration;

fn mine_at(pool: &Stratum2Pool, more_keys: &str) -> Miner {
    Miner::start(&format!("{ON_CPU}{}{more_keys}", pool.section()))
}

/// Through a second job, a new block, a new prefix and a new target, to a block of our own.
fn mine_through_every_change(devices: &str, more_keys: &str, kind: &str, rules: impl FnOnce(&mut Rules)) {
    let pool = Stratum2Pool::with(rules);
    pool.state().rules.batch = 3;
    let mut miner = Miner::start(&format!("{devices}{}{more_keys}", pool.section()));
    pool.expect_shares_of_job(1);
    miner.expect_log(&format!("has opened {kind} channel"));
    pool.send_job(false);
    pool.expect_shares_of_job(2);
    pool.send_job(true);
    pool.expect_shares_of_job(3);

    // The running job keeps its prefix and its target, so an easier target must not be used yet.
    pool.change_prefix();
    pool.set_difficulty(Sha256d.easy() / 4.0);
    pool.expect_shares(12);
    pool.send_job(false);
    pool.expect_shares_of_job(4);
    pool.set_difficulty(Sha256d.easy());
    pool.send_job_as(Some(EASY_BITS), Action::Frame);
    eventually("a block", || !pool.state().ledger.blocks.is_empty());
    let block = pool.state().ledger.blocks[0].clone();
    miner.expect_log(&block);

    // A block is confirmed at once, and with it the rest of its batch.
    let shares = miner.settle()["shares"].take();
    let (valid, stale) = (pool.valid(), pool.state().ledger.stale as u64);
    assert_eq!([&shares["accepted"], &shares["rejected"], &shares["lost"]], [valid, 0, 0]);
    assert!(shares["stale"].as_u64() >= Some(stale) && miner.count("/pools/0/new_blocks") == 2);
    miner.stop();
}

#[test]
fn an_older_pool_need_not_name_a_group_for_an_extended_channel() {
    let pool = Stratum2Pool::with(|rules| rules.extended = Extended::OfferedWithoutGroup);
    let _miner = mine_at(&pool, "channel = 'extended'");
    pool.expect_shares(3);
}

#[test]
fn an_extended_channel_is_mined_through_every_change() {
    mine_through_every_change(ON_OPENCL, "", "an extended", |_| {});
}

#[test]
fn a_standard_channel_is_mined_through_every_change() {
    mine_through_every_change(ON_CPU, "channel = 'standard'", "a standard", |_| {});
}

#[test]
fn a_pool_that_refuses_an_extended_channel_is_mined_on_a_standard_one_through_its_group() {
    mine_through_every_change(ON_CPU, "", "a standard", |rules| rules.extended = Extended::Refused);
}

#[test]
fn a_pool_that_hangs_up_on_an_extended_channel_is_asked_for_standard_jobs() {
    let pool = Stratum2Pool::with(|rules| rules.extended = Extended::HungUpOn);
    let _miner = mine_at(&pool, "");
    pool.expect_shares(2);
    let flags = Vec::from_iter(pool.state().received.iter().filter_map(|message| match message {
        Message::Common(Common::SetupConnection(setup)) => Some(setup.flags),
        _ => None,
    }));
    assert_eq!(flags, [0, 1]);
}

#[test]
fn a_refused_channel_is_named_and_left_to_cool() {
    let pool = Stratum2Pool::with(|rules| (rules.extended, rules.offers_standard) = (Extended::Refused, false));
    mine_at(&pool, "").expect_log(
        "an extended channel (unsupported-channel) and a standard channel (unknown-user); trying again in 30",
    );
    mine_at(&pool, "channel = 'extended'")
        .expect_log("it refused to open an extended channel (unsupported-channel); trying");
}

#[test]
fn a_wrong_key_and_a_wrong_clock_are_both_named() {
    let pool = Stratum2Pool::start();
    for (secret_key, clock_lead, cause) in [
        ([8; 32], 0, "is not signed by the authority key in the URL, so either that key is wrong"),
        (SECRET_KEY, 330, "its certificate begins in 5"),
        (SECRET_KEY, -3930, "its certificate has been over for 5"),
    ] {
        pool.state().rules.secret_key = secret_key;
        pool.state().rules.clock_lead = clock_lead;
        let miner = mine_at(&pool, "");
        miner.expect_log(cause);
        let log = miner.log();
        assert!(log.contains("clock") && log.contains("authority key") && !log.contains(&authority_key(&SECRET_KEY)));
    }
    assert!(pool.state().received.is_empty());

    pool.state().rules.clock_lead = 5;
    let _miner = mine_at(&pool, "");
    pool.expect_shares(1);
}

#[test]
fn a_pool_is_taken_on_trust_only_on_request() {
    let pool = Stratum2Pool::with(|rules| rules.secret_key = [8; 32]);
    let keyless = format!("{ON_CPU}{}", pool.section().replace(&authority_key(&SECRET_KEY), ""));
    let mut refused = Miner::start(&keyless);
    assert_eq!((refused.exit_code(), pool.state().connections_made), (78, 0));
    refused.expect_log("the pool's authority key is missing");

    let miner = Miner::start(&format!("{keyless}allow_unauthenticated = true"));
    pool.expect_shares(1);
    miner.expect_log("its identity is not checked");
}

#[test]
fn silence_about_shares_is_no_failure_and_they_are_lost_only_with_the_connection() {
    let pool = Stratum2Pool::with(|rules| rules.batch = usize::MAX);
    let miner = mine_at(&pool, "submit_timeout_seconds = 1");
    miner.expect_log("has not confirmed a share from 1 s ago");
    pool.expect_shares(10);
    let status = miner.status();
    assert_eq!([&status["pools"][0]["failures"], &status["shares"]["accepted"], &status["shares"]["lost"]], [0; 3]);

    let sent = pool.valid() as u64;
    pool.state().rules.batch = 1;
    pool.act(Action::Close);
    miner.expect_more("/shares/accepted", 1);
    assert!(miner.settle()["shares"]["lost"].as_u64() >= Some(sent));
}

#[test]
fn a_count_of_shares_is_reached_though_it_does_not_fill_a_batch() {
    let pool = Stratum2Pool::with(|rules| rules.batch = 4);
    let url = format!("stratum2+tcp://{}/{}", pool.address, authority_key(&SECRET_KEY));
    let mut miner = Miner::command_line(&format!("-a sha256d -o {url} -u rig -p x -d cpu -t 1 --shares 5"));
    assert_eq!(miner.exit_code(), 0);
    assert!(pool.valid() >= 8);
}

#[test]
fn the_guessed_hash_rate_is_corrected_and_the_next_connection_knows_it() {
    let pool = Stratum2Pool::start();
    let rates = || {
        Vec::from_iter(pool.state().received.iter().filter_map(|message| match message {
            Message::Mining(Mining::OpenExtendedMiningChannel(request)) => Some(request.nominal_hash_rate),
            Message::Mining(Mining::UpdateChannel(update)) => Some(update.nominal_hash_rate),
            _ => None,
        }))
    };
    let _miner = mine_at(&pool, "");
    eventually("a correction", || rates().len() == 2);
    pool.act(Action::Close);
    eventually("another channel", || rates().len() == 3);
    let [guess, measured @ ..] = &rates()[..] else { unreachable!() };
    assert!(*guess == 1e9 && measured.iter().all(|rate| (1e3..5e8).contains(rate)), "{measured:?}");
}

#[test]
fn a_reconnect_stays_on_the_host_and_keeps_the_key() {
    let [first, second, impostor] =
        [SECRET_KEY, SECRET_KEY, [8; 32]].map(|key| Stratum2Pool::with(|rules| rules.secret_key = key));
    let send_on = |from: &Stratum2Pool, host: &str, to: &Stratum2Pool| {
        let request = ReconnectOwned { new_host: host.try_into().unwrap(), new_port: to.address.port() };
        from.notify(Message::Common(Common::Reconnect(request)));
    };
    let miner = mine_at(&first, "");
    first.expect_shares(1);
    send_on(&first, "127.0.0.2", &second);
    miner.expect_log("refusing a redirect to another host, 127.0.0.2");
    first.expect_shares(1);

    send_on(&first, "", &second);
    second.expect_shares(1);
    assert_eq!(miner.count("/pools/0/failures"), 0);
    send_on(&second, "127.0.0.1", &impostor);
    miner.expect_log("is not signed by the authority key");
    assert!(impostor.state().received.is_empty());
}

#[test]
fn frames_survive_any_split_and_unknown_ones_are_skipped() {
    let pool = Stratum2Pool::start();
    let miner = mine_at(&pool, "");
    pool.expect_shares(1);
    // Around the size of one encrypted chunk, and at the limit.
    for length in [0, 1, 65_518, 65_519, 65_520, 2 * 65_519, 1 << 20] {
        pool.act(Action::Frame(any_frame(0, 0x6f, &vec![7; length])));
    }
    pool.act(Action::Frame(any_frame(0x4002, 0x20, b"a known type in another extension")));
    // Shares and ticks cancel the miner's read many times within these frames.
    pool.send_job_as(Some(HARD_BITS), |frame| Action::Trickle(frame, 1, Duration::from_millis(2)));
    pool.expect_shares_of_job(2);
    assert_eq!(miner.count("/pools/0/failures"), 0);
}

#[test]
fn a_bad_frame_ends_the_connection_by_name() {
    let pool = Stratum2Pool::start();
    let miner = mine_at(&pool, "");
    for (action, cause) in [
        // Only the header is sent.
        (
            Action::Trickle(any_frame(0, 0x6f, &vec![0; (1 << 20) + 1]), 22, Duration::from_secs(9999)),
            "a frame of over 1048576 bytes",
        ),
        (Action::Noise(vec![0; 22]), "a frame that cannot be decrypted"),
        (Action::Frame(any_frame(0x8000, 0x20, &[1; 9])), "a malformed "),
        (Action::Frame(any_frame(0x8000, 0x18, b"\x07\0\0\0\x05\x1b[2J\n")), "it closed the channel: "),
    ] {
        eventually("a channel", || pool.is_mined());
        let connections = pool.state().connections_made;
        pool.act(action);
        miner.expect_log(cause);
        eventually("another connection", || pool.state().connections_made > connections);
    }
    pool.expect_shares(1);
    assert!(!miner.log().contains('\x1b'));
}

#[test]
fn a_flood_of_the_largest_messages_holds_up_neither_the_monitors_nor_a_stop() {
    let pool = Stratum2Pool::start();
    let mut miner = mine_at(&pool, "");
    pool.expect_shares(1);
    let before = miner.peak_kilobytes();
    let every_channel = [&[9, 0, 0, 0, 0xff, 0xff][..], &[1; 4 * 65_535]].concat();
    let flood = || (0..100).for_each(|_| pool.act(Action::Frame(any_frame(0, 0x25, &every_channel))));
    flood();
    pool.send_job(false);
    pool.expect_shares_of_job(2);
    flood();
    assert_eq!(miner.count("/pools/0/failures"), 0);
    println!("{before} kB before, and {} kB at the peak", miner.peak_kilobytes());
    assert!(miner.peak_kilobytes() < before + 32 * 1024);
    miner.stop();
}

#[test]
fn it_fails_over_to_and_from_other_protocols_and_the_monitors_show_it() {
    let (mut main, backup) = (Stratum2Pool::start(), StratumPool::start(Rshash));
    let (metrics, cgminer) = (free_address(), free_address());
    let miner = mine_at(
        &main,
        &format!(
            "{}[failover]\nreturn_after_seconds = 1\n[monitor]\nprometheus = '{metrics}'\ncgminer = '{cgminer}'",
            backup.section()
        ),
    );
    main.expect_shares(1);
    main.go_down();
    backup.expect_shares(1);
    main.come_up();
    miner.expect_more("/pools/0/shares/accepted", 2);

    let (url, pool) = (format!("stratum2+tcp://{}", main.address), miner.status()["pools"][0].take());
    assert_eq!([&pool["protocol"], &pool["url"], &pool["state"]], ["stratum2", &url, "active"]);
    assert!(pool["chain"]["height"] == 800_000 && pool["rolls_version"] == true);
    let pools = exchange(cgminer, "pools");
    assert!(pools.split('|').any(|pool| pool.contains(&url) && pool.contains("Stratum Active=true")), "{pools}");
    let shown = [miner.run("status"), exchange(metrics, "GET /metrics HTTP/1.0\r\n\r\n"), pools, miner.log()];
    let place = main.address.to_string();
    assert!(shown.iter().all(|text| text.contains(&place) && !text.contains(&authority_key(&SECRET_KEY))));
    miner.run(&format!("switch {url}/{}", authority_key(&SECRET_KEY)));
}

#[test]
fn check_connects_and_a_wrong_version_of_stratum_is_named() {
    let (new, old) = (Stratum2Pool::with(|rules| rules.extended = Extended::Ignored), StratumPool::start(Sha256d));
    let mut check = Miner::spawn(
        "check --connect reaperd.toml -d opencl:9:9",
        &(new.section() + "idle_timeout_seconds = 6"),
        |_| {},
    );
    assert_eq!((check.exit_code(), new.valid()), (0, 0));
    check.expect_log("over Stratum V2 as rig\n  ok");
    check.expect_log("this config would not start here: the device opencl:9:9 was not found");

    let as_old = new.section().replace("stratum2+", "stratum+");
    let as_new = new.section().replace(&new.address.to_string(), &old.address.to_string());
    let mut check =
        Miner::spawn("check --connect reaperd.toml", &(as_old + "idle_timeout_seconds = 6\n" + &as_new), |_| {});
    assert_eq!(check.exit_code(), 1);
    check.expect_log("the URL ends in a Stratum V2 key, but its scheme means V1");
    check.expect_log("a Stratum V2 port needs stratum2+tcp://");
    check.expect_log("it does not seem to speak Stratum V2 on this port");
}

#[test]
fn the_demo_pool_serves_both_kinds_of_channel() {
    let address = free_address();
    let arguments =
        format!("demo-pool -a sha256d --listen {address} --block-seconds 1 --difficulty {}", Sha256d.easy());
    let mut pool = Miner::command_line(&arguments);
    pool.expect_log("stratum2+tcp://");
    let url = pool.log().split_whitespace().find(|word| word.starts_with("stratum2+")).unwrap().to_owned();
    for kind in ["extended", "standard"] {
        let miner = Miner::start(&format!(
            "{ON_CPU}[[pool]]\nurl = '{url}'\nalgorithm = 'sha256d'\nuser = 'rig'\nchannel = '{kind}'"
        ));
        miner.expect_more("/pools/0/new_blocks", 1);
        miner.expect_more("/shares/accepted", 3);
    }
    pool.stop();
    assert!(pool.log().contains("invalid 0, duplicate 0"));
}
