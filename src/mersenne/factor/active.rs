//! An assignment that has been taken up: its search, and the checkpoint that follows it.

use super::{
    checkpoint::{Checkpoint, CheckpointFile},
    mfaktc, result,
    search::Search,
};
use anyhow::Result;
use jiff::Timestamp;
use std::{
    path::Path,
    sync::Arc,
    thread,
    time::{Duration, Instant},
};

/// With a round of work that no planted class has vouched for yet, a kill loses about 20 seconds.
const SAVE_EVERY: Duration = Duration::from_secs(15);
/// For the devices to end their rounds.
const CLOSING_TIMEOUT: Duration = Duration::from_millis(1500);

pub struct ActiveAssignment {
    pub search: Arc<Search>,
    file: CheckpointFile,
    /// As it is on disk.
    pub saved: Checkpoint,
    saved_at: Instant,
}

impl ActiveAssignment {
    pub fn open(file: CheckpointFile, saved: Option<Checkpoint>, mfaktcs_folder: &Path) -> Result<Self> {
        let assignment = file.assignment;
        let saved = match saved {
            Some(saved) => saved,
            None => {
                let findings = mfaktc::take_over(mfaktcs_folder, assignment).unwrap_or_default();
                let first = Checkpoint { findings, ..Checkpoint::default() };
                // A disk that is full or read-only is better met before the work than after.
                file.save(&first)?;
                first
            }
        };
        let search = Arc::new(Search::new(assignment, saved.findings.clone()));
        Ok(Self { search, file, saved, saved_at: Instant::now() })
    }

    fn save(&mut self, checkpoint: Checkpoint) -> Result<()> {
        if checkpoint != self.saved {
            self.file.save(&checkpoint)?;
            self.saved = checkpoint;
        }
        self.saved_at = Instant::now();
        Ok(())
    }

    /// A new factor is saved at once.
    pub fn save_if_due(&mut self) -> Result<()> {
        let findings = self.search.findings();
        if self.saved_at.elapsed() >= SAVE_EVERY || findings.factors != self.saved.findings.factors {
            self.save(Checkpoint { findings, ..self.saved.clone() })?;
        }
        Ok(())
    }

    /// Ends the search where it stands, and saves it.
    pub fn suspend(&mut self) -> Result<()> {
        self.search.close();
        let began = Instant::now();
        while self.search.has_work_under_way() && began.elapsed() < CLOSING_TIMEOUT {
            thread::sleep(Duration::from_millis(5));
        }
        self.save(Checkpoint { findings: self.search.findings(), ..self.saved.clone() })
    }

    /// The result of a complete search. The first call makes and saves it.
    pub fn finalize(&mut self, id: impl FnOnce() -> Result<Option<String>>) -> Result<String> {
        if let Some(line) = &self.saved.result {
            return Ok(line.clone());
        }
        let findings = self.search.findings();
        let line = result::line(self.search.assignment, &findings.factors, id()?, Timestamp::now())?;
        self.save(Checkpoint { findings, result: Some(line.clone()), is_reported: false })?;
        Ok(line)
    }

    pub fn mark_reported(&mut self) -> Result<()> {
        self.save(Checkpoint { is_reported: true, ..self.saved.clone() })
    }

    pub fn delete(&self) -> Result<()> {
        self.file.delete()
    }
}
