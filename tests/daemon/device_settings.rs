//! A device's settings reach every job and every command in the same way.

use crate::support::{
    driver::FaultyDriver,
    eventually,
    factoring::{self, SHORT_FACTOR, WorkFolder, factors_of},
    hashing::Algorithm::Sha256d,
    miner::{Miner, ON_OPENCL},
    pause,
    prp::{self, LONG, SLOWLY, assert_short_is_done, saved_iteration},
    stratum_pool::StratumPool,
};
use serde_json::Value;
use std::{fs, path::Path, process::Command, time::Instant};

/// The share of the next three seconds in which the busiest thread of the process runs, or waits only for a core. That
/// does not depend on what else the machine is doing.
fn runnable_share(process: &Miner) -> f64 {
    let seconds = |thread: &Path| {
        let line = fs::read_to_string(thread.join("schedstat")).unwrap_or_default();
        line.split_whitespace().take(2).map(|ns| ns.parse::<f64>().unwrap() / 1e9).sum::<f64>()
    };
    let threads = fs::read_dir(format!("/proc/{}/task", process.process.0.id())).unwrap().flatten();
    let (began, before) =
        (Instant::now(), Vec::from_iter(threads.map(|thread| (seconds(&thread.path()), thread.path()))));
    pause(3.0);
    before.iter().map(|(then, thread)| seconds(thread) - then).fold(0.0, f64::max) / began.elapsed().as_secs_f64()
}

#[test]
fn bench_and_tune_obey_max_load_percent() {
    for command in ["bench", "tune"] {
        let arguments = format!("{command} -d opencl:0:0 -a sha256d --seconds 1000 -c reaperd.toml");
        let run = Miner::spawn(&arguments, "[gpu]\nmax_load_percent = 10", |_| {});
        eventually("a tenth of the load", || (0..2).all(|_| (0.02..0.3).contains(&runnable_share(&run))));
    }
}

#[test]
fn selftest_bench_and_the_miner_use_the_devices_and_the_kernels_of_one_config() {
    let pool = StratumPool::start(Sha256d);
    let kernels = "[gpu]\nkernel = 'fast'\nwork_group_size = 8\nlookup_gap = 2\nmax_load_percent = 20\n\
        [gpu.scrypt]\nkernel = 'plain'\nwork_group_size = 32\n";
    let mut miner = Miner::start(&format!("{ON_OPENCL}{}{kernels}", pool.section()));
    miner.expect_log("passed the sha256d self-test: fast kernel, groups of 8\n");
    miner.stop();
    for (algorithm, variant) in
        [("sha256d", "fast kernel, groups of 8"), ("scrypt", "plain kernel, lookup gap 2, groups of 32")]
    {
        let tested = miner.run(&format!("selftest -a {algorithm} -c reaperd.toml"));
        assert!(tested.starts_with("opencl:0:0 "), "{tested}");
        assert_eq!(Vec::from_iter(tested.lines().skip(1)), [format!("  ok      {algorithm}, {variant}")]);
    }
    let bench = |flags: &str| {
        let report = miner.run(&format!("bench -a sha256d --seconds 0.1 --json -c reaperd.toml{flags}"));
        let report: Value = serde_json::from_str(&report).unwrap();
        format!("{}: {}", report["device"].as_str().unwrap(), report["variant"].as_str().unwrap())
    };
    assert_eq!(bench(""), "opencl:0:0: fast kernel, groups of 8");
    assert_eq!(bench(" --work-group-size 32"), "opencl:0:0: fast kernel, groups of 32");
}

#[test]
fn tune_names_each_workload_that_fails_and_goes_on_with_the_other_workloads_and_cards() {
    let driver = FaultyDriver::new("miscompile\n#line 1 \"common/bits.cl\"\n#include \"absent\"");
    let tune = |flags: &str, install: &dyn Fn(&mut Command)| {
        let mut run = Miner::spawn(&format!("tune {flags}"), "", install);
        assert_eq!(run.exit_code(), 1);
        run.log().lines().last().unwrap().to_owned()
    };
    let verdict = tune("-d opencl:0:0", &|command| driver.install(command));
    for workload in ["rshash", "sha256d", "factor", "prp", "vanity"] {
        assert!(verdict.contains(&format!("{workload} on opencl:0:0 (no variant works)")), "{verdict}");
    }
    let verdict = tune("-a prp -d opencl:0:0,opencl:0:1", &|command| driver.install_cards("rx580,rx580", command));
    assert!(verdict.contains("prp on opencl:0:0 (") && verdict.contains("prp on opencl:0:1 ("), "{verdict}");
}

#[test]
fn factoring_falls_back_from_a_variant_that_fails() {
    let (folder, driver) = (WorkFolder::with(&format!("Factor={}\n", factoring::SHORT)), FaultyDriver::new(""));
    let mut run = folder.start_with("factor_arithmetic = 'doubles'", |command| driver.install(command));
    assert!(
        run.exit_code() == 0
            && run.log().contains("no FP64 (cl_khr_fp64); change factor_arithmetic; falling back to the plain")
    );
    assert_eq!(factors_of(&folder.results()[0]), [SHORT_FACTOR]);
}

#[test]
#[ignore = "slow: tests/run --full"]
fn full_vanity_and_prp_fall_back_too() {
    let driver = FaultyDriver::new("miscompile\n#line 1 \"vanity/search.cl\"\ntypedef int fails[PAIRS == 2 ? -1 : 1];");
    let mut run =
        Miner::spawn("vanity 1A -o keys -d opencl:0:0 -c reaperd.toml", "[gpu]\nvanity_pairs = 2", |command| {
            driver.install(command)
        });
    assert!(run.exit_code() == 0 && run.log().contains("falling back to the plain kernel, 256 pairs"));

    // With this many groups, each takes one pair of columns.
    let (folder, driver) = (
        WorkFolder::with(prp::SHORT),
        FaultyDriver::new("miscompile\n#line 1 \"prp/columns.cl\"\ntypedef int fails[RUN_PAIRS == 1 ? -1 : 1];"),
    );
    let mut run = prp::start(&folder, "[gpu]\nprp_groups = 64", |command| driver.install_with_doubles(command));
    assert!(
        run.exit_code() == 0
            && run.log().contains("falling back to the plain kernel, doubles, wide, lines of up to 4096")
    );
    assert_short_is_done(&folder);
}

fn prp_task(folder: &WorkFolder, settings: &str) -> String {
    format!("{ON_OPENCL}{}{settings}", folder.task().replace("'factor'", "'prp'"))
}

#[test]
fn a_running_prp_test_follows_a_reloaded_launch_ms_and_hang_seconds() {
    let (folder, driver) = (WorkFolder::with(LONG), FaultyDriver::new("count"));
    let config = |keys: &str| prp_task(&folder, &format!("[gpu]\n{keys}"));
    let miner = Miner::start_with(&config("launch_ms = 500\nhang_seconds = 1000"), |command| {
        driver.install_with_doubles(command)
    });
    eventually("long batches", || driver.batches_in_latest(300).is_some_and(|batches| batches < 10));
    miner.reload_with(&config("launch_ms = 1\nhang_seconds = 5"));
    eventually("short batches", || driver.batches_in_latest(1500).is_some_and(|batches| batches > 400));
    driver.set("hang");
    miner.expect_log("is hung: it has not answered for ");
    assert_eq!(miner.log().matches("passed the prp self-test").count(), 1);
}

#[test]
fn a_pause_does_not_count_towards_the_time_left_of_a_prp_test() {
    let folder = WorkFolder::with(LONG);
    let miner = Miner::start(&prp_task(&folder, SLOWLY));
    miner.expect_log("passed the prp self-test");
    let began = Instant::now();
    eventually("a checkpoint", || saved_iteration(&folder, 44_497) > 100);
    miner.run("pause");
    miner.expect_state("/devices/0/state", "paused");
    let (from, logged) = (saved_iteration(&folder, 44_497), miner.log().len());
    // A check is logged only if 10 s have passed since the last one.
    const PAUSE: f64 = 10.0;
    pause(PAUSE);
    miner.run("resume");
    eventually("a check", || miner.log()[logged..].contains("passed its check"));
    let (unpaused, log) = (began.elapsed().as_secs_f64() - PAUSE, miner.log());
    let line = log[logged..].lines().find(|line| line.contains("passed its check")).unwrap();
    let word_before =
        |words: &str| line.split(words).next().unwrap().rsplit(' ').next().unwrap().parse::<f64>().unwrap();
    let counted = (word_before(" on opencl") - from as f64) * word_before(" µs per iteration") / 1e6;
    assert!(counted < unpaused + 1.0, "{counted} s were counted, and {unpaused} s were worked");
}
