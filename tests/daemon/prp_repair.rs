//! A test whose residues or checkpoints are lost or wrong still ends with its whole proof.

use crate::support::{
    eventually,
    factoring::WorkFolder,
    prp::{SHORT, SLOWLY, assert_short_is_done, results, run_past, saved_iteration, start},
};
use std::fs;

/// Returns the log.
fn finish(folder: &WorkFolder) -> String {
    let mut run = start(folder, "", |_| {});
    assert_eq!(run.exit_code(), 0);
    run.log()
}

/// Flips a bit of the number at the end of a file, and makes the checksum fit.
fn falsify(folder: &WorkFolder, name: &str) {
    let path = folder.path("M10007.prp").join(name);
    let mut bytes = fs::read(&path).unwrap();
    bytes.truncate(bytes.len() - 4);
    *bytes.iter_mut().nth_back(99).unwrap() ^= 1;
    fs::write(path, [&bytes[..], &crc32fast::hash(&bytes).to_le_bytes()].concat()).unwrap();
}

fn remove_checkpoints(folder: &WorkFolder, exponent: u32) {
    for name in ["checkpoint", "checkpoint.old", "checkpoint.older"] {
        fs::remove_file(folder.path(&format!("M{exponent}.prp/{name}"))).unwrap();
    }
}

#[test]
fn lost_and_damaged_residues_are_recomputed() {
    let folder = WorkFolder::with(SHORT);
    run_past(&folder, 5004);
    fs::remove_file(folder.path("M10007.prp/step-1251")).unwrap();
    folder.write("M10007.prp/step-2502", "cut short");
    folder.write("M10007.prp/step-5004", &"x".repeat(1259));
    let log = finish(&folder);
    assert!(log.contains("step-5004 cannot be used: its checksum is wrong; recomputing from iteration 3753"), "{log}");
    assert_short_is_done(&folder);
}

#[test]
#[ignore = "slow: tests/run --full"]
fn full_a_test_at_power_8_outlasts_a_damaged_middle_and_the_loss_of_its_checkpoints() {
    let folder = WorkFolder::with("PRP=44501\n");
    let run_until = |flags: &[&str], step| {
        let mut run = start(&folder, "", |command| _ = command.args(flags));
        eventually("a residue", || folder.path(&format!("M44501.prp/step-{step}")).exists());
        run.stop();
        run.log()
    };
    run_until(&["--proof-power", "8"], 19_471);
    remove_checkpoints(&folder, 44_501);
    let log = run_until(&[], 22_251);
    let resumed_at: u32 = log.split("resuming M44501 at iteration ").nth(1).unwrap()[..5].parse().unwrap();
    assert!(resumed_at >= 19_471 && log.contains("for a proof of power 8"), "{log}");

    let middle = folder.path("M44501.prp/step-22251");
    let mut bytes = fs::read(&middle).unwrap();
    bytes[100..102].iter_mut().for_each(|byte| *byte ^= 0xff);
    fs::write(middle, bytes).unwrap();
    assert_eq!(finish(&folder).matches("recomputing").count(), 1);
    let result = &results(&folder)[0];
    assert_eq!([&result["res64"], &result["proof"]["md5"]], ["b9fa0f7b6b06b4bb", "db223dbfc264720d05604ee682bd2870"]);
}

#[test]
fn without_a_checkpoint_only_residues_that_are_right_are_resumed_from() {
    let folder = WorkFolder::with(SHORT);
    run_past(&folder, 5004);
    remove_checkpoints(&folder, 10_007);
    fs::remove_file(folder.path("M10007.prp/step-2502")).unwrap();
    falsify(&folder, "step-5004");
    assert!(finish(&folder).contains("resuming M10007 at iteration 3753 "));
    assert_eq!(assert_short_is_done(&folder)["errors"]["gerbicz"], 0);
}

#[test]
fn a_wrong_residue_with_a_right_checksum_is_found_and_replaced() {
    let folder = WorkFolder::with(SHORT);
    run_past(&folder, 2502);
    falsify(&folder, "step-2502");
    let log = finish(&folder);
    assert!(log.contains("the stored residue of iteration 2502 is wrong") && !log.contains("goes back"), "{log}");
    assert_short_is_done(&folder);
}

#[test]
fn an_error_that_has_spread_to_the_result_sends_the_test_back() {
    let folder = WorkFolder::with(SHORT);
    run_past(&folder, 2502);
    falsify(&folder, "checkpoint");
    assert!(finish(&folder).contains("M10007 goes back to iteration "));
    assert_short_is_done(&folder);
}

#[test]
fn a_higher_power_is_not_made_up_for_by_doing_the_test_again() {
    let folder = WorkFolder::with(SHORT);
    run_past(&folder, 2502);
    let (before, mut run) =
        (saved_iteration(&folder, 10_007), start(&folder, SLOWLY, |command| _ = command.arg("--proof-power=6")));
    eventually("a checkpoint", || saved_iteration(&folder, 10_007) > before);
    run.stop();
    assert!(run.log().contains("because its residues so far were stored for power 3"));
    assert!(!finish(&folder).contains("recomputing"));
    assert_short_is_done(&folder);
}
