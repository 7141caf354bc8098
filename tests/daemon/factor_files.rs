//! `reaperd factor`, with its files.

use crate::support::{
    eventually,
    factoring::{ENDLESS, ID, PASSED, SHORT, SHORT_FACTOR, WorkFolder, divisors, exponents, factors_of},
    miner::{Miner, ON_OPENCL, reaperd, with_own_cache, without_privileges},
    pause, text_of, utf16,
};
use serde_json::Value;
use std::{
    fs,
    io::Write,
    os::unix::{
        fs::{chown, symlink},
        process::CommandExt,
    },
};

#[test]
fn one_range_gives_one_line_of_prime_factors_which_is_also_kept() {
    let home = tempfile::tempdir().unwrap();
    let output = reaperd(home.path()).args("factor M100043 18 42 -d opencl:0:0".split(' ')).output().unwrap();
    assert!(output.status.success(), "{}", text_of(&output));
    let result: Value = serde_json::from_slice(&output.stdout).unwrap();
    assert_eq!(factors_of(&result), ["200087", "9604129", "47420383"]);
    assert_eq!([&result["bitlo"], &result["bithi"]], [18, 42]);
    assert!(text_of(&output).contains("has the factor 1921661359223, which is 200087 * 9604129"));
    assert_eq!(fs::read_dir(home.path().join("state/factor")).unwrap().count(), 2);
    assert_eq!(fs::read(home.path().join("state/factor/results.json.txt")).unwrap(), output.stdout);
}

#[test]
fn wrong_arguments_are_named() {
    for (arguments, code, cause) in [
        ("factor 77936867 60 61", 2, "it is 1447 * 53861"),
        ("factor 100003 61 60", 2, "is empty"),
        ("factor 100003 60", 2, "<HI>"),
        ("factor 100003 60 61 -d cpu", 2, "needs an OpenCL device"),
        ("factor --folder typo -d opencl:0:0", 1, "typo is not a folder"),
        ("factor --folder . -d opencl:0:0", 1, "there is no ./worktodo.txt"),
        ("bench -a factor --bits 95", 2, "between 0 and 95"),
        ("bench -a scrypt --bits 70", 2, "goes with --algorithm factor"),
    ] {
        let mut run = Miner::command_line(arguments);
        assert_eq!(run.exit_code(), code, "{arguments}");
        assert!(run.log().contains(cause), "{arguments}");
    }
}

#[test]
fn a_work_file_loses_only_its_finished_lines() {
    let kept = "\u{feff}[Worker #1]\r\n# é\r\nPRP=N/A,1,2,124647911,-1,77,0\r\nFactor=77936867,60,61\r\n";
    let folder = WorkFolder::with(&format!("{kept} factor = {},M140111,40,41 // mine", ID.to_lowercase()));
    folder.write("worktodo.add", "Factor=N/A,1002101,40,43");
    let mut run = folder.start();
    assert_eq!(run.exit_code(), 1);
    let results = folder.results();
    assert_eq!((factors_of(&results[0]), &results[0]["aid"]), (vec!["280223".into(), "5884663".into()], &ID.into()));
    assert_eq!((results.len(), &results[1]["status"], results[1].get("aid")), (2, &"NF".into(), None));
    assert_eq!(folder.read("worktodo.txt"), kept);
    assert_eq!(folder.files(), ["reaperd.lock", "results.json.txt", "worktodo.txt"]);
    for once in
        ["line 3 (PRP=", "line 4 (Factor=77936867,60,61) is left in place: the exponent", "some work was not done"]
    {
        assert_eq!(run.log().matches(once).count(), 1, "{once}");
    }
}

#[test]
fn a_bad_add_file_or_a_later_releases_checkpoint_does_not_stop_the_other_work() {
    let folder = WorkFolder::with(&format!("Factor={ENDLESS}\nFactor=140111,40,41\n"));
    let later = format!("{{\"version\":2}}\n{:08X}\n", crc32fast::hash(br#"{"version":2}"#));
    folder.write("M136279841_76-77.checkpoint", &later);
    folder.write("worktodo.add", "F\0a\0");
    let mut run = folder.start();
    assert_eq!((run.exit_code(), folder.results().len()), (1, 1));
    assert_eq!(
        ["its version is 2", "worktodo.add: it has another encoding"].map(|once| run.log().matches(once).count()),
        [1, 1]
    );
    assert_eq!([folder.read("M136279841_76-77.checkpoint"), folder.read("worktodo.add")], [later, "F\0a\0".into()]);
}

#[test]
fn a_stop_saves_the_work_and_a_damaged_checkpoint_falls_back_to_the_older_one() {
    let (folder, name) = (WorkFolder::with(&format!("Factor={ENDLESS}\n")), "M136279841_76-77.checkpoint");
    let work_and_stop = || {
        let mut run = folder.start();
        run.expect_log(PASSED);
        pause(0.5);
        run.stop();
        let saved: Value = serde_json::from_str(folder.read(name).lines().next().unwrap()).unwrap();
        assert_eq!(saved["done"][0][0], "0");
        (saved["done"][0][1].as_str().unwrap().parse::<u64>().unwrap(), run.log())
    };
    let ((first, _), (second, log)) = (work_and_stop(), work_and_stop());
    assert!(second > first && log.contains("resuming M136279841"));

    folder.write(name, &folder.read(name).replace("136279841", "136279842"));
    let (third, log) = work_and_stop();
    assert!(third > first && log.contains("checkpoint is damaged (its checksum is wrong)") && log.contains("resuming"));
}

#[test]
fn the_classes_that_mfaktc_finished_are_not_done_again() {
    // The factor's class is 1,479, so these checkpoints say that it was passed and not found, and not yet reached.
    for (last_class, factors) in [(1479, vec![]), (1478, vec![SHORT_FACTOR])] {
        let folder = WorkFolder::with(&format!("Factor={SHORT}\n"));
        let line = format!("M3321931981 59 60 4620 0.24: {last_class} 0 0 6875");
        folder.write("M3321931981_59-60_4620.ckp", &format!("{line} {:08X}", crc32fast::hash(line.as_bytes())));
        let mut run = folder.start();
        assert_eq!(run.exit_code(), 0);
        assert!(run.log().contains("taking over the checkpoint"));
        assert_eq!(factors_of(&folder.results()[0]), factors);
    }
}

#[test]
fn a_full_disk_is_named_and_the_result_comes_with_the_next_run() {
    let folder = WorkFolder::with(&format!("Factor={SHORT}\n"));
    let mut cramped = reaperd(&folder.path(""));
    // Files that the limit cuts short must not reach other tests.
    with_own_cache(cramped.env("POCL_CACHE_DIR", folder.path("pocl")));
    // SAFETY: the call is safe between fork and exec, and only reads the limit.
    unsafe {
        cramped.pre_exec(|| {
            libc::setrlimit(libc::RLIMIT_FSIZE, &libc::rlimit { rlim_cur: 50, rlim_max: 50 });
            Ok(())
        })
    };
    let output = cramped.args("factor --folder . -d opencl:0:0".split(' ')).output().unwrap();
    assert!(text_of(&output).contains("cannot write ./M3321931981_59-60.checkpoint: ") && !output.status.success());

    symlink("/dev/full", folder.path("results.json.txt")).unwrap();
    let mut run = folder.start();
    assert_eq!(run.exit_code(), 1);
    assert!(run.log().contains("results.json.txt: No space left on device"));
    assert_eq!(folder.read("worktodo.txt"), format!("Factor={SHORT}\n"));

    fs::remove_file(folder.path("results.json.txt")).unwrap();
    let mut run = folder.start();
    assert_eq!(run.exit_code(), 0);
    assert!(!run.log().contains(PASSED));
    assert_eq!(factors_of(&folder.results()[0]), [SHORT_FACTOR]);
}

#[test]
fn anothers_lock_is_named_and_waited_for_and_a_stop_leaves_it() {
    let folder = WorkFolder::with(&format!("Factor={SHORT}\n"));
    folder.write("worktodo.txt.lck", "");
    let [mut stopped, mut waiting] = [folder.start(), folder.start()];
    [&stopped, &waiting].iter().for_each(|run| run.expect_log("worktodo.txt.lck to go"));
    stopped.stop();
    fs::remove_file(folder.path("worktodo.txt.lck")).unwrap();
    assert_eq!((waiting.exit_code(), folder.results().len()), (0, 1));
}

#[test]
fn a_result_that_has_to_wait_holds_up_no_other_assignment() {
    let folder = WorkFolder::with("Factor=140111,40,41\nFactor=1002101,40,43\n");
    folder.write("results.json.txt.lck", "");
    let mut run = folder.start();
    run.expect_log("starting M1002101");
    fs::remove_file(folder.path("results.json.txt.lck")).unwrap();
    assert_eq!((run.exit_code(), folder.results().len()), (0, 2));
}

#[test]
fn a_slow_download_into_the_add_file_is_waited_for_whatever_the_encodings() {
    let folder = WorkFolder::with("");
    fs::write(folder.path("worktodo.txt"), utf16("# é\r\nFactor=140111,40,41\r\n")).unwrap();
    let mut download = fs::File::create(folder.path("worktodo.add")).unwrap();
    let mut run = folder.start();
    run.expect_log("waiting for another program to finish writing ");
    eventually("the first result", || folder.results().len() == 1);
    download.write_all(b"Factor=1002101,40,43\n").unwrap();
    drop(download);
    assert_eq!((run.exit_code(), folder.results().len()), (0, 2));
    assert_eq!(folder.read("worktodo.txt"), "# é\r\n");
}

/// Only root can give a file away. For anybody else the writers are seen, and the first run waits for them.
#[test]
fn lines_that_another_user_writes_after_a_run_are_done_by_the_next() {
    let folder = WorkFolder::with("");
    let mut are_foreign = true;
    let writers = [("worktodo.txt", 30), ("worktodo.add", 31)].map(|(name, bits)| {
        let mut writer = fs::File::create(folder.path(name)).unwrap();
        writeln!(writer, "Factor=140111,{bits},40").unwrap();
        are_foreign &= chown(folder.path(name), Some(65_534), None).is_ok();
        (writer, bits + 2)
    });
    let mut first = folder.start_with("", without_privileges);
    assert!(!are_foreign || (first.exit_code(), folder.results().len()) == (0, 2));
    writers.into_iter().for_each(|(mut writer, bits)| writeln!(writer, "Factor=140111,{bits},40").unwrap());
    for _ in 0..2 {
        assert_eq!((first.exit_code(), folder.start_with("", without_privileges).exit_code()), (0, 0));
        let mut done = Vec::from_iter(folder.results().iter().map(|result| result["bitlo"].as_u64().unwrap()));
        done.sort_unstable();
        assert_eq!(done, [30, 31, 32, 33]);
    }
}

#[test]
fn half_a_line_from_another_user_is_waited_for_and_shown_in_the_status() {
    let folder = WorkFolder::with("");
    let mut writer = fs::File::create(folder.path("worktodo.add")).unwrap();
    write!(writer, "Factor=140111,3,4").unwrap();
    let _ = chown(folder.path("worktodo.add"), Some(65_534), None);
    let miner = Miner::start_with(&format!("{ON_OPENCL}{}", folder.task()), without_privileges);
    eventually("the problem", || {
        miner.status()["tasks"][0].to_string().contains("waiting for another program to finish writing")
    });
    writeln!(writer, "0").unwrap();
    drop(writer);
    miner.expect_log("M140111 from 2^3 to 2^40 is done");
    assert_eq!(folder.read("worktodo.txt"), "");
}

/// Assignments of a few milliseconds each, so that most of a run goes to its files.
fn tiny_assignments() -> impl Iterator<Item = (u64, u32)> {
    exponents().zip((19..30).cycle())
}

fn lines_of(assignments: &[(u64, u32)]) -> String {
    assignments.iter().map(|(exponent, bitlo)| format!("Factor={exponent},{bitlo},{}\n", bitlo + 2)).collect()
}

#[track_caller]
fn assert_one_right_result_each(folder: &WorkFolder, assignments: &[(u64, u32)]) {
    let results = folder.results();
    let mut got =
        Vec::from_iter(results.iter().map(|result| (result["exponent"].as_u64().unwrap(), factors_of(result))));
    got.sort();
    let wanted =
        Vec::from_iter(assignments.iter().map(|&(exponent, bitlo)| (exponent, divisors(exponent, bitlo, bitlo + 2))));
    assert_eq!(got, wanted);
    assert!(wanted.iter().any(|(_, factors)| !factors.is_empty()));
    assert_eq!(folder.read("worktodo.txt"), "");
    assert_eq!(folder.files(), ["reaperd.lock", "results.json.txt", "worktodo.txt"]);
}

#[test]
fn ten_kills_leave_one_result_for_each_assignment() {
    kill_repeatedly(10);
}

#[test]
#[ignore = "slow: tests/run --full"]
fn full_two_hundred_kills_leave_one_result_for_each_assignment() {
    kill_repeatedly(200);
}

fn kill_repeatedly(kills: u32) {
    let folder = WorkFolder::with("");
    let start = || folder.start_with("sieve_kib = 1", |_| {});
    let (mut random, mut supply, mut given) = (fastrand::Rng::with_seed(12), tiny_assignments(), Vec::new());
    let mut kills_amid_files = 0;
    for kill in 0..kills {
        let left = folder.read("worktodo.txt");
        let more = Vec::from_iter(supply.by_ref().take(40 - left.lines().count()));
        folder.write("worktodo.txt", &(left + &lines_of(&more)));
        given.extend(more);

        let run = start();
        // One kill in five may come while it starts, or recovers from the kill before.
        if kill % 5 != 4 {
            eventually("a result", || run.log().contains(" is done: "));
        }
        pause(random.f64() * 0.06);
        drop(run);
        kills_amid_files +=
            usize::from(folder.files().iter().any(|name| name.ends_with(".lck") || name.ends_with(".new")));
    }
    assert_eq!(start().exit_code(), 0);
    println!("{} assignments; {kills_amid_files} kills left a lock or a draft", given.len());
    assert_one_right_result_each(&folder, &given);
}

#[test]
fn two_processes_share_a_work_file() {
    let assignments = Vec::from_iter(tiny_assignments().take(150));
    let folder = WorkFolder::with(&lines_of(&assignments));
    let mut runs = [folder.start(), folder.start()];
    assert_eq!(runs.each_mut().map(Miner::exit_code), [0, 0]);
    let counts = runs.each_ref().map(|run| run.log().matches(" is done: ").count());
    assert!(counts[0] > 0 && counts[1] > 0 && counts[0] + counts[1] == 150, "{counts:?}");
    assert_one_right_result_each(&folder, &assignments);
}
