//! A locked assignment, with its search and its checkpoint.

use super::{
    assignment::Assignment,
    checkpoint::{self, Checkpoint},
    mfaktc, result,
    search::Search,
};
use crate::mersenne::{
    queue::{ActiveAssignment, AssignmentLock, FileSet, Folder, FolderWork, FoundFactors, ResultState, TaskShared},
    signature::Attribution,
};
use anyhow::Result;
use jiff::Timestamp;
use std::{
    path::{Path, PathBuf},
    sync::Arc,
    thread,
    time::{Duration, Instant},
};
use tracing::info;

/// A kill also loses the round in progress, so about 20 seconds in all.
const SAVE_EVERY: Duration = Duration::from_secs(15);
/// How long the devices get to end their rounds.
const CLOSING_TIMEOUT: Duration = Duration::from_millis(1500);

pub struct ActiveFactoring {
    pub search: Arc<Search>,
    folder: PathBuf,
    /// The checkpoint that is on disk.
    pub saved: Checkpoint,
    saved_at: Instant,
    /// How many of the saved factors the lines of other work have been set aside for.
    pub factors_acted_on: usize,
    _lock: AssignmentLock,
}

impl ActiveFactoring {
    /// A new factor is saved at once.
    pub fn save_if_due(&mut self) -> Result<()> {
        if self.saved_at.elapsed() >= SAVE_EVERY || self.search.findings().factors != self.saved.findings.factors {
            self.save_result_state(self.saved.result.clone())?;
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
        self.save_result_state(self.saved.result.clone())
    }

    /// Those of other ranges that hold nothing beyond this one's result.
    fn delete_covered_checkpoints(&self) -> Result<()> {
        let (own, reported) = (self.assignment(), self.search.range());
        let findings = self.saved.findings.for_other_range(own, reported);
        let others = checkpoint::of_other_ranges(&self.folder, own);
        let is_covered = |(other, checkpoint): &(Assignment, Checkpoint)| {
            let covered = findings.for_other_range(reported, *other);
            let mut both = covered.clone();
            both.add(checkpoint.findings.clone());
            both == covered && checkpoint.result.line.is_none()
        };
        for (range, _) in &others {
            if others.iter().filter(|(other, _)| other == range).all(is_covered)
                && let Some(_lock) = AssignmentLock::take(&self.folder, &Self::file_name(range))?
            {
                checkpoint::store(&self.folder, *range).delete()?;
            }
        }
        Ok(())
    }
}

impl ActiveAssignment for ActiveFactoring {
    type Assignment = Assignment;

    const RESULTS_FILE: &str = "results.json.txt";
    const WORKTYPES: &[&str] = &["TF"];
    const ADVICE_IF_LOCKED: &str = "; to share it among cards, give one command every --device";

    fn file_name(assignment: &Assignment) -> String {
        checkpoint::file_name(*assignment)
    }

    fn exponent_of_checkpoint(name: &str) -> Option<u32> {
        checkpoint::exponent_of(name)
    }

    fn exponent(assignment: &Assignment) -> u32 {
        assignment.exponent
    }

    fn ghz_days(assignment: &Assignment) -> f64 {
        assignment.ghz_days()
    }

    fn finished_in(folder: &Path) -> Vec<Assignment> {
        checkpoint::with_results(folder)
    }

    fn open(
        work: &FolderWork,
        set: FileSet,
        is_single: bool,
        assignment: Assignment,
        lock: AssignmentLock,
    ) -> Result<Self> {
        Folder(work.folder.clone()).check_writable(set, Self::RESULTS_FILE)?;
        let loaded = checkpoint::load(&work.folder, assignment)?;
        let mut saved = loaded.clone().unwrap_or_else(|| {
            let findings = mfaktc::import(if is_single { Path::new(".") } else { &work.folder }, assignment);
            Checkpoint { findings, ..Checkpoint::default() }
        });
        for (other, Checkpoint { findings, .. }) in checkpoint::of_other_ranges(&work.folder, assignment) {
            saved.findings.add(findings.for_other_range(other, assignment));
        }
        // With a new checkpoint, a disk that is full or read-only shows before the work, and not after it.
        if loaded.as_ref() != Some(&saved) {
            checkpoint::save(&work.folder, assignment, &saved)?;
        }
        let search = Arc::new(Search::new(assignment, saved.findings.clone(), work.stop_after_factor && !is_single));
        Ok(Self {
            search,
            folder: work.folder.clone(),
            saved,
            saved_at: Instant::now(),
            factors_acted_on: 0,
            _lock: lock,
        })
    }

    fn assignment(&self) -> Assignment {
        self.search.assignment
    }

    fn is_finished(&self) -> bool {
        self.saved.result.line.is_some() || self.search.is_complete()
    }

    fn make_result(&self, attribution: Attribution) -> Result<String> {
        Ok(result::line(self.search.range(), &self.search.findings().factors, attribution, Timestamp::now())?)
    }

    fn result_state(&self) -> &ResultState {
        &self.saved.result
    }

    /// Saves the latest findings too.
    fn save_result_state(&mut self, result: ResultState) -> Result<()> {
        let checkpoint = Checkpoint { findings: self.search.findings(), result };
        if checkpoint != self.saved {
            checkpoint::save(&self.folder, self.assignment(), &checkpoint)?;
        }
        (self.saved, self.saved_at) = (checkpoint, Instant::now());
        Ok(())
    }

    fn found_factors(&self) -> Option<FoundFactors> {
        let (assignment, ends_factoring) = (self.assignment(), self.search.stops_after_factor);
        let primes = result::prime_factors(assignment, &self.saved.findings.factors);
        let primes = Vec::from_iter(primes.iter().map(u128::to_string));
        (!primes.is_empty()).then_some(FoundFactors { exponent: assignment.exponent, primes, ends_factoring })
    }

    fn close(&self, shared: &TaskShared) -> Result<()> {
        let assignment = self.assignment();
        self.delete_covered_checkpoints()?;
        checkpoint::store(&self.folder, assignment).delete()?;
        let factors = result::prime_factors(assignment, &self.saved.findings.factors).len();
        let found = match factors {
            0 => "no factor".into(),
            1 => "1 factor".into(),
            _ => format!("{factors} factors"),
        };
        let (task, prefix) = (&shared.status.name, shared.status.log_prefix());
        let range = self.search.range();
        let end = if range == assignment { String::new() } else { format!(", so it ends at 2^{}", range.bithi) };
        info!(event = "result", task, exponent = range.exponent, factors, "{prefix}{assignment} is done: {found}{end}");
        shared.note(|assignments| {
            assignments.factors += factors as u64;
            assignments.ghz_days += range.ghz_days();
        });
        Ok(())
    }
}
