//! Trial factoring under a driver that hides or skips work. No fault may end in a wrong result.

use crate::support::{
    driver::FaultyDriver,
    eventually,
    factoring::{ENDLESS, PASSED, SHORT, SHORT_FACTOR, WorkFolder, factors_of},
    miner::Miner,
    pause,
};

/// Slowed down, so that a fault that is set after the self-test falls within the work.
fn start(folder: &WorkFolder, driver: &FaultyDriver) -> Miner {
    folder.start_with("max_load_percent = 50\nsieve_kib = 1", |command| driver.install(command))
}

#[test]
fn a_driver_that_turns_bad_during_the_work_is_caught_before_any_result() {
    for (fault, cause) in
        [("blind", "it missed a candidate that it was set to find"), ("short", "it sieved "), ("wrong", "it sieved ")]
    {
        let (folder, driver) = (WorkFolder::with(&format!("Factor={SHORT}\n")), FaultyDriver::new(""));
        let mut run = start(&folder, &driver);
        run.expect_log(PASSED);
        pause(0.5);
        driver.set(fault);
        assert_eq!(run.exit_code(), 1, "{fault}");
        // Either the failed check or the self-test after it names the cause.
        assert!(["failed a check: ", cause, "is quarantined"].iter().all(|words| run.log().contains(words)), "{fault}");
        assert_eq!((folder.results().len(), folder.read("worktodo.txt")), (0, format!("Factor={SHORT}\n")));

        assert_eq!(folder.start().exit_code(), 0);
        assert_eq!(factors_of(&folder.results()[0]), [SHORT_FACTOR]);
    }
}

#[test]
fn a_miscompiled_kernel_fails_the_self_test() {
    fail_the_self_test(&[("residue != 1 && residue", "residue", "a known factor of M")]);
}

#[test]
#[ignore = "slow: tests/run --full"]
fn full_a_miscompiled_sieve_or_product_fails_the_self_test() {
    fail_the_self_test(&[
        ("at += PAIR * GROUP_SIZE", "at += 2 * PAIR * GROUP_SIZE", "that its sieve left"),
        ("return prime - 1 - min(", "return prime - min(", "self-test in 90-bit integers failed"),
        // Only the exact count can see so few candidates more.
        ("segment->prime_count / 4;", "min(segment->prime_count / 4, 3000u);", "where the CPU's sieve leaves"),
        ("bit += prime)", "bit += prime / 2)", "where the sieve should leave about"),
    ]);
}

/// Each case is a piece of source, what the compiler makes of it, and what the log must say.
fn fail_the_self_test(cases: &[(&str, &str, &str)]) {
    for (right, wrong, cause) in cases {
        let folder = WorkFolder::with(&format!("Factor={SHORT}\n"));
        let driver = FaultyDriver::new(&format!("miscompile\n{right}\n{wrong}"));
        let mut run = folder.start_with("", |command| driver.install(command));
        assert_eq!(run.exit_code(), 1, "{wrong}");
        assert!(run.log().contains(cause) && !run.log().contains(PASSED), "{wrong}");
        assert!(folder.results().is_empty());
    }
}

#[test]
fn a_range_that_is_stopped_at_any_point_before_its_result_fails() {
    for (fault, sign) in [("stuck", "the driver is stuck"), ("", PASSED)] {
        let driver = FaultyDriver::new(fault);
        let mut run = Miner::spawn("factor 136279841 76 77 -d opencl:0:0", "", |command| driver.install(command));
        run.expect_log(sign);
        run.signal(libc::SIGINT);
        assert_eq!(run.exit_code(), 1);
    }
}

#[test]
fn one_dropped_find_costs_the_round_and_not_the_result() {
    let (folder, driver) = (WorkFolder::with(&format!("Factor={SHORT}\n")), FaultyDriver::new(""));
    let mut run = start(&folder, &driver);
    run.expect_log(PASSED);
    driver.set("blink");
    assert_eq!(run.exit_code(), 0);
    assert_eq!((run.log().matches("failed a check").count(), run.log().matches(PASSED).count()), (1, 2));
    assert_eq!(factors_of(&folder.results()[0]), [SHORT_FACTOR]);
}

#[test]
fn a_third_failed_check_ends_in_quarantine_and_no_failed_round_is_saved() {
    let (folder, driver) = (WorkFolder::with(&format!("Factor={ENDLESS}\n")), FaultyDriver::new(""));
    let mut run = start(&folder, &driver);
    for tests in 1..=3 {
        eventually("a self-test", || run.log().matches(PASSED).count() == tests);
        pause(0.3);
        driver.set("blink");
    }
    assert_eq!(run.exit_code(), 1);
    assert!(run.log().contains("it has failed 3 checks within an hour"));
    assert!(folder.read("M136279841_76-77.checkpoint").contains(r#""done":[]"#));
}
