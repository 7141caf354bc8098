//! Every job with default settings, on each simulated card and on a rig of several.

use crate::support::{
    driver::{FaultyDriver, on_cards, output_on_cards},
    eventually,
    hashing::Algorithm::Sha256d,
    miner::Miner,
    stratum_pool::StratumPool,
};

const JOBS: [&str; 10] =
    ["rshash", "sha256d", "scrypt", "kawpow", "firopow", "quantus", "autolykos2", "factor", "prp", "vanity"];

/// Each job passes its self-test.
fn check_every_job(cards: &[&str]) {
    let driver = FaultyDriver::new("");
    for card in cards {
        let mut run = Miner::spawn("selftest -d 0", "", |command| {
            driver.install_cards(card, command.env("RUSTICL_ENABLE", "radeonsi"));
        });
        let (status, log) = (run.process.0.wait().unwrap(), run.log());
        assert!(status.success(), "{card}");
        for job in JOBS {
            assert!(log.lines().any(|line| line.starts_with(&format!("  ok      {job},"))), "{card}, {job}");
        }
    }
    assert!(!driver.has_used_host_memory());
}

#[test]
#[ignore = "slow: tests/run --full"]
fn full_every_job_passes_on_geforce_cards() {
    check_every_job(&["gtx1070", "gtx1660", "rtx3060", "rtx3080", "rtx4070", "rtx4090", "rtx5090"]);
}

#[test]
#[ignore = "slow: tests/run --full"]
fn full_every_job_passes_on_radeon_cards() {
    check_every_job(&["rx580", "rx580-older", "rx6700xt", "rx7900xtx", "rx9070", "radeon7", "mi100", "ryzen"]);
    check_every_job(&["rx580-rusticl"]);
}

#[test]
#[ignore = "slow: tests/run --full"]
fn full_every_job_passes_on_arc_cards() {
    check_every_job(&["a770", "b580"]);
}

#[test]
fn every_job_on_clover_is_refused_for_its_version() {
    let (status, text) = output_on_cards("rx580-clover", "", "selftest -d 0");
    for job in JOBS {
        let names_it = |line: &str| line.contains(&format!("  {job}")) && line.contains("has only OpenCL C 1.1");
        assert!(status == 1 && text.lines().any(names_it), "{job}: {text}");
    }
}

#[test]
fn a_card_of_6_gb_is_refused_todays_dag_with_both_sizes() {
    let (status, text) = output_on_cards("gtx1660", "", "bench -a kawpow");
    assert!(status == 1 && text.contains("5.97 GiB") && text.contains("5.80 GiB"), "{text}");
}

#[test]
fn a_rig_of_eight_unequal_cards_mines_each_nonce_once() {
    let (pool, driver) = (StratumPool::low_difficulty(Sha256d), FaultyDriver::new(""));
    let cards = "gtx1070,gtx1660,rtx4090,rx580,rx7900xtx,mi100,a770,b580,ryzen,rx580-clover";
    let miner = on_cards(&driver, cards, "run -c reaperd.toml", &pool.section());
    eventually("shares from every card", || {
        (0..8).all(|card| miner.try_count(&format!("/devices/{card}/shares/accepted")) > Some(0))
    });
    let status = miner.settle();
    assert!(status["devices"][8].is_null() && status["shares"]["hardware_errors"] == 0, "{status}");
    assert_eq!(status["shares"]["accepted"], pool.valid());
}
