//! Counts the lines that a job cannot take, and logs each only once.

use super::{Busy, Entry, FileSet, Line, WorkFile, line::SUPPORTED_KINDS};
use crate::util::text;
use std::{
    collections::{BTreeSet, HashSet},
    mem,
    path::Path,
};
use tracing::{error, warn};

/// The limit for one reading of a work file. The rest are logged later, as these lines are corrected.
const MAX_WARNINGS: usize = 20;

#[derive(Default)]
pub struct SkippedLines {
    /// The lines and problems that the last reading found, all of which have been logged.
    logged: HashSet<String>,
    pub count: usize,
    /// Whether another task has a line to take.
    pub has_work_for_others: bool,
    pub has_mistakes: bool,
    pub numbers_in_mistakes: Vec<u32>,
}

impl SkippedLines {
    /// `left_to_others` has the kinds of line that other tasks take from these files.
    pub fn update<E: Entry>(&mut self, folder: &Path, files: &[WorkFile<E>], left_to_others: &BTreeSet<&str>) {
        let before = mem::take(self).logged;
        files.iter().for_each(|file| self.add(file, left_to_others, &before));
        for problem in FileSet::misnamed_in(folder).take(MAX_WARNINGS) {
            if self.logged.insert(problem.clone()) && !before.contains(&problem) {
                warn!("{problem}");
            }
        }
    }

    fn add<E: Entry>(&mut self, file: &WorkFile<E>, left_to_others: &BTreeSet<&str>, before: &HashSet<String>) {
        let (mut foreign, mut wrong) = (Vec::new(), Vec::new());
        for (number, (bytes, line)) in (1..).zip(file.lines.iter()) {
            match line {
                Line::Foreign(kind) if left_to_others.contains(kind) => self.has_work_for_others = true,
                Line::Foreign(_) => foreign.push((number, bytes, line)),
                Line::Wrong(_) => wrong.push((number, bytes, line)),
                _ => {}
            }
        }
        let words = wrong.iter().flat_map(|(_, bytes, _)| bytes.split(|byte| !byte.is_ascii_digit()));
        self.numbers_in_mistakes.extend(words.filter_map(|word| str::from_utf8(word).ok()?.parse::<u32>().ok()));
        self.count += foreign.len() + wrong.len();
        self.has_mistakes |= !wrong.is_empty() || file.unmerged.is_some();

        let mut is_new = |subject: &str| self.logged.insert(subject.into()) && !before.contains(subject);
        for (number, bytes, line) in [foreign, wrong].into_iter().flat_map(|sort| sort.into_iter().take(MAX_WARNINGS)) {
            let shown = text::printable(String::from_utf8_lossy(bytes).trim(), 80);
            let place = format!("{}, line {number} ({shown})", file.path.display());
            match line {
                _ if !is_new(&shown) => {}
                Line::Wrong(problem) => error!("{place} is left in place: {problem}"),
                Line::Foreign(kind) if SUPPORTED_KINDS.contains(kind) => {
                    warn!("{place} is left in place: it is not {}", E::JOB)
                }
                _ => warn!("{place} is left in place: reaperd does not do this kind of work"),
            }
        }
        match &file.unmerged {
            Some(problem) if !is_new(&format!("{problem:#}")) => {}
            Some(problem) if problem.is::<Busy>() => warn!("{problem}"),
            Some(problem) => error!("no work was added: {problem:#}"),
            None => {}
        }
    }
}
