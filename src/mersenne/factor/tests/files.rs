//! Results and checkpoints.

use crate::mersenne::{
    factor::{
        Assignment, FACTORING,
        active::ActiveFactoring,
        checkpoint::{self, Checkpoint},
        dispatcher::FactorDispatcher,
        findings::Findings,
        level::{LIVE_CLASSES, Level},
        mfaktc, result,
        task::FactorShared,
    },
    queue::{
        ActiveAssignment, AssignmentLock, Busy, Dispatcher, FileSet, Folder, FolderWork, ResultState, WorkFile,
        WorkQueue,
    },
    signature::Attribution,
};
use rangemap::RangeSet;
use std::{fs, path::Path};

const WORK: Assignment = Assignment { exponent: 50_804_297, bitlo: 67, bithi: 68 };
const FACTOR: u128 = 180_620_316_395_899_877_719;
const NAME: &str = "M50804297_67-68.checkpoint";
const ID: &str = "0123456789ABCDEF0123456789ABCDEF";

fn with_crc(line: &str, between: char) -> String {
    format!("{line}{between}{:08X}", crc32fast::hash(line.as_bytes()))
}

fn done_up_to(end: u128) -> Checkpoint {
    let findings = Findings { done: RangeSet::from_iter([0..7, 9..end]), factors: [FACTOR].into() };
    Checkpoint { findings, ..Checkpoint::default() }
}

fn whole_level() -> RangeSet<u128> {
    RangeSet::from_iter([Level::new(WORK.exponent, 67, 0).positions])
}

fn try_lock(folder: &Path) -> Option<AssignmentLock> {
    AssignmentLock::take(folder, &ActiveFactoring::file_name(&WORK)).unwrap()
}

#[test]
fn a_result_has_the_published_form_and_checksum() {
    let line = |factors: &[u128], aid| {
        result::line(
            WORK,
            &factors.iter().copied().collect(),
            Attribution { aid, ..Attribution::default() },
            "2026-01-01T00:00:00Z".parse().unwrap(),
        )
        .unwrap()
    };
    // The published sum is for one release on this architecture.
    let summed = "50804297;TF;180620316395899877719;;67;68;1;;;reaperd;0.1.0;;;Linux;x86_64;2026-01-01 00:00:00";
    let (version, crc) = (env!("CARGO_PKG_VERSION"), crate::mersenne::signature::crc);
    let expected = r#"{"exponent":50804297,"worktype":"TF","status":"F","bitlo":67,"bithi":68,"rangecomplete":true,
        "factors":["180620316395899877719"],"program":{"name":"reaperd","version":"0.1.0"},
        "timestamp":"2026-01-01 00:00:00","aid":"0123456789ABCDEF0123456789ABCDEF",
        "os":{"os":"Linux","architecture":"x86_64"},"checksum":{"version":1,"checksum":"9DB4C5F0"}}"#;
    assert_eq!(crc(summed), "9DB4C5F0");
    let expected = expected.replace("0.1.0", version).replace("9DB4C5F0", &crc(&summed.replace("0.1.0", version)));
    assert_eq!(line(&[FACTOR], Some(ID.into())), expected.replace("\n        ", ""));
    let none = line(&[], None);
    assert!(none.contains(r#""status":"NF""#) && !none.contains("factors") && !none.contains("aid"));
}

#[test]
fn a_result_lists_each_prime_factor_once_and_in_order() {
    let work = Assignment::new(100_043, 18, 42).unwrap();
    let line =
        result::line(work, &[9_604_129, 1_921_661_359_223].into(), Default::default(), Default::default()).unwrap();
    assert!(line.contains(r#""factors":["200087","9604129"]"#), "{line}");
}

#[test]
fn version_1_of_the_checkpoint_opens() {
    let folder = tempfile::tempdir().unwrap();
    let line = r#"{"version":1,"exponent":50804297,"bitlo":67,"bithi":68,"done":[["0","7"],["9","20"]],"factors":["180620316395899877719"],"result":null,"reported":false}"#;
    let load = |line: &str| {
        fs::write(folder.path().join(NAME), with_crc(line, '\n')).unwrap();
        checkpoint::load(folder.path(), WORK)
    };
    assert_eq!(load(line).unwrap(), Some(done_up_to(20)));
    let with_empty_ranges = line.replace(r#"["0","7"]"#, r#"["0","7"],["8","8"],["30","25"]"#);
    assert_eq!(load(&with_empty_ranges).unwrap(), Some(done_up_to(20)));

    let later = line.replace(r#""version":1"#, r#""version":2"#);
    assert!(format!("{:#}", load(&later).unwrap_err()).contains("its version is 2"));
    assert_eq!(fs::read_to_string(folder.path().join(NAME)).unwrap(), with_crc(&later, '\n'));
}

#[test]
fn any_damage_leads_to_the_older_copy_and_the_damaged_file_is_kept() {
    let folder = tempfile::tempdir().unwrap();
    let (path, load) = (folder.path().join(NAME), || checkpoint::load(folder.path(), WORK).unwrap());
    [10, 20].into_iter().for_each(|end| checkpoint::save(folder.path(), WORK, &done_up_to(end)).unwrap());
    assert_eq!(load(), Some(done_up_to(20)));

    let intact = fs::read(&path).unwrap();
    fs::write(&path, vec![0; 5 << 20]).unwrap();
    assert_eq!(load(), Some(done_up_to(10)));
    for at in 0..intact.len() - 1 {
        let mut flipped = intact.clone();
        flipped[at] ^= 1;
        for damaged in [&flipped[..], &intact[..at]] {
            fs::write(&path, damaged).unwrap();
            assert_eq!(load(), Some(done_up_to(10)));
            assert_eq!(fs::read(folder.path().join(format!("{NAME}.damaged"))).unwrap(), damaged);
        }
    }
}

#[test]
fn a_real_checkpoint_of_mfaktc_gives_its_finished_classes() {
    let work = Assignment { exponent: 136_279_841, bitlo: 76, bithi: 77 };
    let real = "M136279841 76 77 4620 0.24: 24 0 0 6875 858B4F01";
    let (level, findings) = (Level::new(work.exponent, 76, 0), mfaktc::parse(real, work).unwrap());
    let is_done =
        |class: &u32| findings.done.gaps(&(level.position(*class, 0)..level.position(class + 1, 0))).next().is_none();
    let done = Vec::from_iter((0..LIVE_CLASSES).filter(is_done).map(|class| level.class_number(class)));
    assert_eq!(
        (done, findings.done.iter().map(|range| range.end - range.start).sum::<u128>()),
        (vec![0, 3, 4, 15, 19, 24], 6 * level.k_count)
    );

    let refusal = |text: &str| mfaktc::parse(text, WORK).unwrap_err().to_string();
    assert_eq!(refusal(&real.replace(" 24 ", " 25 ")), "its CRC is wrong");
    assert_eq!(refusal(real), "it is for other work");
    for (rest, cause) in [
        ("0.23: 24 0 0 1", "mfaktc 0.24"),
        ("0.24: 4620 0 0 1", "no class 4620"),
        ("0.24: 24 1 180620316395899877721 1", "a factor that does not divide the number"),
        ("0.24: 24 1 0 1", "more factors than it lists"),
    ] {
        assert!(refusal(&with_crc(&format!("M50804297 67 68 4620 {rest}"), ' ')).contains(cause), "{rest}");
    }
    let few_classes = with_crc(&format!("M50804297 67 68 420 0.24: 419 1 {FACTOR} 1"), ' ');
    assert_eq!(mfaktc::parse(&few_classes, WORK).unwrap(), Findings { done: whole_level(), factors: [FACTOR].into() });
}

#[test]
fn a_checkpoint_of_mfaktcs_first_stage_counts_for_that_level_alone() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("M50804297_67-68_4620.ckp"), with_crc("M50804297 67 68 4620 0.24: 4619 0 0 1", ' '))
        .unwrap();
    let findings = mfaktc::import(folder.path(), Assignment { bithi: 70, ..WORK });
    assert_eq!(findings.done, whole_level());
    assert_eq!(mfaktc::import(folder.path(), Assignment { bitlo: 68, bithi: 69, ..WORK }), Findings::default());
}

/// mfakto 0.16.0-beta.5 wrote these just before and just after the factor's class, which is 2,148.
#[test]
fn real_checkpoints_of_mfakto_give_their_finished_classes_and_their_factor() {
    const FOUND: u128 = 13_219_240_369_219_034_113;
    let work = Assignment { exponent: 3_321_929_777, bitlo: 62, bithi: 65 };
    let level = Level::all_of(work).remove(1);
    let (class, k_index) = level.place_of(FOUND).unwrap();
    for (name, real, is_past) in [
        ("ckp.bu", "3321929777 63 64 4620 mfakto 0.16.0-beta.5: 2143 0 0 19598 A99304EF\n", false),
        ("ckp", "3321929777 63 64 4620 mfakto 0.16.0-beta.5: 2152 1 13219240369219034113 19686 8D1090BD\r\n", true),
    ] {
        let folder = tempfile::tempdir().unwrap();
        fs::write(folder.path().join(format!("M3321929777.{name}")), real).unwrap();
        let findings = mfaktc::import(folder.path(), work);
        // It wrote one after every second class, and these were its 224th and 225th.
        let end = level.position(if is_past { 450 } else { 448 }, 0);
        assert_eq!(findings.done, RangeSet::from_iter(Some(level.positions.start..end)));
        assert_eq!([level.position(class, k_index) < end, findings.factors.contains(&FOUND)], [is_past; 2]);
    }
}

/// A folder whose one assignment has been searched to its end.
fn finished_folder() -> tempfile::TempDir {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("worktodo.txt"), "Factor=50804297,67,68\n").unwrap();
    let findings = Findings { done: whole_level(), ..Findings::default() };
    checkpoint::save(folder.path(), WORK, &Checkpoint { findings, ..Checkpoint::default() }).unwrap();
    folder
}

fn work(folder: &Path) -> FolderWork {
    FolderWork::new(&FACTORING, folder.into())
}

/// A queue that has picked up the finished assignment.
fn start(folder: &Path) -> WorkQueue<ActiveFactoring> {
    let shared = FactorShared::new("test");
    let mut queue = WorkQueue::new(shared.task.clone(), work(folder), None);
    let mut dispatcher = FactorDispatcher::new(shared);
    queue.scan_if_due(&mut dispatcher).unwrap();
    assert!(!dispatcher.has_work());
    assert_eq!(queue.unreported().len(), 1);
    queue
}

#[test]
fn reporting_that_was_cut_short_at_any_step_ends_in_one_result() {
    for steps_done in 0..=4 {
        let folder = finished_folder();
        let (own, path) = (Folder(folder.path().into()), |name| folder.path().join(name));
        let mut active =
            ActiveFactoring::open(&work(folder.path()), FileSet::PLAIN, false, WORK, try_lock(folder.path()).unwrap())
                .unwrap();
        assert!(try_lock(folder.path()).is_none());
        let line = active.make_result(Attribution::default()).unwrap();
        let mut save = |is_reported| {
            active
                .save_result_state(ResultState { line: Some(line.clone()), is_reported, set: FileSet::PLAIN })
                .unwrap()
        };
        (steps_done >= 1).then(|| save(false));
        (steps_done >= 2).then(|| own.append_line(ActiveFactoring::RESULTS_FILE, &line, false).unwrap());
        (steps_done >= 3).then(|| save(true));
        (steps_done >= 4).then(|| WorkFile::new(folder.path(), FileSet::PLAIN).remove(&WORK).unwrap());
        drop(active);

        start(folder.path()).report_results().unwrap();
        assert_eq!(fs::read_to_string(path("results.json.txt")).unwrap().lines().count(), 1, "{steps_done}");
        assert_eq!(fs::read_to_string(path("worktodo.txt")).unwrap(), "");
        assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 3, "only reaperd.lock stays beside those");
    }
}

#[test]
fn a_result_takes_its_id_from_the_latest_file_and_is_not_repeated_once_the_user_has_taken_it() {
    let folder = finished_folder();
    let path = |name| folder.path().join(name);
    let mut queue = start(folder.path());
    fs::write(path("worktodo.txt"), format!("# new\nFactor={ID},50804297,67,68\n")).unwrap();
    fs::write(path("results.json.txt.lck"), "").unwrap();
    assert!(queue.report_results().unwrap_err().is::<Busy>());

    fs::rename(path("results.json.txt.lck"), path("worktodo.txt.lck")).unwrap();
    assert!(queue.report_results().unwrap_err().is::<Busy>());
    assert!(fs::read_to_string(path("results.json.txt")).unwrap().contains(ID));
    ["results.json.txt", "worktodo.txt.lck"].into_iter().for_each(|name| fs::remove_file(path(name)).unwrap());
    drop(queue);

    start(folder.path()).report_results().unwrap();
    assert!(!path("results.json.txt").exists());
    assert_eq!(fs::read_to_string(path("worktodo.txt")).unwrap(), "# new\n");
}
