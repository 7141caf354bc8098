//! The names of a work file and of the files that go with it.

use super::entries_of;
use serde::{Deserialize, Serialize};
use std::path::Path;

const MAX_NUMBER: u8 = 99;

/// AutoPrimeNet's PRPLL mode gives each worker a set of files with its number. The default is the set without one.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct FileSet(Option<u8>);

impl FileSet {
    pub const PLAIN: Self = Self(None);

    pub fn every() -> impl Iterator<Item = Self> {
        [Self::PLAIN].into_iter().chain((0..=MAX_NUMBER).map(|number| Self(Some(number))))
    }

    /// The sets that have a work file in this folder, or lines that are to go into one.
    pub fn all_in(folder: &Path) -> Vec<Self> {
        let of_file = |name: &str| {
            let (stem, ending) = name.split_once('.')?;
            let number = stem.strip_prefix("worktodo-").and_then(|number| number.parse().ok());
            let set = Self(number.filter(|&number| number <= MAX_NUMBER));
            (set.stem() == stem && ["txt", "add", "add.merging"].contains(&ending)).then_some(set)
        };
        let mut sets = Vec::from_iter(entries_of(folder).filter_map(|path| of_file(path.file_name()?.to_str()?)));
        sets.sort_unstable();
        sets.dedup();
        sets
    }

    pub fn is_plain(&self) -> bool {
        self.0.is_none()
    }

    pub fn stem(self) -> String {
        self.0.map_or("worktodo".into(), |number| format!("worktodo-{number}"))
    }

    pub fn work(self) -> String {
        self.stem() + ".txt"
    }

    pub fn add(self) -> String {
        self.stem() + ".add"
    }

    /// Without a number, each job has a name of its own.
    pub fn results(self, plain: &str) -> String {
        self.0.map_or(plain.into(), |number| format!("results-{number}.txt"))
    }
}
