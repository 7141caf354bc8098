//! Where assignments come from, and where their results go.

use super::{Assignment, checkpoint, checkpoint::CheckpointFile, dossier::Dossier, result::RESULTS_FILE};
use crate::{
    gimps::{Folder, Line, WorkFile},
    plumbing::text,
};
use anyhow::{Context, Result, ensure};
use std::{
    collections::HashSet,
    fs, mem,
    path::{Path, PathBuf},
};
use tracing::{error, info, warn};

/// Warnings about one reading of the work file. The rest come at later readings, as these lines are put right.
const MAX_COMPLAINTS: usize = 20;

pub trait Orders: Send {
    /// Reads the orders afresh. If `wants_one`, it takes up the first assignment that nobody else has.
    fn survey(&mut self, wants_one: bool) -> Result<Survey>;
    /// Hands in the result of a complete search. It may be tried again after any failure or kill.
    fn deliver(&mut self, dossier: &mut Dossier) -> Result<()>;
    /// Says that there is nothing to take up, while others work on `queued` assignments.
    fn remark_on_idleness(&self, _heading: &str, _queued: usize) {}
    /// For a run that has found no more to do.
    fn verdict(&self) -> Result<()> {
        Ok(())
    }
}

#[derive(Default)]
pub struct Survey {
    pub assignments: Vec<Assignment>,
    pub taken_up: Option<Dossier>,
    pub expects_more: bool,
}

/// A single assignment from the command line.
pub struct OneOrder {
    /// Until it is delivered.
    pub assignment: Option<Assignment>,
    pub checkpoints: PathBuf,
    pub print: fn(&str) -> Result<()>,
}

impl Orders for OneOrder {
    fn survey(&mut self, wants_one: bool) -> Result<Survey> {
        let mut survey = Survey { assignments: Vec::from_iter(self.assignment), ..Survey::default() };
        if let Some(assignment) = self.assignment.filter(|_| wants_one) {
            create_folder(&self.checkpoints)?;
            let file = CheckpointFile::claim(&self.checkpoints, assignment)?.with_context(|| {
                format!("another reaperd is working on {assignment}; to share it among cards, give one command every --device")
            })?;
            let saved = file.load()?;
            survey.taken_up = Some(Dossier::open(file, saved, Path::new(""))?);
        }
        Ok(survey)
    }

    fn deliver(&mut self, dossier: &mut Dossier) -> Result<()> {
        (self.print)(&dossier.seal(|| Ok(None))?)
            .context("cannot print the result, which the same command will print")?;
        self.assignment = None;
        dossier.delete()
    }
}

/// The `Factor=` lines of a folder's work file.
pub struct FolderOrders {
    folder: Folder,
    /// What has had its one line in the log, as of the last reading.
    remarked: HashSet<String>,
    /// Assignments whose checkpoints cannot be used, which are passed over until the next start.
    barred: Vec<Assignment>,
    has_mistakes: bool,
}

impl FolderOrders {
    pub fn new(folder: Folder) -> Self {
        Self { folder, remarked: HashSet::new(), barred: Vec::new(), has_mistakes: false }
    }

    fn read(&mut self, file: &WorkFile) -> Vec<Assignment> {
        let (mut assignments, mut foreign, mut wrong) = (Vec::new(), Vec::new(), Vec::new());
        for (number, (bytes, line)) in (1..).zip(file.lines()) {
            match line {
                Line::Work { entry, .. } => assignments.push(entry),
                Line::Foreign if foreign.len() < MAX_COMPLAINTS => foreign.push((number, bytes, None)),
                Line::Wrong(problem) if wrong.len() < MAX_COMPLAINTS => wrong.push((number, bytes, Some(problem))),
                _ => {}
            }
        }
        self.has_mistakes = !wrong.is_empty() || file.unmerged.is_some();

        let before = mem::take(&mut self.remarked);
        let mut is_new = |subject: &str| self.remarked.insert(subject.into()) && !before.contains(subject);
        for (number, bytes, problem) in foreign.into_iter().chain(wrong) {
            let shown = text::printable(String::from_utf8_lossy(bytes).trim(), 80);
            let place = format!("{}, line {number} ({shown})", file.path.display());
            match problem {
                _ if !is_new(&shown) => {}
                Some(problem) => error!("{place} is left in place: {problem}"),
                None => warn!("{place} is left in place: it is not trial factoring"),
            }
        }
        let unmerged = file.unmerged.as_ref().map(|problem| format!("{problem:#}"));
        unmerged.filter(|problem| is_new(problem)).inspect(|problem| error!("no work was added: {problem}"));
        assignments
    }

    /// The work file must be locked, or another process could finish a line between our reading and our claim.
    fn take_up(&mut self, listed: &[Assignment]) -> Result<Option<Dossier>> {
        let folder = &self.folder.0;
        for &assignment in checkpoint::with_results(folder).iter().chain(listed) {
            let claim = (!self.barred.contains(&assignment)).then(|| CheckpointFile::claim(folder, assignment));
            let Some(file) = claim.transpose()?.flatten() else { continue };
            match file.load() {
                // The process that had this result has just handed it in.
                Ok(None) if !listed.contains(&assignment) => {}
                Ok(saved) => return Dossier::open(file, saved, folder).map(Some),
                Err(problem) => {
                    error!("{assignment} is passed over until the next start: {problem:#}");
                    self.barred.push(assignment);
                }
            }
        }
        Ok(None)
    }
}

impl Orders for FolderOrders {
    fn survey(&mut self, wants_one: bool) -> Result<Survey> {
        create_folder(&self.folder.0)?;
        let file = self.folder.work_file()?;
        let assignments = self.read(&file);
        let taken_up = if wants_one { self.take_up(&assignments)? } else { None };
        Ok(Survey { assignments, taken_up, expects_more: file.expects_more })
    }

    /// Each step is on disk before the next, and doing one twice changes nothing.
    fn deliver(&mut self, dossier: &mut Dossier) -> Result<()> {
        let (assignment, is_second_try) = (dossier.search.assignment, dossier.saved.result.is_some());
        // AutoPrimeNet may have given the line an ID while we worked.
        let line = dossier.seal(|| Ok(self.folder.work_file()?.id_of(&assignment)))?;
        if !dossier.saved.is_reported {
            self.folder.append_result(RESULTS_FILE, &line, is_second_try)?;
            // From here on the user may take the result out of that file.
            dossier.mark_reported()?;
        }
        let lines = self.folder.work_file()?.remove(&assignment)?;
        if lines > 1 {
            warn!("{lines} lines asked for {assignment}; they were all removed, and share one result");
        }
        dossier.delete()
    }

    fn remark_on_idleness(&self, heading: &str, queued: usize) {
        if let Err(absence) = self.folder.ensure_work_file() {
            return warn!("{heading}{absence}");
        }
        let others = if queued > 0 { " that is free to be taken" } else { "" };
        info!("{heading}{} has no more trial factoring{others}", self.folder.work_file_path().display());
    }

    fn verdict(&self) -> Result<()> {
        ensure!(!self.has_mistakes && self.barred.is_empty(), "some work was not done, for the reasons above");
        self.folder.ensure_work_file()
    }
}

fn create_folder(folder: &Path) -> Result<()> {
    fs::create_dir_all(folder).with_context(|| format!("cannot create the folder {}", folder.display()))
}
