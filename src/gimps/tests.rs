use super::*;
use crate::testing::seeded;
use anyhow::Result;
use proptest::prelude::*;
use std::{
    fs,
    os::unix::fs::{PermissionsExt, symlink},
    time::{Duration, SystemTime},
};
use tempfile::TempDir;

const ID: &str = "0123456789ABCDEF0123456789ABCDEF";

#[derive(Debug, PartialEq)]
struct Numbers(Vec<u64>);

impl Entry for Numbers {
    const KINDS: &[&str] = &["Factor"];
    const JOB: &str = "counting";

    fn from_fields(_: &str, fields: &[&str]) -> Result<Self> {
        fields.iter().map(|field| number("field", field)).collect::<Result<_>>().map(Self)
    }
}

fn folder_with(work: &[u8]) -> (TempDir, Folder) {
    let home = tempfile::tempdir().unwrap();
    fs::write(home.path().join("worktodo.txt"), work).unwrap();
    let folder = Folder(home.path().into());
    (home, folder)
}

fn add(folder: &Folder, lines: &str) {
    fs::write(folder.0.join("worktodo.add"), lines).unwrap();
    let file = fs::File::open(folder.0.join("worktodo.add")).unwrap();
    file.set_modified(SystemTime::now() - Duration::from_secs(5)).unwrap();
}

#[test]
fn every_spelling_of_a_line_is_read() {
    let digits = "1".repeat(32);
    for (typed, wanted_id) in [
        ("Factor=7,8,9".into(), None),
        ("Factor=N/A,7,8,9\r\n".into(), None),
        ("factor=n/a,7,8,9".into(), None),
        ("\u{feff}\t FACTOR = 0 , 7, 8 ,9 ".into(), None),
        ("Factor=,7,8,9 // mine".into(), None),
        ("Factor=7,8,9\\\\ mine, too".into(), None),
        ("Factor=7,8,9 # a=b".into(), None),
        (format!("Factor={ID},7,8,9"), Some(ID)),
        (format!("Factor={},7,8,9 //{}", ID.to_lowercase(), "x".repeat(200)), Some(ID)),
        (format!("Factor={digits},7,8,9"), Some(&digits)),
    ] {
        let Line::Work { entry, id } = Line::<Numbers>::parse(typed.as_bytes()) else { panic!("{typed}") };
        assert_eq!((entry.0, id.as_deref()), (vec![7, 8, 9], wanted_id), "{typed}");
    }
}

#[test]
fn other_lines_are_told_apart() {
    let parse = |typed: &str| Line::<Numbers>::parse(typed.as_bytes());
    for blank in ["", " \r\n", "// Factor=1", "\\\\ x", "# x", "[Worker #1]"] {
        assert!(matches!(parse(blank), Line::Blank), "{blank}");
    }
    for foreign in ["PRP=N/A,1,2,7,-1,77,0,\"5,7\"", "B1=5,B2=9;PRP=7", "doublecheck=7", "Pminus1=7"] {
        assert!(matches!(parse(foreign), Line::Foreign), "{foreign}");
    }
    for (wrong, cause) in [
        ("Factr=7,8,9", "did you mean \"Factor\""),
        ("Factor 7,8,9", "a word and \"=\""),
        (";Factor=7,8,9", "start a comment with #"),
        ("Factor=7;8;9", "\"7;8;9\" is not a whole number"),
        ("Factor=7,\x1b[2J", "\\u{1b}[2J"),
        ("# a\rFactor=7,8,9\r", "CR alone"),
    ] {
        assert!(matches!(parse(wrong), Line::Wrong(problem) if problem.to_string().contains(cause)), "{wrong}");
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 64, ..seeded() })]
    #[test]
    fn removing_a_line_keeps_every_other_byte(
        before in prop::collection::vec(1..=255u8, 0..60),
        after in prop::collection::vec(1..=255u8, 0..60),
        mark in prop::sample::select(vec!["", "\u{feff}"]),
        line in prop::sample::select(vec!["Factor=7,8,9\n", " factor=N/A,7,8,9 # x\r\n"]),
    ) {
        let before = [mark.as_bytes(), &before, if before.is_empty() { b"" } else { b"\n" }].concat();
        let (_home, folder) = folder_with(&[&before, line.as_bytes(), &after].concat());
        folder.work_file().unwrap().remove(&Numbers(vec![7, 8, 9])).unwrap();
        prop_assert_eq!(fs::read(folder.work_file_path()).unwrap(), [before, after].concat());
    }
}

#[test]
fn a_rewritten_file_keeps_its_mode_and_its_link() {
    let (home, folder) = folder_with(b"Factor=1\nFactor=2\n");
    let real = home.path().join("elsewhere");
    fs::rename(folder.work_file_path(), &real).unwrap();
    symlink(&real, folder.work_file_path()).unwrap();
    fs::set_permissions(&real, fs::Permissions::from_mode(0o662)).unwrap();
    symlink("victim", home.path().join("elsewhere.new")).unwrap();
    folder.work_file().unwrap().remove(&Numbers(vec![1])).unwrap();
    assert!(!home.path().join("victim").exists());
    assert_eq!(fs::read(&real).unwrap(), b"Factor=2\n");
    assert_eq!(fs::metadata(&real).unwrap().permissions().mode() & 0o777, 0o662);
}

#[test]
fn an_add_file_is_merged_once_when_it_has_settled() {
    let (_home, folder) = folder_with(b"Factor=1");
    fs::write(folder.0.join("worktodo.add"), "Fac").unwrap();
    assert!(folder.work_file().unwrap().expects_more);
    // The second time stands for a kill just before the file was deleted.
    for name in ["worktodo.add", "worktodo.add.merging"] {
        add(&folder, "\u{feff}Factor=2\r\nFactor=3");
        fs::rename(folder.0.join("worktodo.add"), folder.0.join(name)).unwrap();
        assert!(!folder.work_file().unwrap().expects_more && !folder.0.join(name).exists());
        assert_eq!(fs::read(folder.work_file_path()).unwrap(), b"Factor=1\nFactor=2\r\nFactor=3\n");
    }
}

#[test]
fn anothers_lock_is_waited_for_and_our_own_leftover_is_taken_over() {
    let (_home, folder) = folder_with(b"");
    let lock = folder.0.join("worktodo.txt.lck");
    let refusal = || folder.work_file().err().filter(|error| error.is::<Busy>()).unwrap().to_string();
    let held = folder.work_file().unwrap();
    assert_eq!(fs::read(&lock).unwrap(), b"");
    assert!(refusal().contains("worktodo.txt.lck") && lock.exists());
    drop(held);

    for name in ["worktodo.add.lck", "worktodo.txt.lck"] {
        fs::File::create_new(folder.0.join(name)).unwrap();
        assert!(refusal().contains(name));
        fs::remove_file(folder.0.join(name)).unwrap();
    }
    fs::hard_link(folder.0.join("reaperd.lock"), &lock).unwrap();
    folder.work_file().unwrap();
    assert!(!lock.exists());
}

#[test]
fn a_file_that_cannot_be_a_work_file_is_refused_and_left_alone() {
    for (contents, cause) in
        [(b"\xff\xfeF\0a\0".to_vec(), "UTF-16"), (vec![b'\n'; (4 << 20) + 1], "over 4194304 bytes")]
    {
        let (_home, folder) = folder_with(&contents);
        add(&folder, "Factor=1\n");
        assert!(format!("{:#}", folder.work_file().err().unwrap()).contains(cause));
        assert!(fs::read(folder.work_file_path()).unwrap() == contents && folder.0.join("worktodo.add").exists());
    }
}

#[test]
fn a_result_ends_up_once_and_whole_on_its_own_line() {
    let (_home, folder) = folder_with(b"");
    fs::write(folder.0.join("results"), "old").unwrap();
    [("a", false), ("a", true), ("b", true)]
        .into_iter()
        .for_each(|(line, again)| folder.append_result("results", line, again).unwrap());
    assert_eq!(fs::read(folder.0.join("results")).unwrap(), b"old\na\nb\n");
    fs::write(folder.0.join("results"), "old\nto").unwrap();
    folder.append_result("results", "torn", true).unwrap();
    assert_eq!(fs::read(folder.0.join("results")).unwrap(), b"old\ntorn\n");
}
