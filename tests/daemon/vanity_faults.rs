//! The vanity search under a driver that lies, or hides or skips work.

use crate::support::{
    driver::FaultyDriver,
    eventually,
    miner::Miner,
    pause,
    vanity::{ENDLESS, PASSED, assert_a_wallet_imports, entries},
};
use std::fs;

fn start(arguments: &str, driver: &FaultyDriver) -> Miner {
    let arguments = format!("vanity {arguments} -d opencl:0:0 -c reaperd.toml --output keys");
    Miner::spawn(&arguments, "[gpu]\nhang_seconds = 20", |command| driver.install(command))
}

fn miscompiling(right: &str, wrong: &str) -> FaultyDriver {
    FaultyDriver::new(&format!("miscompile\n{right}\n{wrong}"))
}

#[test]
fn a_driver_that_turns_bad_during_the_search_is_caught() {
    for (fault, cause) in [
        ("blind", "failed a check: it missed a key that it was set to find"),
        ("wrong", "failed a check: it "),
        ("lost", "CL_OUT_OF_RESOURCES"),
    ] {
        let driver = FaultyDriver::new("");
        let mut run = start(ENDLESS, &driver);
        run.expect_log(PASSED);
        pause(0.3);
        driver.set(fault);
        assert_eq!(run.exit_code(), 1, "{fault}");
        assert!(run.log().contains(cause) && run.log().contains("is quarantined"), "{fault}");
        assert_eq!(fs::read(run.path("keys")).unwrap(), b"");
    }
}

fn fail_the_self_test(right: &str, wrong: &str, cause: &str) {
    let driver = miscompiling(right, wrong);
    let mut run = start("1A", &driver);
    assert_eq!(run.exit_code(), 1, "{wrong}");
    assert!(run.log().contains(cause) && !run.log().contains(PASSED), "{wrong}");
}

#[test]
fn a_kernel_that_is_blind_in_one_variant_fails_the_self_test() {
    fail_the_self_test(
        "if (is_wanted(digest,",
        "if ((root < 2 || !is_odd) && is_wanted(digest,",
        "it missed 64 of the 392 keys",
    );
}

#[test]
#[ignore = "slow: tests/run --full"]
fn full_a_kernel_that_reports_too_much_fails_the_self_test() {
    fail_the_self_test("return range.x <= value && value <= range.y;", "return true;", "it missed 0 of the 392 keys");
}

/// Each fault spares the self-test, whose table has a bitmap of 2^17 buckets where these searches have 2^16.
fn fail_after_the_self_test(wrong: &str, cause: &str) {
    let lookup = "if (!is_canary && !is_in_ranges(ranges, digest))";
    let driver = miscompiling(lookup, &format!("if (!is_canary && {wrong})"));
    let mut run = start("1Ab --count 1000000", &driver);
    assert_eq!(run.exit_code(), 1, "{wrong}");
    assert!(run.log().contains(cause) && run.log().contains("it has failed 3 checks within an hour"), "{wrong}");
    let found = entries(&fs::read_to_string(run.path("keys")).unwrap());
    assert!(found.iter().all(|entry| entry.address.starts_with("1Ab")));
    if !found.is_empty() {
        assert_a_wallet_imports(&found);
    }
}

#[test]
fn a_kernel_that_passes_the_self_test_and_then_lies_is_caught() {
    fail_after_the_self_test(
        "(ranges->bucket_shift == 16 && digest[1] % 4096 == 0 ? 0 : !is_in_ranges(ranges, digest))",
        "a key that does not match",
    );
}

#[test]
#[ignore = "slow: tests/run --full"]
fn full_a_kernel_that_passes_the_self_test_and_then_loses_hits_is_caught() {
    fail_after_the_self_test(
        "(ranges->bucket_shift == 16 && digest[1] % 2 ? 1 : !is_in_ranges(ranges, digest))",
        "it finds too little",
    );
}

#[test]
fn a_launch_that_loses_its_last_group_is_caught_and_the_search_goes_on() {
    let driver = FaultyDriver::new("short");
    let mut run = start(ENDLESS, &driver);
    run.expect_log("failed a check: it finished 8 of a launch's 16 lanes");
    driver.set("");
    eventually("a second self-test", || run.log().matches(PASSED).count() >= 2);
    pause(2.0);
    run.signal(libc::SIGTERM);
    assert!(run.exit_code() == 1 && run.log().contains("stopped before the end") && !run.log().contains("quarantined"));
}

#[test]
fn a_hot_card_rests_a_throttled_one_goes_on_and_a_hung_one_ends_the_search() {
    let driver = FaultyDriver::new("nvml\n60");
    let arguments = "vanity 1Ab --count 1000000 -d opencl:0:0 -c reaperd.toml --output keys";
    let mut run =
        Miner::spawn(arguments, "[gpu]\nhang_seconds = 8\nmax_load_percent = 50", |command| driver.install(command));
    let results = || run.log().matches("PubAddress").count();
    run.expect_log("PubAddress");
    driver.set("nvml\n95");
    run.expect_log("95 °C");
    pause(1.5);
    let before = results();
    pause(1.0);
    assert_eq!(results(), before);
    driver.set("nvml\n60");
    eventually("more results", || results() > before);
    driver.set("hang");
    assert!(run.exit_code() == 1 && run.log().contains("is hung") && run.log().contains("no working device is left"));
}

#[test]
fn a_compiler_that_needs_a_deep_stack_gets_one() {
    let driver = FaultyDriver::new("deep");
    assert_eq!(start("1A", &driver).exit_code(), 0);
}
