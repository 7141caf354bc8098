//! Where assignments come from, and where their results go.

use super::{Assignment, active::ActiveAssignment, checkpoint, checkpoint::CheckpointFile, result::RESULTS_FILE};
use crate::mersenne::queue::{Deferred, Folder, Reader, WorkFile, create_folder};
use anyhow::{Context, Result};
use std::path::Path;
use tracing::info;

pub trait Orders: Send {
    /// Reads the orders afresh. If `wants_one`, it takes up the first assignment that nobody else has.
    fn scan(&mut self, log_prefix: &str, wants_one: bool) -> Result<Scan>;
    /// Hands in the result of a complete search. It may be tried again after any failure or kill.
    fn deliver(&mut self, active: &mut ActiveAssignment) -> Result<()>;
    /// Says that there is nothing to take up, while others work on `queued` assignments.
    fn log_idle(&self, _heading: &str, _queued: usize) {}
    /// For a run that has found no more to do.
    fn verdict(&self) -> Result<()> {
        Ok(())
    }
}

#[derive(Default)]
pub struct Scan {
    pub assignments: Vec<Assignment>,
    pub taken_up: Option<ActiveAssignment>,
    pub expects_more: bool,
    /// Why an assignment is passed over, or lines cannot be added.
    pub problem: Option<String>,
}

/// A single assignment from the command line.
pub struct OneOrder {
    pub assignment: Assignment,
    /// For its checkpoint, and a copy of its result.
    pub home: FolderOrders,
    pub print: fn(&str) -> Result<()>,
    pub is_taken_up: bool,
}

impl Orders for OneOrder {
    fn scan(&mut self, _: &str, wants_one: bool) -> Result<Scan> {
        let mut scan = Scan { assignments: vec![self.assignment], ..Scan::default() };
        if wants_one && !self.is_taken_up {
            let (assignment, folder) = (self.assignment, &self.home.folder);
            create_folder(&folder.0)?;
            folder.check_writable(RESULTS_FILE)?;
            self.home.work_file.refresh()?;
            let file = CheckpointFile::lock(&folder.0, assignment)?.with_context(|| {
                format!("another reaperd is working on {assignment}; to share it among cards, give one command every --device")
            })?;
            let saved = file.load()?;
            (scan.taken_up, self.is_taken_up) = (Some(ActiveAssignment::open(file, saved, Path::new(""))?), true);
        }
        Ok(scan)
    }

    fn deliver(&mut self, active: &mut ActiveAssignment) -> Result<()> {
        let line = self.home.report(active)?;
        info!("the result is saved in {}", self.home.folder.0.join(RESULTS_FILE).display());
        (self.print)(&line).context("cannot print the result, which the same command will print")?;
        active.delete()
    }
}

/// The `Factor=` lines of a folder's work file.
pub struct FolderOrders {
    folder: Folder,
    work_file: WorkFile<Assignment>,
    reader: Reader,
    deferred: Deferred<Assignment>,
}

impl FolderOrders {
    pub fn new(folder: Folder) -> Self {
        Self { work_file: WorkFile::new(&folder.0), folder, reader: Reader::default(), deferred: Deferred::new() }
    }

    /// The work file must be locked, or another process could finish a line between our reading and our claim.
    fn take_up(&mut self, log_prefix: &str, listed: &[Assignment]) -> Result<Option<ActiveAssignment>> {
        let (folder, finished) = (&self.folder.0, checkpoint::with_results(&self.folder.0));
        self.deferred.retain(|assignment| listed.contains(assignment) || finished.contains(assignment));
        for &assignment in finished.iter().chain(listed) {
            let lock = self.deferred.may_try(&assignment).then(|| CheckpointFile::lock(folder, assignment));
            let Some(file) = lock.transpose()?.flatten() else { continue };
            let opened = match self.folder.check_writable(RESULTS_FILE).and_then(|()| file.load()) {
                // The process that had this result has just handed it in.
                Ok(None) if !listed.contains(&assignment) => continue,
                saved => saved.and_then(|saved| ActiveAssignment::open(file, saved, folder)),
            };
            match opened {
                Ok(active) => {
                    self.deferred.retain(|other| *other != assignment);
                    return Ok(Some(active));
                }
                Err(problem) => self.deferred.add(log_prefix, assignment, &problem),
            }
        }
        Ok(None)
    }

    /// Returns the result. Each step is on disk before the next, and doing one twice changes nothing.
    fn report(&mut self, active: &mut ActiveAssignment) -> Result<String> {
        let (assignment, is_second_try) = (active.search.assignment, active.saved.result.is_some());
        // AutoPrimeNet may have given the line an ID while we worked.
        let line = active.finalize(|| self.work_file.id_of(&assignment))?;
        if !active.saved.is_reported {
            self.folder.append_result(RESULTS_FILE, &line, is_second_try)?;
            // From here on the user may take the result out of that file.
            active.mark_reported()?;
        }
        self.work_file.remove(&assignment).map(|()| line)
    }
}

impl Orders for FolderOrders {
    fn scan(&mut self, log_prefix: &str, wants_one: bool) -> Result<Scan> {
        create_folder(&self.folder.0)?;
        let _lock = self.work_file.refresh()?;
        let assignments = self.reader.read(&self.work_file);
        let taken_up = if wants_one { self.take_up(log_prefix, &assignments)? } else { None };
        Ok(Scan {
            assignments,
            taken_up,
            expects_more: self.work_file.expects_more,
            problem: self.deferred.reason().or(self.work_file.problem()),
        })
    }

    fn deliver(&mut self, active: &mut ActiveAssignment) -> Result<()> {
        self.report(active).and_then(|_| active.delete())
    }

    fn log_idle(&self, log_prefix: &str, queued: usize) {
        self.folder.log_idle::<Assignment>(log_prefix, queued);
    }

    fn verdict(&self) -> Result<()> {
        self.folder.verdict(self.reader.has_mistakes || self.deferred.reason().is_some())
    }
}
