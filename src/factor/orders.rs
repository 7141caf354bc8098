//! Where assignments come from, and where their results go.

use super::{Assignment, checkpoint, checkpoint::CheckpointFile, dossier::Dossier, result::RESULTS_FILE};
use crate::gimps::{Folder, Reader, WorkFile, create_folder};
use anyhow::{Context, Result};
use std::path::{Path, PathBuf};
use tracing::error;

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
    work_file: WorkFile<Assignment>,
    reader: Reader,
    /// Assignments whose checkpoints cannot be used, which are passed over until the next start.
    barred: Vec<Assignment>,
}

impl FolderOrders {
    pub fn new(folder: Folder) -> Self {
        Self { work_file: WorkFile::new(&folder.0), folder, reader: Reader::default(), barred: Vec::new() }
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
        let _lock = self.work_file.refresh()?;
        let assignments = self.reader.read(&self.work_file);
        let taken_up = if wants_one { self.take_up(&assignments)? } else { None };
        Ok(Survey { assignments, taken_up, expects_more: self.work_file.expects_more })
    }

    /// Each step is on disk before the next, and doing one twice changes nothing.
    fn deliver(&mut self, dossier: &mut Dossier) -> Result<()> {
        let (assignment, is_second_try) = (dossier.search.assignment, dossier.saved.result.is_some());
        // AutoPrimeNet may have given the line an ID while we worked.
        let line = dossier.seal(|| self.work_file.id_of(&assignment))?;
        if !dossier.saved.is_reported {
            self.folder.append_result(RESULTS_FILE, &line, is_second_try)?;
            // From here on the user may take the result out of that file.
            dossier.mark_reported()?;
        }
        self.work_file.remove(&assignment)?;
        dossier.delete()
    }

    fn remark_on_idleness(&self, heading: &str, queued: usize) {
        self.folder.remark_on_idleness::<Assignment>(heading, queued);
    }

    fn verdict(&self) -> Result<()> {
        self.folder.verdict(self.reader.has_mistakes || !self.barred.is_empty())
    }
}
