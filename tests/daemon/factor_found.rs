//! What a factor does to its own line and to the others, and what an edit does to a range.

use crate::support::{
    eventually,
    factoring::{ID, PASSED, WorkFolder, factors_of},
    miner::{Miner, ON_OPENCL},
    prp,
};
use serde_json::{Value, json};

fn ranges(folder: &WorkFolder) -> Value {
    let range = |result: &Value| json!([result["exponent"], result["bitlo"], result["bithi"], factors_of(result)]);
    folder.results().iter().map(range).collect()
}

#[test]
fn a_factor_ends_its_line_with_its_level_and_sets_the_other_lines_aside() {
    let pointless = format!("Factor=100049,36,37\nPRP={ID},1,2,100049,-1,36,0\nDoubleCheck=100049,36,1 # mine\n");
    let useful = "PRP=1,2,100049,-1,\"6078777143\"\nTest=1000499\n";
    let folder = WorkFolder::with(&format!("Factor=100049,0,36\n{pointless}{useful}Factor=100069,0,36\n"));
    folder.write("worktodo-1.txt", "Pfactor=N/A,1,2,100049,-1,36,1\n");
    assert_eq!(folder.start().exit_code(), 0);
    assert_eq!(ranges(&folder), json!([[100_049, 0, 33, ["6078777143"]], [100_069, 0, 36, []]]));
    assert_eq!([folder.read("worktodo.txt"), folder.read("worktodo-1.txt")], [useful, ""]);
    let aside = folder.read("set-aside.txt");
    assert!(pointless.lines().chain(["Pfactor=N/A"]).all(|line| aside.matches(line).count() == 1), "{aside}");
    assert!(aside.contains("# From worktodo-1.txt, because M100049 has the factor 6078777143:\nPfactor="), "{aside}");
}

#[test]
fn without_stop_after_factor_all_factoring_goes_on() {
    let folder = WorkFolder::with("Factor=100043,0,25\nFactor=100043,25,27\nTest=100043\n");
    let _miner = Miner::start(&format!("{ON_OPENCL}{}stop_after_factor = false", folder.task()));
    eventually("both results", || folder.results().len() == 2);
    assert_eq!(ranges(&folder), json!([[100_043, 0, 25, ["200087", "9604129"]], [100_043, 25, 27, ["47420383"]]]));
    assert!(folder.read("set-aside.txt").ends_with("\nTest=100043\n"));
}

#[test]
fn a_running_test_stops_at_a_factor_and_keeps_its_files() {
    let folder = WorkFolder::with(prp::ENDLESS);
    let test = prp::start(&folder, prp::BARELY, |_| {});
    eventually("a checkpoint", || prp::saved_iteration(&folder, 100_003) > 0);
    // It would take years, so only the factor can stop the test.
    folder.write("worktodo.add", "Factor=100003,20,90\n");
    let _factoring = folder.start_with("", |command| _ = command.arg("--stop-after-factor=false"));
    test.expect_log("M100003 is put aside at iteration");
    assert!(folder.read("set-aside.txt").contains("6400193:\nPRP=100003\n"));
    assert!(prp::saved_iteration(&folder, 100_003) > 0 && folder.results().is_empty());
}

#[test]
fn a_range_that_is_edited_keeps_its_finished_levels() {
    let folder = WorkFolder::with("Factor=100069,20,80\n");
    let mut run = folder.start();
    run.expect_log(PASSED);
    eventually("some levels", || run.command_status()["devices"][0]["checks_passed"].as_u64() > Some(12));
    run.stop();
    folder.write("worktodo.txt", "Factor=100069,22,30\n");
    let mut run = folder.start();
    assert!(run.exit_code() == 0 && !run.log().contains("starting M100069"));
    assert_eq!(ranges(&folder), json!([[100_069, 22, 30, []]]));

    // The first checkpoint holds more than that result, so it stays until a result covers it.
    folder.write("worktodo.txt", "Factor=100069,0,80\n");
    let mut run = folder.start();
    run.expect_log("resuming M100069 from 2^0 to 2^80");
    folder.write("worktodo.txt", "Factor=100069,0,79\n");
    run.expect_log("resuming M100069 from 2^0 to 2^79");
    run.stop();
}

#[test]
fn the_checkpoint_of_another_range_goes_only_with_a_result_that_covers_it() {
    // The second search ends at 2^23, with a factor.
    for (exponent, is_covered) in [(100_069, true), (100_003, false)] {
        let (folder, name) =
            (WorkFolder::with(&format!("Factor={exponent},0,36\n")), format!("M{exponent}_30-70.checkpoint"));
        let line = json!({"version": 1, "exponent": exponent, "bitlo": 30, "bithi": 70, "done": [["0", "900"]], "factors": [], "result": null, "reported": false}).to_string();
        folder.write(&name, &format!("{line}\n{:08X}\n", crc32fast::hash(line.as_bytes())));
        let mut run = folder.start();
        assert!(run.exit_code() == 0 && run.log().contains("resuming"));
        assert_eq!(folder.path(&name).exists(), !is_covered);
    }
}
