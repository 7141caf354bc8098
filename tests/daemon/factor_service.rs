//! Trial factoring as a task of the daemon, and under `bench`, `tune` and `selftest`.

use crate::support::{
    eventually,
    factoring::{ENDLESS, SHORT, SHORT_FACTOR, WorkFolder, factors_of},
    hashing::Algorithm::Sha256d,
    miner::{Miner, ON_OPENCL, reaperd},
    net::{exchange, free_address},
    output_of,
    stratum_pool::StratumPool,
};
use serde_json::Value;
use std::{fs, os::unix::fs::symlink};
use tempfile::TempDir;

#[test]
fn a_card_factors_while_its_pool_is_down_and_mines_when_it_returns() {
    let (mut pool, folder) =
        (StratumPool::start(Sha256d), WorkFolder::with(&format!("Factor={SHORT}\nFactor={ENDLESS}\n")));
    let mut miner = Miner::start(&format!("{ON_OPENCL}{}{}", pool.section(), folder.task()));
    pool.expect_shares(3);
    miner.expect_state("/tasks/1/state", "queued");
    assert_eq!(folder.results().len(), 0);
    for _ in 0..2 {
        pool.go_down();
        miner.expect_state("/devices/0/task", "gimps");
        miner.expect_state("/tasks/1/assignments/current", "M136279841 from 2^76 to 2^77");
        miner.expect_state("/devices/0/unit", "GHz-d/day");
        miner.expect_state("/tasks/1/state", "working");
        miner.expect_state("/devices/0/state", "working");
        pool.come_up();
        miner.expect_state("/devices/0/task", "main");
        miner.expect_state("/devices/0/state", "mining");
        pool.expect_shares(3);
    }
    miner.stop();
    assert_eq!(Vec::from_iter(folder.results().iter().map(factors_of)), [[SHORT_FACTOR]]);
    assert!(folder.read("M136279841_76-77.checkpoint").contains(r#""done":[["0","#));
}

#[test]
fn progress_shows_in_the_log_the_status_and_the_metrics_and_is_no_hashrate() {
    let (folder, metrics) = (WorkFolder::with(&format!("Factor={ENDLESS}\nFactor={SHORT}\n")), free_address());
    let sections =
        format!("[log]\nstatus_seconds = 1\n[monitor]\nprometheus = '{metrics}'\n[gpu]\nmax_load_percent = 10");
    let mut miner = Miner::start(&format!("{ON_OPENCL}{}{sections}", folder.task()));
    eventually("an estimate", || miner.status()["tasks"][0]["progress"]["seconds_left"].as_f64() > Some(0.0));
    miner.expect_log(" | queued 1, results 0, factors 0 | M136279841 from 2^76 to 2^77, 0.0% done, ");
    assert!(miner.run("status").contains("gimps: M136279841 from 2^76 to 2^77, 0.0% done, "));

    let scrape = || exchange(metrics, "GET /metrics HTTP/1.0\r\n\r\n");
    let value = |page: &str, name: &str| -> f64 {
        let sample = page.lines().find(|line| line.starts_with(&format!("reaperd_{name}"))).expect(name);
        sample.rsplit(' ').next().unwrap().parse().unwrap()
    };
    let positive = [
        r#"task_rate{task="gimps",algorithm="factor",unit="GHz-d/day"}"#,
        "task_progress_ratio",
        "task_remaining_seconds",
        "device_rate",
        "device_working",
    ];
    positive.into_iter().for_each(|name| eventually(name, || value(&scrape(), name) > 0.0));
    let exact = [
        "task_queued_assignments",
        "task_files_ok",
        "task_results_total",
        "device_hashes_per_second",
        "device_hashes_total",
        "device_mining",
    ];
    assert_eq!(exact.map(|name| value(&scrape(), name)), [1.0, 1.0, 0.0, 0.0, 0.0, 0.0]);
    let status = miner.status();
    for own in [&status["tasks"][0], &status["devices"][0]] {
        assert!(own["rate"]["average"].as_f64() > Some(0.0));
        assert_eq!(
            [&own["hashrate"]["average"], &own["mining_seconds"], &own["hashes"]].map(Value::as_f64),
            [Some(0.0); 3]
        );
    }
    eventually("a checkpoint", || folder.read("M136279841_76-77.checkpoint").contains(r#""done":[["0","#));
    miner.stop();
    assert!(!miner.log().contains("shares") && !miner.log().contains("pool"));
}

#[test]
fn the_daemon_follows_edits_outlasts_a_full_disk_and_moves_at_a_reload() {
    let folder = WorkFolder::with(&format!("Factor={ENDLESS}\n"));
    symlink("/dev/full", folder.path("results.json.txt")).unwrap();
    let mut miner = Miner::start(&format!("{ON_OPENCL}{}", folder.task()));
    miner.expect_state("/tasks/0/state", "working");
    folder.write("worktodo.txt", &format!("Factor={SHORT}\n"));
    miner.expect_log("M136279841 from 2^76 to 2^77 is put aside with its checkpoint");
    eventually("the problem to show", || miner.run("status").contains("cannot write "));

    fs::remove_file(folder.path("results.json.txt")).unwrap();
    miner.expect_log("has no more trial factoring");
    assert_eq!(Vec::from_iter(folder.results().iter().map(factors_of)), [[SHORT_FACTOR]]);
    // A status line may repeat it.
    let is_complaint = |line: &&str| line.contains("No space left on device") && !line.contains(" | queued ");
    assert_eq!(miner.log().lines().filter(is_complaint).count(), 1);
    folder.write("worktodo.add", &format!("Factor={ENDLESS}"));
    miner.expect_log("resuming M136279841");

    miner.expect_state("/tasks/0/state", "working");
    folder.write("worktodo.txt", &format!("Factor={ENDLESS}\nFactor=81144083,78,79\n"));
    miner.reload_with(&format!("{ON_OPENCL}{}", folder.task().replace("gimps", "renamed")));
    miner.expect_state("/tasks/0/assignments/current", "M136279841 from 2^76 to 2^77");
    miner.reload_with(&format!("{ON_OPENCL}{}", folder.task()));

    let other = WorkFolder::with(&format!("Factor={SHORT}\n"));
    assert!(miner.reload_with(&format!("{ON_OPENCL}{}", other.task())).contains("the task's folder changed"));
    eventually("a result in the other folder", || other.results().len() == 1);
    miner.stop();
}

fn on_two_cards(folder: &WorkFolder, gpu_keys: &str) -> Miner {
    let config = format!("devices = ['opencl:0:0', 'opencl:0:1']\n{}[gpu]\n{gpu_keys}", folder.task());
    Miner::start_with(&config, |command| _ = command.env("POCL_DEVICES", "pthread pthread"))
}

#[test]
fn two_cards_share_one_assignment() {
    let folder = WorkFolder::with(&format!("Factor={ENDLESS}\n"));
    let mut miner = on_two_cards(&folder, "max_load_percent = 10");
    miner.expect_more("/devices/0/checks_passed", 1);
    eventually("the other card's check", || miner.count("/devices/1/checks_passed") > 0);
    miner.stop();
}

#[test]
#[ignore = "slow: tests/run --full"]
fn full_two_cards_finish_one_assignment_and_do_no_work_twice() {
    let folder = WorkFolder::with("Factor=3321933469,64,65\n");
    let mut miner = on_two_cards(&folder, "");
    miner.expect_state("/tasks/0/assignments/current", "M3321933469 from 2^64 to 2^65");
    eventually("the result", || miner.try_count("/tasks/0/assignments/results") == Some(1));
    assert!(miner.count("/devices/0/checks_passed") > 0 && miner.count("/devices/1/checks_passed") > 0);

    // Work that was done twice would be counted twice.
    let task = &miner.status()["tasks"][0];
    let ghz_seconds = task["rate"]["average"].as_f64().unwrap() * task["working_seconds"].as_f64().unwrap();
    assert!((93.0..=97.2).contains(&ghz_seconds), "{ghz_seconds}");
    assert_eq!(factors_of(&folder.results()[0]), ["31007997831543599089"]);
    miner.stop();
}

fn run(home: &TempDir, arguments: &str) -> String {
    output_of(reaperd(home.path()).args(arguments.split(' ')))
}

#[test]
fn bench_and_selftest_know_it() {
    let home = tempfile::tempdir().unwrap();
    let tested = run(&home, "selftest -a factor --long -d opencl:0:0,cpu");
    assert_eq!((tested.matches("  ok      factor, in ").count(), tested.matches("skipped factor").count()), (6, 1));
    bench(&home);
}

#[test]
#[ignore = "slow: tests/run --full"]
fn full_tune_stores_a_kernel_that_bench_then_uses() {
    let home = tempfile::tempdir().unwrap();
    let best = run(&home, "tune -a factor -d opencl:0:0 --seconds 0.05");
    let stored: Value = serde_json::from_slice(&fs::read(home.path().join("state/tuning.json")).unwrap()).unwrap();
    assert!(best.contains("GHz-d/day") && stored["results"][0]["algorithm"] == "factor", "{best}");
    assert!(best.contains(&format!("best: {}", bench(&home))), "{best}");
}

/// Checks that its two rates agree, and returns the variant that it ran.
fn bench(home: &TempDir) -> String {
    let report = run(home, "bench -a factor -d opencl:0:0 --seconds 0.2 --exponent 81144083 --bits 78 --json");
    let report: Value = serde_json::from_str(&report).unwrap();
    // The level is worth 754.4 GHz-days, and has 3.87e14 rows, of which a sieve leaves about a quarter.
    let rows = report["ghz_days_per_day"].as_f64().unwrap() / 86_400.0 / 754.4 * 3.87e14;
    assert!((0.18..0.32).contains(&(report["candidates_per_second"].as_f64().unwrap() / rows)), "{report}");
    report["variant"].as_str().unwrap().into()
}
