//! Probable-prime tests from a work file, by the command and by the daemon.

use crate::support::{
    eventually,
    factoring::WorkFolder,
    miner::{Miner, ON_OPENCL},
    net::{exchange, free_address},
    prp::{LONG, SHORT, SLOWLY, assert_right, assert_short_is_done, on_two_devices, results, saved_iteration, start},
};
use std::fs;

fn task(folder: &WorkFolder) -> String {
    folder.task().replace("'factor'", "'prp'\nproof_power = 6")
}

#[test]
fn other_lines_stay_in_place_with_one_remark_each() {
    let id = "0123456789ABCDEF0123456789ABCDEF";
    let others = "# mine\r\nPfactor=1,2,10009,-1,60,1\r\nPRP=1,2,10007,-1,70,0,\"240171\"\r\nFactor=100129,41,42\r\n";
    let folder = WorkFolder::with(&format!("\u{feff}B1=9;PRPDC={id},1,2,10007,-1,70,0\r\n{others}"));
    let mut run = start(&folder, SLOWLY, |_| {});
    assert_eq!(run.exit_code(), 1);
    assert_eq!(
        ["it is not primality testing", "does not do this kind", "not a factor"]
            .map(|words| run.log().matches(words).count()),
        [1; 3]
    );
    assert_right(&folder, &results(&folder)[0]);
    assert_eq!((&results(&folder)[0]["aid"], folder.read("worktodo.txt")), (&id.into(), format!("\u{feff}{others}")));
}

#[test]
fn each_device_takes_an_exponent_of_its_own() {
    let folder = WorkFolder::with(&format!("{LONG}{SHORT}"));
    let mut run = start(&folder, "", on_two_devices);
    run.expect_log("M10007 is done");
    run.expect_log("starting M44497");
    run.stop();
    let device_of =
        |exponent: &str| run.log().split_once(&format!("starting {exponent} on ")).unwrap().1[..10].to_owned();
    assert_ne!(device_of("M10007"), device_of("M44497"));
    assert_right(&folder, &results(&folder)[0]);
    assert_eq!(folder.read("worktodo.txt"), LONG);
}

#[test]
fn deleting_the_lock_file_gives_no_test_to_two_devices() {
    let folder = WorkFolder::with(SHORT);
    let mut run = start(&folder, SLOWLY, on_two_devices);
    eventually("the end", || {
        let _ = fs::remove_file(folder.path("reaperd.lock"));
        run.process.0.try_wait().unwrap().is_some()
    });
    assert_eq!(
        (run.exit_code(), run.log().matches("the kernels for M10007").count(), results(&folder).len()),
        (0, 1, 1)
    );
}

#[test]
fn a_result_that_a_kill_kept_from_its_file_is_handed_in_though_its_line_is_gone() {
    let folder = WorkFolder::with(SHORT);
    folder.write("results.txt.lck", "");
    let run = start(&folder, "", |_| {});
    run.expect_log("waiting for");
    drop(run);
    fs::remove_file(folder.path("results.txt.lck")).unwrap();
    folder.write("worktodo.txt", "");
    assert_eq!(start(&folder, "", |_| {}).exit_code(), 0);
    assert_short_is_done(&folder);
}

#[test]
fn the_daemon_shows_its_progress_follows_the_work_file_and_saves_at_a_stop() {
    let (folder, metrics) = (WorkFolder::with(&format!("{LONG}PRP=11213\n")), free_address());
    let sections =
        format!("[log]\nstatus_seconds = 1\n[monitor]\nprometheus = '{metrics}'\n[gpu]\nmax_load_percent = 50");
    let mut miner = Miner::start(&format!("{ON_OPENCL}{}{sections}", task(&folder)));
    eventually("an estimate", || miner.status()["tasks"][0]["progress"]["seconds_left"].as_f64() > Some(0.0));
    miner.expect_log(" | queued 1, results 0, probable primes 0 | M44497 (last checked at iteration ");
    miner.expect_state("/devices/0/unit", "step/s");
    miner.run("pause");
    miner.expect_state("/devices/0/state", "paused");
    miner.run("resume");
    miner.expect_state("/devices/0/state", "working");

    folder.write("worktodo.txt", "PRP=11213\n");
    miner.expect_log("M44497 is put aside at iteration ");
    miner.expect_log(" | queued 0, results 1, PROBABLE PRIMES 1 | no assignment is left");
    assert_right(&folder, &results(&folder)[0]);
    let page = exchange(metrics, "GET /metrics HTTP/1.0\r\n\r\n");
    assert!(page.contains("reaperd_task_probable_primes_total{task=\"gimps\"} 1"), "{page}");

    let put_aside = saved_iteration(&folder, 44_497);
    folder.write("worktodo.add", LONG);
    miner.expect_log(&format!("resuming M44497 at iteration {put_aside} "));
    eventually("more iterations", || saved_iteration(&folder, 44_497) > put_aside);
    miner.stop();
    assert!(miner.log().contains(&format!("M44497 is saved at iteration {}", saved_iteration(&folder, 44_497))));

    // Not even a lock that keeps it from its work hides the prime after a restart.
    folder.write("worktodo.txt.lck", "");
    let miner = Miner::start(&format!("{ON_OPENCL}{}{sections}", task(&folder)));
    miner.expect_log("M11213-probable-prime holds the files of a PROBABLE PRIME");
    eventually("the count", || miner.count("/tasks/0/assignments/probable_primes") == 1);
    assert!(exchange(metrics, "GET /metrics HTTP/1.0\r\n\r\n").contains("primes_total{task=\"gimps\"} 1"));
}
