use super::*;
use crate::testing::seeded;
use anyhow::Result;
use proptest::prelude::*;
use std::{
    cell::Cell,
    fmt, fs,
    io::Write,
    os::unix::fs::{PermissionsExt, symlink},
    path::{Path, PathBuf},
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
        PARSED.set(PARSED.get() + 1);
        fields.iter().map(|field| number("field", field)).collect::<Result<_>>().map(Self)
    }
}

impl fmt::Display for Numbers {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{:?}", self.0)
    }
}

thread_local! {
    static PARSED: Cell<usize> = const { Cell::new(0) };
}

impl Folder {
    fn work_file(&self) -> WorkFile<Numbers> {
        WorkFile::new(&self.0, FileSet::PLAIN)
    }

    fn work_file_path(&self) -> PathBuf {
        self.0.join("worktodo.txt")
    }

    fn work(&self) -> Vec<u8> {
        fs::read(self.work_file_path()).unwrap()
    }
}

fn folder_with(work: &[u8]) -> (TempDir, Folder) {
    let home = tempfile::tempdir().unwrap();
    fs::write(home.path().join("worktodo.txt"), work).unwrap();
    let folder = Folder(home.path().into());
    (home, folder)
}

fn backdate(file: &fs::File) {
    file.set_modified(SystemTime::now() - Duration::from_secs(5)).unwrap();
}

fn add(folder: &Folder, lines: impl AsRef<[u8]>) {
    fs::write(folder.0.join("worktodo.add"), lines).unwrap();
    backdate(&fs::File::open(folder.0.join("worktodo.add")).unwrap());
}

fn utf16(text: &str) -> Vec<u8> {
    format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect()
}

fn open_to_append(path: impl AsRef<Path>) -> fs::File {
    fs::File::options().append(true).open(path).unwrap()
}

/// Returns whether more lines are expected.
fn refresh(file: &mut WorkFile<Numbers>) -> bool {
    file.refresh().unwrap();
    file.expects_more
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
        assert!(matches!(parse(foreign), Line::Foreign(_)), "{foreign}");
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
        folder.work_file().remove(&Numbers(vec![7, 8, 9])).unwrap();
        prop_assert_eq!(folder.work(), [before, after].concat());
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
    folder.work_file().remove(&Numbers(vec![1])).unwrap();
    assert!(!home.path().join("victim").exists());
    assert_eq!(fs::read(&real).unwrap(), b"Factor=2\n");
    assert_eq!(fs::metadata(&real).unwrap().permissions().mode() & 0o777, 0o662);
}

#[test]
fn an_add_file_is_merged_once_when_it_has_settled() {
    let (_home, folder) = folder_with(b"Factor=1");
    fs::write(folder.0.join("worktodo.add"), "Fac").unwrap();
    assert!(refresh(&mut folder.work_file()));
    // The second time stands for a kill just before the file was deleted.
    for name in ["worktodo.add", "worktodo.add.merging"] {
        add(&folder, "\u{feff}Factor=2\r\nFactor=3");
        fs::rename(folder.0.join("worktodo.add"), folder.0.join(name)).unwrap();
        assert!(!refresh(&mut folder.work_file()) && !folder.0.join(name).exists());
        assert_eq!(folder.work(), b"Factor=1\nFactor=2\r\nFactor=3\n");
    }
}

#[test]
fn a_foreign_lock_is_waited_for_and_our_own_stale_one_is_taken_over() {
    let (_home, folder) = folder_with(b"");
    let lock = folder.0.join("worktodo.txt.lck");
    let refusal = || folder.work_file().refresh().err().filter(|error| error.is::<Busy>()).unwrap().to_string();
    let held = folder.work_file().refresh().unwrap();
    assert_eq!(fs::read(&lock).unwrap(), b"");
    assert!(refusal().contains("worktodo.txt.lck") && lock.exists());
    drop(held);

    for name in ["worktodo.add.lck", "worktodo.txt.lck"] {
        fs::File::create_new(folder.0.join(name)).unwrap();
        assert!(refusal().contains(name));
        fs::remove_file(folder.0.join(name)).unwrap();
    }
    fs::hard_link(folder.0.join("reaperd.lock"), &lock).unwrap();
    folder.work_file().refresh().unwrap();
    assert!(!lock.exists());
}

#[test]
fn a_file_that_cannot_be_a_work_file_is_refused_and_left_alone() {
    for (contents, cause) in
        [(b"Factor=1\nF\0a\0".to_vec(), "a mix of two"), (vec![b'\n'; (4 << 20) + 1], "over 4194304 bytes")]
    {
        let (_home, folder) = folder_with(&contents);
        add(&folder, "Factor=1\n");
        assert!(format!("{:#}", folder.work_file().refresh().err().unwrap()).contains(cause));
        assert!(folder.work() == contents && folder.0.join("worktodo.add").exists());
    }
}

#[test]
fn a_result_ends_up_once_and_whole_on_its_own_line() {
    let (_home, folder) = folder_with(b"");
    fs::write(folder.0.join("results"), "old").unwrap();
    [("a", false), ("a", true), ("b", true)]
        .into_iter()
        .for_each(|(line, again)| folder.append_line("results", line, again).unwrap());
    assert_eq!(fs::read(folder.0.join("results")).unwrap(), b"old\na\nb\n");
    fs::write(folder.0.join("results"), "old\nto").unwrap();
    folder.append_line("results", "torn", true).unwrap();
    assert_eq!(fs::read(folder.0.join("results")).unwrap(), b"old\ntorn\n");
    fs::write(folder.0.join("results"), utf16("old\r\nto")).unwrap();
    (0..2).for_each(|_| folder.append_line("results", "torn", true).unwrap());
    assert_eq!(fs::read(folder.0.join("results")).unwrap(), utf16("old\r\ntorn\n"));
}

#[test]
fn a_work_file_ends_up_in_utf8_whatever_is_added() {
    let utf8 = |text: &str| text.as_bytes().to_vec();
    for (own, other) in [(utf16 as fn(&str) -> _, utf8 as fn(&str) -> _), (utf8, utf16), (utf16, utf16)] {
        let (_home, folder) = folder_with(&own("# é\r\nFactor=1\r\nFactor=2"));
        add(&folder, other("Factor=3 # ü\r\n"));
        folder.work_file().remove(&Numbers(vec![1])).unwrap();
        assert_eq!(folder.work(), utf8("# é\r\nFactor=2\nFactor=3 # ü\r\n"));
    }
}

#[test]
fn an_add_file_is_left_alone_while_it_is_open_or_empty() {
    let (_home, folder) = folder_with(b"");
    let (mut file, path) = (folder.work_file(), folder.0.join("worktodo.add"));
    let mut download = fs::File::create(&path).unwrap();
    for part in ["", "Factor=1\nFac", "tor=2\n"] {
        download.write_all(part.as_bytes()).unwrap();
        backdate(&download);
        assert!(refresh(&mut file) && path.exists() && folder.work().is_empty());
    }
    drop(download);
    assert!(!refresh(&mut file) && !path.exists());
    assert_eq!(folder.work(), b"Factor=1\nFactor=2\n");
    add(&folder, "");
    assert!(!refresh(&mut file) && path.exists());
}

#[test]
fn a_work_file_that_is_open_for_writing_is_not_replaced_and_half_a_line_is_no_work() {
    let (_home, folder) = folder_with(b"Factor=1\n");
    let (mut file, mut writer) = (folder.work_file(), open_to_append(folder.work_file_path()));
    writer.write_all(b"Factor=2").unwrap();
    assert!(file.remove(&Numbers(vec![1])).unwrap_err().is::<Busy>());
    assert_eq!(file.lines.iter().count(), 1);
    // A line that is not there yet may still come, and must then not be done a second time.
    let unfinished = Numbers(vec![23]);
    assert!(file.contains(&unfinished).unwrap_err().is::<Busy>() && file.remove(&unfinished).unwrap_err().is::<Busy>());
    writer.write_all(b"3\n").unwrap();
    drop(writer);
    file.remove(&Numbers(vec![1])).unwrap();
    assert_eq!(folder.work(), b"Factor=23\n");
}

/// A second name stands for a writer that could not be seen, such as another user's.
#[test]
fn lines_that_reach_a_replaced_or_a_deleted_file_are_added() {
    let (home, folder) = folder_with(b"Factor=1\n");
    add(&folder, "Factor=2\n");
    let names = ["worktodo.txt", "worktodo.add"].map(|name| (home.path().join(name), home.path().join(&name[9..])));
    names.iter().for_each(|(name, second)| fs::hard_link(name, second).unwrap());
    let mut file = folder.work_file();
    file.remove(&Numbers(vec![1])).unwrap();
    for ((_, second), line) in names.iter().zip(["Factor=3\n", "Factor=4"]) {
        open_to_append(second).write_all(line.as_bytes()).unwrap();
    }
    (0..2).for_each(|_| assert!(!refresh(&mut file)));
    assert_eq!(folder.work(), b"Factor=2\nFactor=3\nFactor=4\n");
}

#[test]
fn no_line_is_lost_that_is_appended_without_the_lock_while_others_are_removed() {
    let lines = |numbers: std::ops::Range<u64>| numbers.map(|number| format!("Factor={number}\n"));
    let (_home, folder) = folder_with(String::from_iter(lines(1..100)).as_bytes());
    let mut file = folder.work_file();
    std::thread::scope(|scope| {
        scope.spawn(|| {
            for line in lines(1000..1500) {
                open_to_append(folder.work_file_path()).write_all(line.as_bytes()).unwrap();
                std::thread::sleep(Duration::from_micros(300));
            }
        });
        for number in 1..100 {
            while let Err(problem) = file.remove(&Numbers(vec![number])) {
                assert!(problem.is::<Busy>(), "{problem:#}");
            }
        }
    });
    while refresh(&mut file) {}
    let mut left = Vec::from_iter(String::from_utf8(folder.work()).unwrap().split_inclusive('\n').map(str::to_owned));
    left.sort();
    assert_eq!(left, Vec::from_iter(lines(1000..1500)));
}

#[test]
fn a_long_work_file_is_parsed_once_whoever_removes_its_lines() {
    let (_home, folder) = folder_with(String::from_iter((1..=1000).map(|n| format!("Factor={n}\n"))).as_bytes());
    let mut files = [folder.work_file(), folder.work_file()];
    for number in 1..=10 {
        let (file, done) = (&mut files[number % 2], Numbers(vec![number as u64]));
        assert!(file.contains(&done).unwrap());
        file.remove(&done).unwrap();
    }
    assert_eq!((PARSED.get(), files[0].lines.iter().count()), (1999, 990));
    fs::write(folder.work_file_path(), [&folder.work()[10..], b"Factor=5\n"].concat()).unwrap();
    refresh(&mut files[0]);
    assert_eq!(PARSED.get(), 2000);
}

proptest! {
    #![proptest_config(seeded())]
    #[test]
    fn lines_mean_the_same_after_any_edit_as_in_a_new_reading(texts in prop::collection::vec("(Factor=|1|2|\n){0,12}", 1..6)) {
        let mut lines = lines::Lines::<Numbers>::new();
        for text in texts {
            lines.update(text.clone().into());
            let afresh = text.split_inclusive('\n').map(|line| (line.as_bytes(), Line::<Numbers>::parse(line.as_bytes())));
            let shown = |line: &Line<Numbers>| if let Line::Wrong(cause) = line { cause.to_string() } else { format!("{line:?}") };
            prop_assert!(lines.iter().map(|(bytes, line)| (bytes, shown(line))).eq(afresh.map(|(bytes, line)| (bytes, shown(&line)))));
        }
    }
}

#[test]
fn an_assignment_lock_outlasts_its_file() {
    let (home, _) = folder_with(b"");
    let take = |name| AssignmentLock::take(home.path(), name).unwrap();
    let held = take("one").unwrap();
    fs::remove_file(home.path().join("reaperd.lock")).unwrap();
    assert!(take("one").is_none() && take("another").is_some());
    drop(held);
    assert!(take("one").is_some());
}
