//! All the work files of a folder. Each has its own lock, and one that cannot be read holds up no other.

use super::{Entry, FileSet, WorkFile, lock::Lock};
use anyhow::Result;
use std::{
    fmt,
    path::{Path, PathBuf},
};

pub struct WorkFiles<E> {
    folder: PathBuf,
    /// A file that is deleted stays here, because late lines may still reach it.
    pub files: Vec<WorkFile<E>>,
}

/// Where an assignment's line stands.
pub struct Place {
    pub set: FileSet,
    pub id: Option<String>,
}

impl<E: Entry + Clone + PartialEq> WorkFiles<E> {
    pub fn new(folder: &Path) -> Self {
        Self { folder: folder.into(), files: Vec::new() }
    }

    /// Looks for new work files, and then visits each.
    pub fn each<T>(&mut self, visit: impl FnMut(&mut WorkFile<E>) -> T) -> Vec<T> {
        let mut sets = FileSet::all_in(&self.folder);
        sets.extend((sets.is_empty() && self.files.is_empty()).then_some(FileSet::PLAIN));
        for set in sets {
            if let Err(index) = self.files.binary_search_by_key(&set, |file| file.set) {
                self.files.insert(index, WorkFile::new(&self.folder, set));
            }
        }
        self.files.iter_mut().map(visit).collect()
    }

    /// Gives a result for each file. One that fails keeps the lines of its last reading.
    pub fn refresh(&mut self) -> Vec<Result<Lock>> {
        self.each(WorkFile::refresh)
    }

    pub fn entries(&self) -> impl Iterator<Item = &E> {
        self.files.iter().flat_map(WorkFile::entries)
    }

    /// The first line of each file, then the second of each, and so on. The files come in the order of their `rank`.
    pub fn entries_in_turn<Rank: Ord>(&self, rank: impl Fn(&WorkFile<E>) -> Rank) -> Vec<E> {
        let mut files = Vec::from_iter(&self.files);
        files.sort_by_cached_key(|file| rank(file));
        let mut entries = Vec::from_iter(files.into_iter().flat_map(|file| file.entries().enumerate()));
        entries.sort_by_key(|&(index, _)| index);
        entries.into_iter().map(|(_, entry)| entry.clone()).collect()
    }

    /// As of the last reading. A line with an ID goes before one without.
    pub fn last_place_of(&self, wanted: &E) -> Option<Place> {
        let places = self.files.iter().filter_map(|file| Some(Place { set: file.set, id: file.id_of(wanted)? }));
        places.min_by_key(|place| place.id.is_none())
    }

    /// Reads the files afresh. Once one has the line, a failure counts only in a file that had it too.
    pub fn place_of(&mut self, wanted: &E) -> Result<Option<Place>> {
        let read = self.each(|file| (file.contains(wanted), file.id_of(wanted).is_some()));
        let is_found = read.iter().any(|(has_line, _)| matches!(has_line, Ok(true)));
        let mut relevant = read.into_iter().filter(|&(_, had_line)| had_line || !is_found);
        relevant.try_for_each(|(has_line, _)| has_line.map(drop)).map(|()| self.last_place_of(wanted))
    }

    /// Removes every line that asks for this work, since one result answers them all. `own` is the file that the
    /// result is for. A failure in another counts only if that had such a line.
    pub fn remove(&mut self, done: &E, own: FileSet) -> Result<()>
    where
        E: fmt::Display,
    {
        let remove = |file: &mut WorkFile<E>| match file.remove(done) {
            Err(problem) if file.set == own || file.id_of(done).is_some() => Err(problem),
            _ => Ok(()),
        };
        self.each(remove).into_iter().collect()
    }
}
