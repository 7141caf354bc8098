//! Probable-prime tests under flipped bits, wrong kernels, kills and damaged files. None may end in a wrong result.

use crate::support::{
    driver::FaultyDriver,
    eventually,
    factoring::WorkFolder,
    pause,
    prp::{SHORT, SLOWLY, assert_short_is_done, results, run_past, saved_iteration, start},
};

#[test]
fn flipped_bits_are_counted_and_change_neither_the_result_nor_the_proof() {
    flip_bits(1);
}

#[test]
#[ignore = "slow: tests/run --full"]
fn full_ten_errors_from_flipped_bits_change_neither_the_result_nor_the_proof() {
    flip_bits(10);
}

fn flip_bits(min_errors: u64) {
    let (driver, mut errors) = (FaultyDriver::new("flip\n2000"), 0);
    while errors < min_errors {
        let (folder, mut logged) = (WorkFolder::with(SHORT), 0);
        // Three errors in a row end a run, and the next goes on.
        while results(&folder).is_empty() {
            let mut run = start(&folder, "", |command| driver.install_with_doubles(command));
            assert!(run.exit_code() == 0 || run.log().contains("no working device is left"));
            logged += run.log().matches("failed the Gerbicz check").count() as u64;
        }
        assert!(assert_short_is_done(&folder)["errors"]["gerbicz"].as_u64().unwrap() >= logged);
        errors += logged;
    }
}

#[test]
fn a_nan_in_the_tables_makes_all_products_agree_and_is_caught_all_the_same() {
    let (folder, driver) = (WorkFolder::with(SHORT), FaultyDriver::new("poison\n9000"));
    let mut run = start(&folder, "", |command| driver.install_with_doubles(command));
    assert_eq!(run.exit_code(), 0);
    assert_eq!(assert_short_is_done(&folder)["errors"]["gerbicz"], 1);
    run.expect_log("a known product comes out wrong");
}

#[test]
fn five_kills_change_neither_the_result_nor_the_proof() {
    kill_repeatedly(5);
}

#[test]
#[ignore = "slow: tests/run --full"]
fn full_a_hundred_kills_change_neither_the_result_nor_the_proof() {
    kill_repeatedly(100);
}

fn kill_repeatedly(max_kills: u32) {
    let (mut random, mut kills) = (fastrand::Rng::with_seed(7), 0);
    while kills < max_kills {
        let folder = WorkFolder::with(SHORT);
        while kills < max_kills && (folder.path("M10007.prp").exists() || !folder.read("worktodo.txt").is_empty()) {
            let run = start(&folder, "", |_| {});
            let sign =
                random.choice(["starting opencl", " passed the prp self-test", " passed the prp self-test"]).unwrap();
            eventually(sign, || [sign, "has no more"].iter().any(|words| run.log().contains(words)));
            pause(random.f64().powi(2) * 0.3);
            kills += u32::from(!run.log().contains("has no more"));
        }
        assert_eq!(start(&folder, "", |_| {}).exit_code(), 0);
        assert_short_is_done(&folder);
    }
}

#[test]
fn a_kernel_that_is_always_wrong_fails_the_self_test() {
    // The first fault spoils only the FFT's products of two odd words, and the second spoils both arithmetics.
    let odd_words = "(Complex)-0.25, (Complex)(-0.25, 0)\n(Complex)0, (Complex)0";
    for (fault, status) in [(odd_words, 0), ("(frac < p.big_below)\n(frac > p.big_below)", 1)] {
        let (folder, driver) = (WorkFolder::with(SHORT), FaultyDriver::new(&format!("miscompile\n{fault}")));
        let mut run = start(&folder, "", |command| driver.install_with_doubles(command));
        let (code, log) = (run.exit_code(), run.log());
        assert!(log.contains("the prp self-test failed with 512 words") && log.contains("differs from the CPU's"));
        assert!(code == status && log.contains("falling back to the plain kernel, integers"));
        if status == 0 {
            assert_short_is_done(&folder);
        } else {
            assert_eq!((results(&folder).len(), folder.read("worktodo.txt")), (0, SHORT.into()));
        }
    }
}

#[test]
#[ignore = "slow: tests/run --full"]
fn full_an_error_that_repeats_tries_a_longer_transform_and_a_third_stops_the_device() {
    // One iteration in about 4,000 goes wrong at 512 words, and one in 120 at the next length.
    let (right, when) = (
        "words[i] = extract_word(p, row, offset, &sum);",
        "i + pair + row == 0 && (int)words[0] % (HEIGHT * WIDTH > 256 ? 61 : 2039) == 7",
    );
    let driver = FaultyDriver::new(&format!("miscompile\n{right}\n{right} words[i] += {when};"));
    let folder = WorkFolder::with(SHORT);
    let mut run = start(&folder, "", |command| driver.install_with_doubles(command));
    assert_eq!(run.exit_code(), 1);
    assert!(run.log().contains("512 words are too few for M10007; going on with 768"));
    assert!(run.log().contains("is quarantined") && run.log().contains("3 checks in a row"));
    assert!(results(&folder).is_empty());

    assert_eq!(start(&folder, "", |_| {}).exit_code(), 0);
    let result = assert_short_is_done(&folder);
    assert!(result["errors"]["gerbicz"] == 3 && result["fft-length"] == 512);
}

#[test]
fn a_number_that_becomes_zero_fails_the_check() {
    let (folder, driver) = (WorkFolder::with(SHORT), FaultyDriver::new(""));
    let mut run = start(&folder, SLOWLY, |command| driver.install_with_doubles(command));
    eventually("a checkpoint", || saved_iteration(&folder, 10_007) > 300);
    driver.set("zeros");
    run.expect_log("the number has become zero");
    assert_eq!((run.exit_code(), results(&folder).len()), (1, 0));
}

#[test]
fn a_stop_keeps_its_work_and_a_damaged_checkpoint_costs_only_the_last_stretch() {
    let folder = WorkFolder::with(SHORT);
    run_past(&folder, 1000);
    let stopped_at = saved_iteration(&folder, 10_007);
    let mut run = start(&folder, SLOWLY, |_| {});
    run.expect_log(&format!("resuming M10007 at iteration {stopped_at} "));
    run.stop();
    assert!(run.log().contains(&format!("M10007 is saved at iteration {}", saved_iteration(&folder, 10_007))));

    folder.write("M10007.prp/checkpoint", "rubbish");
    let mut run = start(&folder, "", |_| {});
    assert_eq!(run.exit_code(), 0);
    assert!(run.log().contains("checkpoint is damaged (its checksum is wrong)") && run.log().contains("resuming"));
    assert_short_is_done(&folder);
}
