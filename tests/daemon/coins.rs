//! Quantus and Autolykos 2, at pools that judge with the code of the coins' makers.

use crate::support::{
    coin_pool::{CoinPool, Difficulty},
    driver::{FaultyDriver, on_cards},
    hashing::Algorithm::Sha256d,
    miner::{Miner, ON_CPU, ON_OPENCL, reaperd},
    net::free_address,
    output_of,
    pool::section,
    stratum_pool::StratumPool,
    text_of,
};
use ruint::aliases::U512;
use serde_json::{Value, json};
use std::fs;

/// The last block before the table grows to its size of December 2026.
const LATE_HEIGHT: u32 = 1_945_599;
const FAST_KERNEL: &str = "[gpu]\nkernel = 'fast'\n";

fn mine_through(pool: &CoinPool, miner: &Miner, heights: &[u32]) {
    pool.expect_shares(3);
    for &height in heights {
        pool.send_job(height);
        pool.expect_shares(3);
    }
    let status = miner.settle();
    assert!(status["shares"]["rejected"] == 0 && status["shares"]["hardware_errors"] == 0, "{status}");
    assert_eq!(status["shares"]["accepted"], pool.valid());
}

#[test]
fn the_makers_code_accepts_quantus_shares_and_the_share_log_has_them_whole() {
    let pool = CoinPool::quantus();
    let miner = Miner::start(&format!("{ON_CPU}{}[log]\nshare_log = 'shares.csv'", pool.section()));
    mine_through(&pool, &miner, &[0]);

    let rows = fs::read_to_string(miner.path("shares.csv")).unwrap();
    let row = Vec::from_iter(rows.lines().nth(1).unwrap().split(','));
    let nonce = format!("{:0128x}", row[6].parse::<U512>().unwrap());
    assert_eq!(nonce.as_bytes(), pool.state().ledger.valid[0].header);
    assert_eq!((row[4], row[7].len(), row[8]), ("quantus", 128, "2000"));
}

#[test]
fn the_makers_code_accepts_ergo_shares_under_each_meaning_of_the_difficulty() {
    for difficulty in [Difficulty::One, Difficulty::Factor, Difficulty::Restated] {
        let pool = CoinPool::ergo(LATE_HEIGHT, difficulty);
        let miner = Miner::start(&format!("{ON_CPU}{}", pool.section()));
        mine_through(&pool, &miner, &[LATE_HEIGHT + 1]);
        miner.expect_log("next height 1945600");
    }
}

#[test]
fn the_kernels_shares_are_accepted_as_the_height_rises_and_falls_and_after_a_failover() {
    let (mut ergo, quantus) = (CoinPool::ergo(LATE_HEIGHT - 1, Difficulty::One), CoinPool::quantus());
    let miner = Miner::start(&format!("{ON_OPENCL}{}{}{FAST_KERNEL}", ergo.section(), quantus.section()));
    ergo.expect_shares(1);
    for height in [LATE_HEIGHT, LATE_HEIGHT + 1, LATE_HEIGHT, 600_000] {
        ergo.send_job(height);
        ergo.expect_shares(2);
    }
    ergo.go_down();
    quantus.expect_shares(3);
    assert_eq!(miner.settle()["shares"]["hardware_errors"], 0);
    assert!(!miner.log().contains("falling back"));
}

#[test]
fn a_job_that_cannot_be_mined_is_named_and_leads_to_the_next_pool() {
    let ergo = || CoinPool::ergo(LATE_HEIGHT, Difficulty::One);
    let cases: [(CoinPool, &str, Value, &str); 5] = [
        (ergo(), "/1", json!(4_000_000_000u32), "height 4000000000 is too high for autolykos2"),
        (ergo(), "/2", json!("abcd"), "the message has 2 bytes, not 32"),
        (ergo(), "/6", json!("1000"), "its difficulty is so high that no share can be found"),
        (CoinPool::quantus(), "/job/mining_hash", Value::Null, "mining_hash is missing"),
        (CoinPool::quantus(), "/job/target", json!("00".repeat(64)), "no hash can meet its target"),
    ];
    for (pool, field, value, named) in cases {
        let backup = StratumPool::low_difficulty(Sha256d);
        let miner = Miner::start(&format!("{ON_CPU}{}{}", pool.section(), backup.section()));
        pool.expect_shares(1);
        pool.send_changed_job(LATE_HEIGHT, |params| *params.pointer_mut(field).unwrap() = value);
        miner.expect_log(named);
        backup.expect_shares(1);
    }
}

#[test]
fn a_check_of_the_connection_gives_the_reason_why_a_job_is_of_no_use() {
    let (pool, home) = (CoinPool::ergo(9_999_999, Difficulty::One), tempfile::tempdir().unwrap());
    fs::write(home.path().join("rig.toml"), format!("{ON_CPU}{}idle_timeout_seconds = 2", pool.section())).unwrap();
    let output = reaperd(home.path()).arg("check").arg("--connect").arg(home.path().join("rig.toml")).output().unwrap();
    let text = String::from_utf8_lossy(&output.stdout);
    assert!(text.contains("FAILED  its job cannot be mined: height 9999999 is too high"), "{}", text_of(&output));
}

#[test]
fn a_pool_of_another_algorithm_is_named() {
    let (quantus, ergo, bitcoin) =
        (CoinPool::quantus(), CoinPool::ergo(1, Difficulty::One), StratumPool::start(Sha256d));
    for (address, algorithm, named) in [
        (quantus.address, "kawpow", "it refused mining.subscribe: Method not found; check algorithm"),
        (bitcoin.address, "quantus", "it refused the login: unsupported; check algorithm"),
        (ergo.address, "kawpow", "its jobs are not for kawpow; set algorithm = \"autolykos2\""),
        (bitcoin.address, "autolykos2", "its jobs are not for autolykos2; set algorithm = \"sha256d\""),
    ] {
        Miner::start(&format!("{ON_CPU}{}", section(&format!("stratum+tcp://{address}"), algorithm))).expect_log(named);
    }
}

#[test]
fn a_card_of_6_gb_is_unsuited_for_todays_table_and_mines_the_next_pool() {
    let (pool, backup) = (CoinPool::ergo(1_950_000, Difficulty::One), StratumPool::low_difficulty(Sha256d));
    let driver = FaultyDriver::new("");
    // The other tests have compiled this variant.
    let config = format!("{}{}[gpu]\nwork_group_size = 32", pool.section(), backup.section());
    let miner = on_cards(&driver, "gtx1660", "run -c reaperd.toml", &config);
    miner.expect_log("the table of height 1950000 needs 7.47 GiB, and the device has 5.80 GiB");
    miner.expect_log("no device can mine autolykos2 from height 1945600 on");
    backup.expect_shares(1);
}

#[test]
#[ignore = "slow: tests/run --full"]
fn full_a_wrong_row_and_a_card_that_goes_blind_are_caught() {
    let (home, stored) = (tempfile::tempdir().unwrap(), "halves[0] = (uint4)(row[0],");
    let driver = FaultyDriver::new(&format!("miscompile\n{stored}\n{stored} (slice.first_row + i == 939) +"));
    let mut bench = reaperd(home.path());
    driver.install(bench.args("bench -a autolykos2 -d opencl:0:0".split(' ')));
    let text = text_of(&bench.output().unwrap());
    assert!(text.contains("row 939 of its table of height 0 differs from the CPU's"), "{text}");

    for pool in [CoinPool::quantus(), CoinPool::ergo(LATE_HEIGHT, Difficulty::One)] {
        let driver = FaultyDriver::new("");
        let miner = Miner::start_with(&format!("{ON_OPENCL}{}", pool.section()), |command| driver.install(command));
        pool.expect_shares(1);
        driver.set("blind");
        miner.expect_log("failed a check");
    }
}

#[test]
fn the_hash_command_takes_what_each_algorithm_needs() {
    let home = tempfile::tempdir().unwrap();
    let hash = |arguments: &str| {
        let mut command = reaperd(home.path());
        command.arg("hash").args(arguments.split(' '));
        command
    };
    let (ones, message) = ("01".repeat(32), "548c3e602a8f36f8f2738f5f643b02425038044d98543a51cabaa9785e7e864f");
    let nonce: [u8; 64] = std::array::from_fn(|i| 255 - i as u8);
    let expected = hex::encode(qp_poseidon_core::hash_squeeze_twice(&[&[1; 32][..], &nonce].concat()));
    assert_eq!(output_of(&mut hash(&format!("-a quantus --nonce 0x{} {ones}", hex::encode(nonce)))).trim(), expected);
    assert_eq!(
        output_of(&mut hash(&format!("-a autolykos2 --height 614400 --nonce 3105 {message}"))),
        "0002fcb113fe65e5754959872dfdbffea0489bf830beb4961ddc0e9e66a1412a\n"
    );
    for (arguments, named) in [
        ("-a quantus --nonce 1 --height 1", "quantus needs --nonce, and takes no --height"),
        ("-a autolykos2 --nonce 1", "autolykos2 needs both --height and --nonce"),
        ("-a autolykos2 --height 1 --nonce 10000000000000000", "has at most 16 hex digits"),
        ("-a autolykos2 --height 8294400 --nonce 1", "reaperd stops at height 8294399"),
    ] {
        let output = hash(&format!("{arguments} {ones}")).output().unwrap();
        assert!(!output.status.success() && text_of(&output).contains(named), "{}", text_of(&output));
    }
}

#[test]
fn the_demo_pool_serves_both() {
    for algorithm in ["quantus", "autolykos2"] {
        let pool_address = free_address();
        let pool = Miner::command_line(&format!("demo-pool -a {algorithm} --listen {pool_address}"));
        pool.expect_log("demo pool for");
        let miner = Miner::command_line(&format!("-a {algorithm} -o {pool_address} -u rig -d cpu -t 1"));
        miner.expect_log("share accepted");
    }
}
