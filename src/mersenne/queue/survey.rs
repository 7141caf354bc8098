//! What lies in a task's folder beside its work: the disk in use, leftovers, and results that were never sent.

use super::{ActiveAssignment, AssignmentLock, entries_of, unsent};
use crate::util::text;
use jiff::Timestamp;
use std::{collections::HashSet, os::unix::fs::MetadataExt, path::Path};

/// PRPLL's residues lie deepest, in `<p>/proof/`.
const MAX_DEPTH: usize = 3;
const MAX_ENTRIES: usize = 100_000;
const MAX_NAMED: usize = 3;

#[derive(Default)]
pub struct Finding {
    pub count: u64,
    pub warning: Option<String>,
}

/// A file with several names counts once, and a symbolic link is not followed.
pub fn disk_bytes(folder: &Path) -> u64 {
    let (mut inodes, mut bytes, mut folders) = (HashSet::new(), 0, vec![(folder.to_owned(), 1)]);
    while let Some((folder, depth)) = folders.pop() {
        for path in entries_of(&folder).take(MAX_ENTRIES - inodes.len()) {
            match path.symlink_metadata().ok().filter(|metadata| inodes.insert(metadata.ino())) {
                Some(metadata) if metadata.is_dir() => folders.extend((depth < MAX_DEPTH).then_some((path, depth + 1))),
                metadata => bytes += metadata.map_or(0, |metadata| metadata.len()),
            }
        }
    }
    bytes
}

/// The checkpoints for other exponents than the listed ones, unless somebody works on them.
pub fn leftovers<A: ActiveAssignment>(folder: &Path, listed: &HashSet<u32>) -> Finding {
    let names = entries_of(folder).filter_map(|path| path.file_name()?.to_str().map(str::to_owned));
    let is_unlisted =
        |name: &String| A::exponent_of_checkpoint(name).is_some_and(|exponent| !listed.contains(&exponent));
    let is_unused = |name: &String| AssignmentLock::take(folder, name).is_ok_and(|lock| lock.is_some());
    let mut names = Vec::from_iter(names.filter(is_unlisted).filter(is_unused));
    names.sort();
    let shown = |name: &String| {
        let size = Some(disk_bytes(&folder.join(name))).filter(|&bytes| bytes > 0);
        text::printable(name, 60) + &size.map_or(String::new(), |bytes| format!(" ({})", text::bytes(bytes)))
    };
    let mut list = Vec::from_iter(names.iter().take(MAX_NAMED).map(shown)).join(", ");
    list.extend((names.len() > MAX_NAMED).then(|| format!(" and {} more", names.len() - MAX_NAMED)));
    let warning = format!(
        "no line asks for the work in {list}; delete what you no longer need, such as the test of a number with a factor"
    );
    Finding { count: names.len() as u64, warning: (!names.is_empty()).then_some(warning) }
}

pub fn unsent_results<A: ActiveAssignment>(folder: &Path) -> Finding {
    const CURE: &str = "add the word reaperd to RESULT_PATTERN in your copy of autoprimenet.py, as docs/gimps.md shows, \
                        or submit by hand and take the lines out of the results file";
    match unsent::count(folder, A::RESULTS_FILE, A::WORKTYPES, Timestamp::now()) {
        Ok(0) => Finding::default(),
        Ok(count) => {
            let results = if count == 1 { "1 result that is".into() } else { format!("{count} results that are") };
            Finding { count, warning: Some(format!("AutoPrimeNet has not sent {results} over a day old; {CURE}")) }
        }
        Err(problem) => Finding { count: 0, warning: Some(format!("unsent results cannot be counted: {problem:#}")) },
    }
}
