//! Where assignments come from, and where their results go.

use super::{Assignment, active, active::ActiveAssignment, result::RESULTS_FILE};
use crate::mersenne::queue::{Folder, Lock, Reader, WorkFile, create_folder};
use anyhow::{Context, Result, bail, ensure};
use std::path::{Path, PathBuf};
use tracing::info;

pub trait Orders: Send {
    /// Reads the orders afresh.
    fn scan(&mut self) -> Result<Scan>;
    /// Hands in the result of a finished assignment. It may be tried again after any failure or kill.
    fn deliver(&mut self, active: &mut ActiveAssignment) -> Result<()>;
    fn home(&self) -> &Path;
    fn proof_power(&self) -> Option<u32>;
    /// Says that there is nothing to take up, while others work on `queued` assignments.
    fn log_idle(&self, _heading: &str, _queued: usize) {}
    /// For a run that has found no more to do.
    fn verdict(&self, has_left_some: bool) -> Result<()>;
}

#[derive(Default)]
pub struct Scan {
    /// In the order in which they are to be done.
    pub assignments: Vec<Assignment>,
    /// Those that an earlier run finished and did not hand in.
    pub finished: Vec<Assignment>,
    /// The work file stays locked while lines are claimed, or another process could finish one between our reading
    /// and our claim.
    pub _lock: Option<Lock>,
    pub expects_more: bool,
    /// Why lines cannot be added.
    pub problem: Option<String>,
}

/// A single test from the command line.
pub struct OneOrder {
    /// Until it is delivered.
    pub assignment: Option<Assignment>,
    /// For its files, and a copy of its result.
    pub home: FolderOrders,
    pub print: fn(&str) -> Result<()>,
    pub has_read_work_file: bool,
}

impl Orders for OneOrder {
    fn scan(&mut self) -> Result<Scan> {
        create_folder(self.home())?;
        // The result will need the work file, so any trouble with it must show before the test.
        if !self.has_read_work_file {
            self.home.work_file.refresh()?;
            self.has_read_work_file = true;
        }
        let finished = active::finished_in(self.home()).into_iter().filter(|&found| Some(found) == self.assignment);
        Ok(Scan { assignments: Vec::from_iter(self.assignment), finished: finished.collect(), ..Scan::default() })
    }

    fn deliver(&mut self, active: &mut ActiveAssignment) -> Result<()> {
        if self.assignment.is_some() {
            let line = self.home.report(active)?;
            info!("the result is saved in {}", self.home().join(RESULTS_FILE).display());
            (self.print)(&line).context("cannot print the result, which the same command will print")?;
            self.assignment = None;
        }
        Ok(())
    }

    fn home(&self) -> &Path {
        self.home.home()
    }

    fn proof_power(&self) -> Option<u32> {
        self.home.proof_power
    }

    fn verdict(&self, has_left_some: bool) -> Result<()> {
        let Some(assignment) = self.assignment else { return Ok(()) };
        ensure!(has_left_some, "another reaperd is working on {assignment} in {}", self.home().display());
        bail!("{assignment} was not tested, for the reason above")
    }
}

/// The `PRP=`, `PRPDC=` and `Cert=` lines of a folder's work file.
pub struct FolderOrders {
    folder: Folder,
    proof_power: Option<u32>,
    work_file: WorkFile<Assignment>,
    reader: Reader,
}

impl FolderOrders {
    pub fn new(folder: PathBuf, proof_power: Option<u32>) -> Self {
        Self { work_file: WorkFile::new(&folder), folder: Folder(folder), proof_power, reader: Reader::default() }
    }

    /// Returns the result. Each step is on disk before the next, and doing one twice changes nothing.
    fn report(&mut self, active: &mut ActiveAssignment) -> Result<String> {
        let (assignment, is_second_try) = (active.assignment, active.record.result.is_some());
        // AutoPrimeNet may have given the line an ID while we worked.
        let line = active.finalize(|| self.work_file.id_of(&assignment))?;
        if !active.record.reported {
            self.folder.append_result(RESULTS_FILE, &line, is_second_try)?;
            // From here on the user may take the result out of that file.
            active.amend(|record| record.reported = true)?;
        }
        self.work_file.remove(&assignment).map(|()| line)
    }
}

impl Orders for FolderOrders {
    fn scan(&mut self) -> Result<Scan> {
        create_folder(&self.folder.0)?;
        let (lock, expects_more) = (self.work_file.refresh()?, self.work_file.expects_more);
        let mut assignments: Vec<Assignment> = self.reader.read(&self.work_file);
        // Certifications are short, and somebody's result waits for each.
        assignments.sort_by_key(|assignment| assignment.squarings.is_none());
        Ok(Scan {
            assignments,
            finished: active::finished_in(&self.folder.0),
            _lock: Some(lock),
            expects_more,
            problem: self.work_file.problem(),
        })
    }

    fn deliver(&mut self, active: &mut ActiveAssignment) -> Result<()> {
        self.report(active).map(drop)
    }

    fn home(&self) -> &Path {
        &self.folder.0
    }

    fn proof_power(&self) -> Option<u32> {
        self.proof_power
    }

    fn log_idle(&self, log_prefix: &str, queued: usize) {
        self.folder.log_idle::<Assignment>(log_prefix, queued);
    }

    fn verdict(&self, has_left_some: bool) -> Result<()> {
        self.folder.verdict(has_left_some || self.reader.has_mistakes)
    }
}
