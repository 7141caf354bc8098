//! The names of a work file and of the files that go with it.

use super::entries_of;
use crate::util::text;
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

    fn of_file(name: &str) -> Option<Self> {
        let (stem, ending) = name.split_once('.')?;
        let number = stem.strip_prefix("worktodo-").and_then(|number| number.parse().ok());
        let set = Self(number.filter(|&number| number <= MAX_NUMBER));
        (set.stem() == stem && ["txt", "add", "add.merging"].contains(&ending)).then_some(set)
    }

    /// A sentence for each file that was probably meant as a work file, such as `worktodo.txt.txt`.
    pub fn misnamed_in(folder: &Path) -> impl Iterator<Item = String> {
        entries_of(folder).filter_map(|path| {
            let name = path.file_name()?.to_str()?;
            let is_meant = name.to_lowercase().starts_with("worktodo") && name.to_lowercase().ends_with(".txt");
            (is_meant && Self::of_file(name).is_none()).then(|| {
                let shown = text::printable(&path.to_string_lossy(), 400);
                format!(
                    "{shown} is ignored; a work file is named worktodo.txt, or worktodo-N.txt with N up to {MAX_NUMBER}"
                )
            })
        })
    }

    /// The sets that have a work file in this folder, or lines that are to go into one.
    pub fn all_in(folder: &Path) -> Vec<Self> {
        let mut sets = Vec::from_iter(entries_of(folder).filter_map(|path| Self::of_file(path.file_name()?.to_str()?)));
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
