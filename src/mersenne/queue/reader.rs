//! Lists a job's assignments in the work file, and logs each line that it cannot take only once.

use super::{Busy, Entry, Line, WorkFile};
use crate::util::text;
use std::{collections::HashSet, mem};
use tracing::{error, warn};

/// The limit for one reading of the work file. The rest are logged later, as these lines are corrected.
const MAX_WARNINGS: usize = 20;

#[derive(Default)]
pub struct Reader {
    /// The lines and problems that the last reading found, all of which have been logged.
    logged: HashSet<String>,
    pub has_mistakes: bool,
}

impl Reader {
    pub fn read<E: Entry + Copy>(&mut self, file: &WorkFile<E>) -> Vec<E> {
        let (mut assignments, mut foreign, mut wrong) = (Vec::new(), Vec::new(), Vec::new());
        for (number, (bytes, line)) in (1..).zip(file.lines.iter()) {
            match line {
                Line::Work { entry, .. } => assignments.push(*entry),
                Line::Foreign if foreign.len() < MAX_WARNINGS => foreign.push((number, bytes, None)),
                Line::Wrong(problem) if wrong.len() < MAX_WARNINGS => wrong.push((number, bytes, Some(problem))),
                _ => {}
            }
        }
        self.has_mistakes = !wrong.is_empty() || file.unmerged.is_some();

        let before = mem::take(&mut self.logged);
        let mut is_new = |subject: &str| self.logged.insert(subject.into()) && !before.contains(subject);
        for (number, bytes, problem) in foreign.into_iter().chain(wrong) {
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
        assignments
    }
}
