//! Where assignments come from, and where their results go.

use super::Assignment;
use super::active;
use super::active::Dossier;
use super::result::RESULTS_FILE;
use crate::mersenne::queue::Folder;
use crate::mersenne::queue::Lock;
use crate::mersenne::queue::Reader;
use crate::mersenne::queue::WorkFile;
use crate::mersenne::queue::create_folder;
use anyhow::Context;
use anyhow::Result;
use anyhow::bail;
use anyhow::ensure;
use std::path::Path;
use std::path::PathBuf;
use tracing::info;

pub trait Orders: Send {
    /// Reads the orders afresh.
    fn survey(&mut self) -> Result<Survey>;
    /// Hands in the result of a finished assignment. It may be tried again after any failure or kill.
    fn deliver(&mut self, dossier: &mut Dossier) -> Result<()>;
    fn home(&self) -> &Path;
    fn proof_power(&self) -> Option<u32>;
    /// Says that there is nothing to take up, while others work on `queued` assignments.
    fn remark_on_idleness(&self, _heading: &str, _queued: usize) {}
    /// For a run that has found no more to do.
    fn verdict(&self, has_left_some: bool) -> Result<()>;
}

#[derive(Default)]
pub struct Survey {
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
    fn survey(&mut self) -> Result<Survey> {
        create_folder(self.home())?;
        // The result will need the work file, so any trouble with it must show before the test.
        if !self.has_read_work_file {
            self.home.work_file.refresh()?;
            self.has_read_work_file = true;
        }
        let finished = active::finished_in(self.home()).into_iter().filter(|&found| Some(found) == self.assignment);
        Ok(Survey { assignments: Vec::from_iter(self.assignment), finished: finished.collect(), ..Survey::default() })
    }

    fn deliver(&mut self, dossier: &mut Dossier) -> Result<()> {
        if self.assignment.is_some() {
            let line = self.home.hand_in(dossier)?;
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
    fn hand_in(&mut self, dossier: &mut Dossier) -> Result<String> {
        let (assignment, is_second_try) = (dossier.assignment, dossier.record.result.is_some());
        // AutoPrimeNet may have given the line an ID while we worked.
        let line = dossier.seal(|| self.work_file.id_of(&assignment))?;
        if !dossier.record.reported {
            self.folder.append_result(RESULTS_FILE, &line, is_second_try)?;
            // From here on the user may take the result out of that file.
            dossier.amend(|record| record.reported = true)?;
        }
        self.work_file.remove(&assignment).map(|()| line)
    }
}

impl Orders for FolderOrders {
    fn survey(&mut self) -> Result<Survey> {
        create_folder(&self.folder.0)?;
        let (lock, expects_more) = (self.work_file.refresh()?, self.work_file.expects_more);
        let mut assignments: Vec<Assignment> = self.reader.read(&self.work_file);
        // Certifications are short, and somebody's result waits for each.
        assignments.sort_by_key(|assignment| assignment.squarings.is_none());
        Ok(Survey {
            assignments,
            finished: active::finished_in(&self.folder.0),
            _lock: Some(lock),
            expects_more,
            problem: self.work_file.problem(),
        })
    }

    fn deliver(&mut self, dossier: &mut Dossier) -> Result<()> {
        self.hand_in(dossier).map(drop)
    }

    fn home(&self) -> &Path {
        &self.folder.0
    }

    fn proof_power(&self) -> Option<u32> {
        self.proof_power
    }

    fn remark_on_idleness(&self, log_prefix: &str, queued: usize) {
        self.folder.remark_on_idleness::<Assignment>(log_prefix, queued);
    }

    fn verdict(&self, has_left_some: bool) -> Result<()> {
        self.folder.verdict(has_left_some || self.reader.has_mistakes)
    }
}
