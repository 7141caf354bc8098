//! Where assignments come from, and where their results go.

use super::{Assignment, checkpoint, checkpoint::CheckpointFile, dossier::Dossier, result::RESULTS_FILE};
use crate::{
    gimps::{Folder, Line, WorkFile},
    plumbing::text,
};
use anyhow::{Context, Result, ensure};
use std::{
    collections::HashSet,
    fs,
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
            survey.taken_up = Some(Dossier::open(file, assignment, Path::new(""))?);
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
    /// The lines that have had their one warning.
    remarked: HashSet<Vec<u8>>,
    wrong_lines: usize,
}

impl FolderOrders {
    pub fn new(folder: Folder) -> Self {
        Self { folder, remarked: HashSet::new(), wrong_lines: 0 }
    }

    fn read(&mut self, file: &WorkFile) -> Vec<Assignment> {
        let (mut assignments, mut remarked, mut complaints) = (Vec::new(), HashSet::new(), [0, 0]);
        for (number, (bytes, line)) in (1..).zip(file.lines()) {
            let problem = match line {
                Line::Blank => continue,
                Line::Work { entry, .. } => {
                    assignments.push(entry);
                    continue;
                }
                Line::Foreign => None,
                Line::Wrong(problem) => Some(problem),
            };
            let (bytes, count) = (bytes.trim_ascii(), &mut complaints[usize::from(problem.is_some())]);
            *count += 1;
            if *count <= MAX_COMPLAINTS && remarked.insert(bytes.to_vec()) && !self.remarked.contains(bytes) {
                let shown = text::printable(&String::from_utf8_lossy(bytes), 80);
                let place = format!("{}, line {number} ({shown})", file.path.display());
                match problem {
                    Some(problem) => error!("{place} is left in place: {problem}"),
                    None => warn!("{place} is left in place: it is not trial factoring"),
                }
            }
        }
        (self.remarked, self.wrong_lines) = (remarked, complaints[1]);
        assignments
    }

    /// The work file must be locked, or another process could finish a line between our reading and our claim.
    fn take_up(&self, assignments: &[Assignment]) -> Result<Option<Dossier>> {
        let folder = &self.folder.0;
        for assignment in checkpoint::with_results(folder) {
            // Its last owner may have deleted it since.
            if let Some(file) = CheckpointFile::claim(folder, assignment)?
                && file.load()?.is_some()
            {
                return Dossier::open(file, assignment, folder).map(Some);
            }
        }
        for &assignment in assignments {
            if let Some(file) = CheckpointFile::claim(folder, assignment)? {
                return Dossier::open(file, assignment, folder).map(Some);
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
        self.folder.work_file()?.remove(&assignment)?;
        dossier.delete()
    }

    fn remark_on_idleness(&self, heading: &str, queued: usize) {
        let others = if queued > 0 { " that another task or process is not doing already" } else { "" };
        info!("{heading}{} has no more trial factoring{others}", self.folder.work_file_path().display());
    }

    fn verdict(&self) -> Result<()> {
        let count = self.wrong_lines;
        ensure!(count == 0, "the work file has {count} wrong line{}", if count == 1 { "" } else { "s" });
        Ok(())
    }
}

fn create_folder(folder: &Path) -> Result<()> {
    fs::create_dir_all(folder).with_context(|| format!("cannot create the folder {}", folder.display()))
}
