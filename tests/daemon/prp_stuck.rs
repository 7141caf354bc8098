//! Files that cannot be written cost no work, and hold up no other assignment.

use crate::support::{
    eventually,
    factoring::WorkFolder,
    miner::without_privileges,
    prp::{SHORT, SLOWLY, assert_right, assert_short_is_done, results, saved_iteration, start},
};
use std::{
    fs,
    os::unix::fs::{MetadataExt, PermissionsExt, chown},
};

/// A folder in the place of a file's draft fails every write of it, as a full disk would.
#[test]
fn files_that_cannot_be_written_only_delay_the_result() {
    let folder = WorkFolder::with(SHORT);
    let obstacles = ["M10007.prp/checkpoint.new", "M10007.prp/step-5004.new", "proof/10007-3.proof.new"]
        .map(|name| folder.path(name));
    obstacles.iter().for_each(|obstacle| fs::create_dir_all(obstacle).unwrap());
    let mut run = start(&folder, "", |_| {});
    run.expect_log("step-5004: File exists");
    assert_eq!(run.log().matches("the work goes on").count(), 1);
    obstacles[..2].iter().for_each(|obstacle| fs::remove_dir(obstacle).unwrap());
    run.expect_log("10007-3.proof: File exists");
    fs::remove_dir(&obstacles[2]).unwrap();
    assert_eq!(run.exit_code(), 0);
    assert_short_is_done(&folder);
}

#[test]
fn a_test_whose_proof_cannot_be_written_gives_way_to_the_next_and_loses_nothing() {
    let folder = WorkFolder::with(&format!("{SHORT}PRP=10009\n"));
    fs::create_dir_all(folder.path("proof/10007-3.proof.new")).unwrap();
    let mut run = start(&folder, "", |_| {});
    assert_eq!(run.exit_code(), 1);
    assert!(run.log().contains("M10007 is passed over for now: its files cannot be used: cannot write "));
    assert_eq!((&results(&folder)[0]["exponent"], saved_iteration(&folder, 10_007)), (&10_009.into(), 10_007));

    fs::remove_dir(folder.path("proof/10007-3.proof.new")).unwrap();
    assert_eq!(start(&folder, "", |_| {}).exit_code(), 0);
    assert_right(&folder, &results(&folder)[1]);
}

#[test]
fn a_place_that_cannot_be_written_is_named_before_the_work_starts() {
    for place in ["proof", "M10007.prp", "results.txt"] {
        let folder = WorkFolder::with(SHORT);
        if place == "results.txt" {
            folder.write(place, "")
        } else {
            fs::create_dir(folder.path(place)).unwrap()
        }
        fs::set_permissions(folder.path(place), fs::Permissions::from_mode(0o555)).unwrap();
        let mut run = start(&folder, "", without_privileges);
        assert_eq!(run.exit_code(), 1);
        assert!(run.log().contains(&format!("{place}: Permission denied")) && !run.log().contains("starting M10007"));
    }
}

#[test]
fn a_single_test_is_not_begun_beside_a_work_file_that_would_keep_its_result_back() {
    let folder = WorkFolder::with("P\0R\0P\0");
    let mut run = start(&folder, "", |command| _ = command.arg("10007"));
    assert!(run.exit_code() == 1 && run.log().contains("save it as UTF-8") && !run.log().contains("starting M10007"));
}

/// Only root can give a folder away. For anybody else, the owner is the same throughout.
#[test]
fn what_a_run_makes_belongs_to_the_owner_of_the_work_folder() {
    let folder = WorkFolder::with(SHORT);
    let _ = chown(folder.path(""), Some(65_534), Some(65_534));
    let mut run = start(&folder, SLOWLY, |command| _ = command.env("RUNTIME_DIRECTORY", folder.path("state")));
    eventually("a residue", || saved_iteration(&folder, 10_007) > 1251);
    run.stop();
    let owner = |name| folder.path(name).metadata().unwrap().uid();
    assert_eq!(
        ["state", "proof", "M10007.prp", "M10007.prp/checkpoint", "M10007.prp/step-1251"].map(owner),
        [owner(""); 5]
    );
}
