//! Random faults by the hundred: at two pools, and at a node and its disk.

use crate::support::{
    eventually,
    hashing::Algorithm::{Rshash, Sha256d},
    miner::{Miner, ON_CPU_AT_FULL_LOAD, saved_files},
    mock_node::{Fault, MockNode},
    pause,
    pool::{Pool, Protocol},
    stratum_pool::{Action, StratumPool},
    stratum2_pool::{Extended, Stratum2Pool, chain::HARD_BITS, wire},
};
use bitcoin::{Block, consensus::encode::deserialize_hex};
use serde_json::{Value, json};
use std::{fs, os::unix::fs::symlink, time::Duration};

const MAX_FAULTS: u32 = 1000;
/// After this many, the miner's memory must stop growing.
const WARM_UP_FAULTS: u32 = 250;

fn inject_fault(pool: &StratumPool, random: &mut fastrand::Rng) {
    let stall = |ms| Action::Stall(Duration::from_millis(ms));
    match random.u8(..6) {
        0 => pool.act(Action::Close),
        1 => pool.act(stall(random.u64(..100))),
        2 => pool.send_job_as(random.bool(), |line| {
            let (start, end) = line.split_at(random.usize(..line.len()));
            vec![Action::Write(start.into()), stall(5), Action::Write(end.into())]
        }),
        3 => pool.send_job_as(random.bool(), |line| {
            vec![Action::Write([&line[..random.usize(..line.len() - 2)], b"\n"].concat())]
        }),
        4 => pool.act(Action::Write(Vec::from_iter((0..random.usize(..3000)).map(|_| random.u8(..)).chain(*b"\n")))),
        _ => (0..random.u8(..200)).for_each(|_| pool.send_job(random.bool())),
    }
}

fn start_soak(sections: &str) -> Miner {
    Miner::start(&format!("{ON_CPU_AT_FULL_LOAD}{sections}[failover]\nreturn_after_seconds = 1\ncool_down_seconds = 1"))
}

/// Goes on past `faults` until every pool has had a share. Returns the miner's memory after `WARM_UP_FAULTS`.
fn inject_faults<P: Protocol>(
    miner: &Miner,
    pools: &[Pool<P>],
    faults: u32,
    is_mined: fn(&Pool<P>) -> bool,
    inject: fn(&Pool<P>, &mut fastrand::Rng),
) -> Option<u64> {
    let (mut random, mut warm_kilobytes) = (fastrand::Rng::with_seed(2011), None);
    for fault in (0..MAX_FAULTS).take_while(|&fault| fault < faults || pools.iter().any(|pool| pool.valid() == 0)) {
        eventually("a connection", || pools.iter().any(is_mined));
        let connected = Vec::from_iter(pools.iter().filter(|pool| is_mined(pool)));
        inject(random.choice(connected).unwrap_or(&pools[0]), &mut random);
        pause(0.04);
        if fault == WARM_UP_FAULTS {
            warm_kilobytes = Some(miner.resident_kilobytes());
        }
    }
    warm_kilobytes
}

/// `status` is the miner's once it has settled, and `valid` is each pool's own count.
fn check_counts(mut miner: Miner, status: Value, valid: [usize; 2], warm_kilobytes: Option<u64>) {
    let kilobytes = miner.resident_kilobytes();
    println!("{warm_kilobytes:?} kB after the warm-up and {kilobytes} kB at the end; {}", status["shares"]);
    let count = |name: &str| status["shares"][name].as_u64().unwrap() as usize;
    assert!((count("accepted")..=count("accepted") + count("lost")).contains(&valid.iter().sum()));
    assert!(!valid.contains(&0) && count("rejected") + count("hardware_errors") == 0);
    assert!(warm_kilobytes.is_none_or(|warm| kilobytes < warm + 3072));
    miner.stop();
}

#[test]
fn sixty_faults_spoil_no_share() {
    soak_stratum(60);
}

#[test]
#[ignore = "slow: tests/run --full"]
fn full_a_thousand_faults_spoil_no_share_and_leak_nothing() {
    soak_stratum(MAX_FAULTS);
}

fn soak_stratum(faults: u32) {
    let pools = [Sha256d, Rshash].map(StratumPool::start);
    let miner = start_soak(&pools.each_ref().map(StratumPool::section).concat());
    pools[0].expect_shares(1);
    let warm_kilobytes = inject_faults(&miner, &pools, faults, StratumPool::is_mined, inject_fault);
    pools.iter().for_each(|pool| pool.send_job(true));
    miner.expect_more("/shares/accepted", 20);
    let status = miner.settle();
    check_counts(miner, status, pools.each_ref().map(StratumPool::valid), warm_kilobytes);
}

fn inject_stratum2_fault(pool: &Stratum2Pool, random: &mut fastrand::Rng) {
    let new_bits = random.bool().then_some(HARD_BITS);
    let noise = Vec::from_iter((0..random.usize(22..3000)).map(|_| random.u8(..)));
    match random.u8(..9) {
        0 => pool.act(wire::Action::Close),
        1 => pool.act(wire::Action::Stall(Duration::from_millis(random.u64(..100)))),
        2 => pool
            .send_job_as(new_bits, |frame| wire::Action::Trickle(frame, random.usize(9..99), Duration::from_millis(1))),
        3 => pool.send_job_as(new_bits, |frame| {
            wire::Action::Frame(wire::any_frame(0x8000, frame[2], &frame[6..random.usize(6..frame.len())]))
        }),
        4 => pool.act(wire::Action::Noise(noise)),
        5 => pool.act(wire::Action::Frame(wire::any_frame(random.u16(1..0x8000), random.u8(..), &noise))),
        6 => pool.change_prefix(),
        7 => pool.set_difficulty(8.0 * Sha256d.easy() / f64::from(random.u8(4..16))),
        _ => (0..random.u8(..200)).for_each(|_| pool.send_job(random.bool())),
    }
}

#[test]
fn sixty_faults_over_stratum2_spoil_no_share() {
    soak_stratum2(60);
}

#[test]
#[ignore = "slow: tests/run --full"]
fn full_a_thousand_faults_over_stratum2_spoil_no_share_and_leak_nothing() {
    soak_stratum2(MAX_FAULTS);
}

fn soak_stratum2(faults: u32) {
    let mut pools = [Extended::Offered, Extended::Refused]
        .map(|extended| Stratum2Pool::with(|rules| (rules.extended, rules.batch) = (extended, 3)));
    let miner = start_soak(&pools.each_ref().map(Stratum2Pool::section).concat());
    pools[0].expect_shares(1);
    let warm_kilobytes = inject_faults(&miner, &pools, faults, Stratum2Pool::is_mined, inject_stratum2_fault);
    miner.expect_more("/shares/accepted", 20);
    // The last batches end only with their connections.
    miner.run("pause");
    pools.iter_mut().for_each(Stratum2Pool::go_down);
    let status = miner.settle();
    check_counts(miner, status, pools.each_ref().map(Stratum2Pool::valid), warm_kilobytes);
}

fn node_fault(random: &mut fastrand::Rng) -> Fault {
    match random.u8(..8) {
        0 => Fault::HangUp,
        1 => Fault::HangUpAfterwards,
        2 => Fault::error(503, -32603, "busy"),
        3 => Fault::error(429, -1, "slow down"),
        4 => Fault::error(500, -28, "Loading block index"),
        5 => Fault::Reply(500, "Work queue depth exceeded".into()),
        6 => Fault::Reply(200, String::from_iter((0..random.usize(..99)).map(|_| random.char(..)))),
        _ => Fault::result(json!({})),
    }
}

#[test]
fn sixty_faults_in_the_node_and_the_disk_lose_no_block() {
    soak_node(60);
}

#[test]
#[ignore = "slow: tests/run --full"]
fn full_six_hundred_faults_in_the_node_and_the_disk_lose_no_block() {
    let [found, unsaved, postponed] = soak_node(600);
    assert!(found > 10 && unsaved > 0 && postponed > 0);
}

/// Returns how many blocks were found, could not be saved at first, and met a restart.
fn soak_node(faults: u32) -> [usize; 3] {
    let (node, folder) = (MockNode::start(), tempfile::tempdir().unwrap());
    let [state, disk, shares] = ["state", "disk", "shares.csv"].map(|name| folder.path().join(name));
    fs::create_dir(&disk).unwrap();
    // A link to itself fails every use, for root too.
    let set_disk = |works: bool| {
        symlink(if works { &disk } else { &state }, state.with_extension("next")).unwrap();
        fs::rename(state.with_extension("next"), &state).unwrap();
    };
    set_disk(true);
    let config = format!("{ON_CPU_AT_FULL_LOAD}{}[log]\nshare_log = {shares:?}", node.section());
    let (mut miner, mut random, mut logs) =
        (Miner::start_in(&state, &config), fastrand::Rng::with_seed(2011), String::new());
    for _ in 0..faults {
        match random.u8(..40) {
            0..8 => node.fail("submitblock", node_fault(&mut random)),
            8..10 => node.fail("*", node_fault(&mut random)),
            10..12 => node.fail("getblocktemplate", node_fault(&mut random)),
            12..24 => node.clear_faults(),
            24..30 => node.state().add_foreign_block(),
            30..38 => set_disk(random.bool()),
            // A block cannot outlive a stop while both the node and the disk refuse it.
            _ => {
                miner.status();
                set_disk(true);
                miner.stop();
                logs += &miner.log();
                miner = Miner::start_in(&state, &config);
            }
        }
        pause(0.08);
    }
    node.clear_faults();
    set_disk(true);
    miner.settle();
    miner.stop();
    logs += &miner.log();
    // Blocks whose files could not be removed are sent once more.
    let last = Miner::start_in(&state, &config);
    last.settle();
    eventually("the last deliveries", || saved_files(&state, "hex").is_empty());

    // With SHA-256d, a find's hash is its block's id. One that was never sent must have had a rival.
    let rows = Vec::from_iter(csv::Reader::from_path(shares).unwrap().into_records().map(Result::unwrap));
    let found = Vec::from_iter(rows.iter().filter(|row| &row[12] != "its job ended before it was sent"));
    for row in &found {
        assert!(node.has_received(&row[7]), "{row:?}");
    }
    let submits = node.state().submits.clone();
    for params in &submits {
        let block: Block = deserialize_hex(params[0].as_str().unwrap()).unwrap();
        assert!(node.has_received(&block.block_hash().to_string()));
    }
    let [unsaved, postponed] =
        ["cannot save the block", "the next start sends it"].map(|words| logs.matches(words).count());
    println!(
        "{} blocks in {} submits; {unsaved} first saves failed, {postponed} met a restart",
        found.len(),
        submits.len()
    );
    assert!(saved_files(&state, "rejected").is_empty());
    [found.len(), unsaved, postponed]
}
