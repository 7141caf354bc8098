//! KawPow and FiroPoW, at a pool that we did not write. OpenCL on a CPU computes the DAG's rows on demand.

use crate::support::{
    driver::FaultyDriver,
    eventually,
    hashing::Algorithm::Sha256d,
    miner::{Miner, ON_CPU_AT_FULL_LOAD, ON_OPENCL, reaperd, task},
    output_of,
    progpow_pool::ProgPowPool,
    stratum_pool::StratumPool,
    text_of,
};
use serde_json::Value;
use std::fs;

const DEBUG: &str = "[log]\nlevel = 'debug'\n";
/// The last block of period 2498, two periods before KawPow's second epoch.
const LATE_HEIGHT: u32 = 7496;

fn start(fault: &str, config: &str) -> (Miner, FaultyDriver) {
    let driver = FaultyDriver::new(fault);
    (Miner::start_with(&format!("{ON_OPENCL}{config}"), |command| driver.install(command)), driver)
}

/// A compiler that gets one period's program wrong, by this much in each of its merges of one kind.
fn miscompiling(period: u32, error: &str) -> String {
    format!("miscompile\n#line 1 \"period {period}\"\n#define merge_xor_mul(a, b) (merge_xor_mul(a, b) + {error})")
}

#[test]
fn a_real_pool_accepts_both_algorithms_across_a_period_and_an_epoch() {
    cross_an_epoch("kawpow", ON_CPU_AT_FULL_LOAD, [LATE_HEIGHT, 7497, 7500]);
    cross_an_epoch("firopow", ON_CPU_AT_FULL_LOAD, [1298, 1299, 1300]);
}

#[test]
#[ignore = "slow: tests/run --full"]
fn full_a_real_pool_accepts_a_kernels_shares_across_a_period_and_an_epoch() {
    cross_an_epoch("kawpow", ON_OPENCL, [LATE_HEIGHT, 7497, 7500]);
}

fn cross_an_epoch(algorithm: &'static str, devices: &str, heights: [u32; 3]) {
    let pool = ProgPowPool::start(algorithm, heights[0]);
    let miner = Miner::start(&format!("{devices}{}{DEBUG}share_log = 'shares.csv'", pool.section()));
    // The next epoch's cache does not wait for that epoch's first job.
    miner.expect_log("the cache of epoch 1 was built");
    for height in heights {
        pool.grow_to(height);
        pool.expect_shares(5);
    }
    let status = miner.settle();
    assert!(status["shares"]["rejected"] == 0 && status["shares"]["hardware_errors"] == 0, "{status}");
    assert!(status["pools"][0]["new_blocks"] == 2 && status["pools"][0]["chain"]["height"] == heights[2]);
    assert!(!miner.log().contains("WARN  stratum"));

    let rows = fs::read_to_string(miner.path("shares.csv")).unwrap();
    let nonce: u64 = rows.lines().nth(1).unwrap().split(',').nth(6).unwrap().parse().unwrap();
    assert!(nonce >> 48 != 0, "the share log has the whole nonce, with the pool's prefix");
}

#[test]
fn the_line_from_a_pools_page_mines_and_fails_over_to_other_algorithms() {
    let (first, second, last) =
        (ProgPowPool::start("kawpow", 1), ProgPowPool::start("firopow", 1), StratumPool::start(Sha256d));
    let pools = format!(
        "-a kawpow -o stratum+tcp://{} -a firopow -o {} -a sha256d -o {}",
        first.address, second.address, last.address
    );
    let _miner = Miner::command_line(&format!("{pools} -u ADDRESS.rig -p x -d cpu -t 1"));
    first.expect_shares(2);
    drop(first);
    second.expect_shares(2);
    drop(second);
    last.expect_shares(2);
}

#[test]
#[ignore = "slow: tests/run --full"]
fn full_the_next_period_is_built_while_this_one_is_mined_and_old_ones_leave_no_trace() {
    let pool = ProgPowPool::start("firopow", 10);
    let (miner, driver) = start("slow\nperiod 11", &(pool.section() + DEBUG));
    pool.expect_shares(3);
    assert!(!miner.log().contains("compiled period 11"));
    driver.set("");
    let cached = || fs::read_dir(miner.path("cache/kernels")).unwrap().count();
    let before = cached();
    for height in 11..=15 {
        miner.expect_log(&format!("compiled period {height} "));
        pool.grow_to(height);
    }
    pool.expect_shares(1);
    miner.expect_log("compiled period 16 ");
    assert_eq!(miner.log().matches("compiled period 15 ").count(), 1);
    // Those of the last period, this one and the next, and the one that builds a DAG.
    assert_eq!((driver.live_programs(), cached()), (4, before));
}

#[test]
#[ignore = "slow: tests/run --full"]
fn full_a_period_that_the_compiler_gets_wrong_falls_back_to_the_plain_kernel() {
    let pool = ProgPowPool::start("kawpow", LATE_HEIGHT);
    let (miner, _driver) = start(&miscompiling(2499, "VENDOR_PATHS"), &(pool.section() + "[gpu]\nkernel = 'fast'"));
    miner.expect_log("period 2499 falls back to the plain kernel");
    pool.grow_to(7497);
    pool.expect_shares(3);
    assert_eq!(miner.settle()["shares"]["hardware_errors"], 0);

    // A measurement is of the kernel that it names, or of none.
    let (mut bench, driver) = (miner.command(), FaultyDriver::new(&miscompiling(2499, "VENDOR_PATHS")));
    driver.install(bench.args("bench -a kawpow -d opencl:0:0 --kernel fast --height 7497".split(' ')));
    assert!(text_of(&bench.output().unwrap()).contains("the self-test of period 2499 failed"));
}

#[test]
#[ignore = "slow: tests/run --full"]
fn full_a_period_that_no_kernel_gets_right_is_never_mined() {
    let (pool, backup) = (ProgPowPool::start("kawpow", LATE_HEIGHT), StratumPool::start(Sha256d));
    let (miner, _driver) = start(&miscompiling(2499, "1"), &(pool.section() + &backup.section()));
    pool.expect_shares(2);
    pool.grow_to(7497);
    miner.expect_log("cannot mine kawpow: the self-test of period 2499 failed");
    backup.expect_shares(1);
    assert!(pool.valid() == 0 && miner.count("/shares/hardware_errors") == 0);
}

#[test]
#[ignore = "slow: tests/run --full"]
fn full_a_card_that_goes_blind_is_caught() {
    let pool = ProgPowPool::start("kawpow", LATE_HEIGHT);
    let (miner, driver) = start("", &pool.section());
    pool.expect_shares(1);
    driver.set("blind");
    miner.expect_log("failed a check");
}

#[test]
fn a_wrong_dag_is_found_by_its_sample() {
    let home = tempfile::tempdir().unwrap();
    let stored = "4 + i] = quarter_of(mix, i);";
    // Only the last item of the self-test's DAG, which few hashes would read.
    let driver = FaultyDriver::new(&format!("miscompile\n{stored}\n4 + i] = quarter_of(mix, i) + (number == 4083);"));
    let mut command = reaperd(home.path());
    driver.install(command.args(["selftest", "-a", "kawpow", "-d", "opencl:0:0"]));
    let output = command.output().unwrap();
    assert!(!output.status.success() && text_of(&output).contains("row 1020 of its DAG for epoch 0 differs"));
}

#[test]
fn the_connection_is_served_while_a_dag_is_built_and_the_device_is_not_hung() {
    let pool = ProgPowPool::start("kawpow", 1);
    // Called a GPU, the device sets about the whole DAG, which would take it a quarter of an hour.
    let (mut miner, _driver) = start("gpu", &pool.section());
    miner.expect_log("is building the kawpow DAG of epoch 0 (1024.00 MiB)");
    miner.reload_with(&format!("{ON_OPENCL}{}[gpu]\nhang_seconds = 1\nmax_load_percent = 20", pool.section()));
    pool.grow_to(9);
    miner.expect_log("next height 9");
    // Progress is told every two seconds, so this is longer than any one call may take.
    eventually("progress", || miner.log().matches("% of the DAG of epoch 0").count() > 6);
    assert_eq!(miner.status()["devices"][0]["state"], "starting");
    assert!(miner.log().matches("is building the kawpow DAG").count() == 1 && !miner.log().contains("hung"));
    miner.stop();
}

#[test]
fn a_dag_that_does_not_fit_leaves_the_device_to_a_younger_chain() {
    let (old, young) = (ProgPowPool::start("kawpow", 4_689_000), ProgPowPool::start("kawpow", LATE_HEIGHT));
    let (miner, _driver) = start("small", &(old.section() + &young.section()));
    miner.expect_log("the DAG of epoch 625 needs 94.12 MiB with its cache, and the device has 64.00 MiB");
    young.expect_shares(2);
    assert!(miner.log().contains("from epoch 625 on") && !miner.log().contains("quarantined"));
}

#[test]
fn a_dag_that_does_not_fit_leaves_the_device_to_the_next_task() {
    let (old, other) = (ProgPowPool::start("kawpow", 4_689_000), StratumPool::start(Sha256d));
    let alone = task("first", "'opencl:0:0'", &old.section());
    let (miner, _driver) = start("small", &alone);
    miner.expect_state("/devices/0/state", "unsuited");
    miner.reload_with(&(alone + &task("second", "'opencl:0:0'", &other.section())));
    other.expect_shares(2);
    assert_eq!(miner.log().matches("cannot mine this kawpow chain").count(), 1);
}

#[test]
#[ignore = "slow: tests/run --full"]
fn full_two_dags_that_fit_only_one_at_a_time_take_turns() {
    // Each chain's cache, which stands in for its DAG, takes over half of the device's 64 MiB.
    let (first, second) = (ProgPowPool::start("kawpow", 140 * 7500), ProgPowPool::start("firopow", 140 * 1300));
    let (miner, _driver) = start("small", &(first.section() + &second.section()));
    first.expect_shares(1);
    drop(first);
    second.expect_shares(1);
    assert!(miner.log().contains("has no room for firopow beside its other work") && !miner.log().contains("ERROR"));
}

#[test]
fn hash_prints_the_result_and_then_the_mix_hash() {
    let home = tempfile::tempdir().unwrap();
    let header_hash = "cbf3f5c966e781aef8be627dec207d1682c642d0756684004a92aa32edfecdf3";
    let arguments = ["hash", "--algorithm", "kawpow", "--height", "7498", "--nonce", "0xdf9c000000000011", header_hash];
    assert_eq!(
        output_of(reaperd(home.path()).args(arguments)),
        "08e01612ea2369deb052654cbeb4ee9b3ca8822de8b04d6984f6811f37e73505\n\
         c61ca1c0cc70b05f5b40f39bb1637bf64024b65919b62d88980f5cd60465a8bd\n"
    );
}

#[test]
fn bench_averages_over_periods_and_the_demo_shows_shares_without_a_gpu() {
    let mut demo = Miner::command_line("demo --algorithm kawpow --seconds 600");
    eventually("shares", || demo.log().matches("share accepted from cpu").count() >= 3);
    demo.stop();
    assert!(demo.log().contains("invalid 0, duplicate 0"));

    let report: Value =
        serde_json::from_str(&demo.run("bench -a kawpow -d cpu --height 7495 --seconds 0.3 --json")).unwrap();
    let periods = report["periods"].as_array().unwrap().iter();
    let places = Vec::from_iter(periods.map(|period| ["height", "epoch"].map(|key| period[key].as_u64().unwrap())));
    assert_eq!(places, [[7494, 0], [7497, 0], [7500, 1]]);
    assert!(report["finds_verified"].as_u64() > Some(100));
}

#[test]
fn what_cannot_be_done_is_refused_by_name() {
    for (arguments, named) in [
        ("-a kawpow -o 127.0.0.1:1 -u rig --payout-address a", "solo mining and getwork are not supported for kawpow"),
        ("-a firopow -o http://127.0.0.1:1 -u rig", "solo mining and getwork are not supported for firopow"),
        ("demo -a kawpow --protocol getwork", "kawpow is mined over Stratum only"),
        ("demo-pool -a kawpow --height 99999999", "reaperd stops at epoch 2048"),
        ("bench -a kawpow --height 99999999", "reaperd stops at epoch 2048"),
        ("bench -a scrypt --height 5", "--height goes with --algorithm kawpow or firopow"),
        ("hash -a kawpow --height 5 00", "needs both --height and --nonce"),
        ("hash -a scrypt --nonce 5 00", "leave out --height and --nonce"),
    ] {
        let mut miner = Miner::command_line(arguments);
        assert!(miner.exit_code() == 2 && miner.log().contains(named), "{arguments}: {}", miner.log());
    }
}

#[test]
fn a_pool_of_the_other_dialect_or_algorithm_is_named() {
    let (kawpow, sha256d) = (ProgPowPool::start("kawpow", 7000), StratumPool::start(Sha256d));
    for (section, named) in [
        (
            kawpow.section().replace("kawpow", "scrypt"),
            "suggests a pool for \"kawpow\" or \"firopow\"; check algorithm",
        ),
        (sha256d.section().replace("sha256d", "kawpow"), "set algorithm = \"sha256d\" or \"scrypt\""),
        (kawpow.section().replace("kawpow", "firopow"), "following the seed, but it looks like algorithm = \"kawpow\""),
    ] {
        // The check hashes nothing, so the pools get no wrong share.
        Miner::spawn("check --connect reaperd.toml", &format!("{ON_CPU_AT_FULL_LOAD}{section}"), |_| {})
            .expect_log(named);
    }
}
