//! Counts the lines that a job cannot take, and logs each only once.

use super::{Busy, Entry, Line, WorkFile};
use crate::util::text;
use std::{
    collections::{BTreeSet, HashSet},
    mem,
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
}

impl SkippedLines {
    /// `left_to_others` has the kinds of line that other tasks take from these files.
    pub fn update<E: Entry>(&mut self, files: &[WorkFile<E>], left_to_others: &BTreeSet<&str>) {
        let before = mem::take(self).logged;
        files.iter().for_each(|file| self.add(file, left_to_others, &before));
    }

    fn add<E: Entry>(&mut self, file: &WorkFile<E>, left_to_others: &BTreeSet<&str>, before: &HashSet<String>) {
        let (mut foreign, mut wrong) = (Vec::new(), Vec::new());
        for (number, (bytes, line)) in (1..).zip(file.lines.iter()) {
            match line {
                Line::Foreign(kind) if left_to_others.contains(kind) => self.has_work_for_others = true,
                Line::Foreign(_) => foreign.push((number, bytes, None)),
                Line::Wrong(problem) => wrong.push((number, bytes, Some(problem))),
                _ => {}
            }
        }
        self.count += foreign.len() + wrong.len();
        self.has_mistakes |= !wrong.is_empty() || file.unmerged.is_some();

        let mut is_new = |subject: &str| self.logged.insert(subject.into()) && !before.contains(subject);
        for (number, bytes, problem) in
            [foreign, wrong].into_iter().flat_map(|sort| sort.into_iter().take(MAX_WARNINGS))
        {
            let shown = text::printable(String::from_utf8_lossy(bytes).trim(), 80);
            let place = format!("{}, line {number} ({shown})", file.path.display());
            match problem {
                _ if !is_new(&shown) => {}
                Some(problem) => error!("{place} is left in place: {problem}"),
                None => warn!("{place} is left in place: it is not {}", E::JOB),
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
