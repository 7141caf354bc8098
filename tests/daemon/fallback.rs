//! Each job falls back by itself on a simulated card: first to a smaller variant, and then to the plain kernel.

use crate::support::{
    driver::{FaultyDriver, on_cards},
    factoring::{SHORT, SHORT_FACTOR},
    hashing::Algorithm::{Scrypt, Sha256d},
    prp,
    stratum_pool::StratumPool,
};

const FAST_KERNELS_FAIL: &str = "unlaunchable\n-DVENDOR_PATHS=1";

#[track_caller]
fn assert_fell_back(log: &str, expected: &[&str]) {
    let variants = Vec::from_iter(log.lines().filter_map(|line| line.split("; falling back to the ").nth(1)));
    let matches = variants.iter().zip(expected).all(|(variant, words)| variant.contains(words));
    assert!(matches && variants.len() == expected.len(), "{variants:?}");
}

/// The output of a command that must succeed.
#[track_caller]
fn succeed(card: &str, fault: &str, arguments: &str, gpu_keys: &str) -> String {
    let (driver, config) = (FaultyDriver::new(fault), format!("[gpu]\nautotune = false\n{gpu_keys}"));
    let mut run = on_cards(&driver, card, &format!("{arguments} -c reaperd.toml"), &config);
    assert_eq!(run.exit_code(), 0);
    run.log()
}

#[test]
fn mining_falls_back() {
    let (pool, driver) = (StratumPool::low_difficulty(Sha256d), FaultyDriver::new(FAST_KERNELS_FAIL));
    let miner = on_cards(&driver, "ryzen", "run -c reaperd.toml", &pool.section());
    pool.expect_shares(1);
    assert_fell_back(&miner.log(), &["fast kernel, groups of 32", "plain kernel, groups of 256"]);
}

#[test]
#[ignore = "slow: tests/run --full"]
fn full_scrypt_falls_back_on_a_card_whose_memory_another_program_holds() {
    let (pool, driver) = (StratumPool::low_difficulty(Scrypt), FaultyDriver::new("occupied\n12175"));
    let miner = on_cards(&driver, "ryzen", "run -c reaperd.toml", &pool.section());
    miner.expect_log("cannot tune scrypt");
    pool.expect_shares(1);
    assert!(miner.log().contains("falling back to the smallest variant") && miner.log().contains("lookup gap 8"));
    assert!(!driver.has_used_host_memory() && !miner.path("state/tuning.json").exists());
}

#[test]
fn a_probable_prime_test_falls_back() {
    let log = succeed("gtx1070", "unlaunchable\n-DFUSED_FIXUP=1", "prp 10007", "");
    assert_fell_back(&log, &["small tiles", "plain kernel"]);
    assert!(log.contains(prp::known("prp", 10_007)["final"]["res64"].as_str().unwrap()));
}

#[test]
#[ignore = "slow: tests/run --full"]
fn full_factoring_falls_back_from_a_sieve_that_the_card_refuses() {
    let arguments = format!("factor {}", SHORT.replace(',', " "));
    let log = succeed("rtx3060", FAST_KERNELS_FAIL, &arguments, "local_kib = 227\nsieve_kib = 120");
    assert_fell_back(&log, &["fast kernel", "groups of 64", "plain kernel"]);
    assert!(log.contains("bytes of local memory, of 99 KiB") && log.contains(SHORT_FACTOR));
}

#[test]
#[ignore = "slow: tests/run --full"]
fn full_the_vanity_search_falls_back() {
    let log = succeed("ryzen", "unlaunchable\n-DPAIRS=256", "vanity 1Lo --output keys", "");
    assert_fell_back(&log, &["32 pairs"]);
}
