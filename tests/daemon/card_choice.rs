//! Which of the simulated cards `"gpu"` takes, and what it says about the others.

use crate::support::{
    driver::{FaultyDriver, on_cards, output_on_cards},
    hashing::Algorithm::Sha256d,
    miner::Miner,
    stratum_pool::StratumPool,
};
use serde_json::Value;

/// Each device's `gpu` and `gpu_number` in `reaperd devices`, without the CPU.
fn listed(cards: &str) -> Vec<(bool, u64)> {
    let driver = FaultyDriver::new("");
    let mut run = Miner::spawn("devices --json", "", |command| {
        driver.install_cards(cards, command.env("RUSTICL_ENABLE", "radeonsi"));
    });
    assert_eq!(run.exit_code(), 0);
    let rows: Vec<Value> = serde_json::from_str(run.log().lines().find(|line| line.starts_with('[')).unwrap()).unwrap();
    rows.iter().filter_map(|row| Some((row["gpu"].as_bool()?, row["gpu_number"].as_u64()?))).collect()
}

#[test]
fn gpu_leaves_out_what_is_integrated_outdated_or_offered_twice() {
    assert_eq!(listed("ryzen"), [(true, 0)]);
    assert_eq!(listed("ryzen,rtx3060"), [(false, 0), (true, 1)]);
    assert_eq!(listed("rx580-clover,ryzen"), [(false, 0), (true, 1)]);
    assert_eq!(listed("rx580-rusticl@3,rx580@3"), [(false, 0), (true, 0)]);
    assert_eq!(listed("rx580-rusticl@3,rx6700xt@4"), [(true, 0), (true, 1)]);
}

#[test]
fn the_daemon_says_once_what_it_leaves_out_and_a_name_still_selects_it() {
    let (pool, driver) = (StratumPool::low_difficulty(Sha256d), FaultyDriver::new(""));
    let config = |devices| format!("devices = [{devices}]\n{}[gpu]\nautotune = false\n", pool.section());
    let miner = on_cards(&driver, "rx580-clover,ryzen,gtx1070", "run -c reaperd.toml", &config("'gpu'"));
    pool.expect_shares(1);
    miner.reload_with(&format!("{}launch_ms = 30", config("'gpu'")));
    let (log, devices) = (miner.log(), &miner.status()["devices"]);
    assert!(devices[0]["name"] == "NVIDIA GeForce GTX 1070" && devices[1].is_null(), "{devices}");
    for reason in ["because it is an integrated GPU", "because its driver, Clover, has only OpenCL C 1.1"] {
        assert_eq!(log.matches(reason).count(), 1, "{reason}");
    }
    miner.reload_with(&config("'gpu:1'"));
    miner.expect_log("opencl:1:0 passed the sha256d self-test");
}

#[test]
fn a_number_or_an_address_takes_the_vendors_driver() {
    let driver = FaultyDriver::new("");
    for name in ["gpu:0", "0000:03:1f.0"] {
        let mut run = Miner::spawn(&format!("selftest -a sha256d -d {name}"), "", |command| {
            driver.install_cards("rx580-rusticl@3,rx580@3", command.env("RUSTICL_ENABLE", "radeonsi"));
        });
        assert_eq!(run.exit_code(), 0);
        assert!(run.log().contains("opencl:1:0 (gfx803") && !run.log().contains("radeonsi"));
    }
}

#[test]
fn the_variables_of_rusticl_are_named() {
    let (status, text) = output_on_cards("rx580-rusticl", "", "bench -a sha256d");
    assert!(status == 1 && text.contains("no GPU was found") && text.contains("set RUSTICL_ENABLE="), "{text}");
    let driver = FaultyDriver::new("");
    let mut run = Miner::spawn("bench -a prp --prp-arithmetic doubles", "", |command| {
        driver.install_cards("rx580-rusticl", command.env("RUSTICL_ENABLE", "radeonsi"));
    });
    assert_eq!(run.exit_code(), 1);
    assert!(run.log().contains("set RUSTICL_FEATURES=fp64"));
}

#[test]
fn a_full_card_under_rocm_gets_no_dag_in_host_memory() {
    let driver = FaultyDriver::new("occupied\n11800");
    let mut bench = on_cards(&driver, "rx6700xt", "bench -a kawpow --height 0 --kernel fast", "");
    assert_eq!(bench.exit_code(), 1);
    assert!(bench.log().contains("free") && !driver.has_used_host_memory());
}
