//! What the queue needs to know about a job's assignments and their files.

use super::{AssignmentLock, Entry, FileSet, FolderWork, FoundFactors, TaskShared};
use crate::mersenne::signature::Attribution;
use anyhow::Result;
use serde::{Deserialize, Serialize};
use std::{fmt, hash::Hash, path::Path};

/// How far the reporting of a result has come. It is part of the checkpoint, so that a kill cannot repeat a result.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ResultState {
    /// The JSON line. It is saved here first, so that a retry writes the very same line, or finds it written.
    #[serde(rename = "result")]
    pub line: Option<String>,
    /// Whether the line is in the results file.
    #[serde(rename = "reported")]
    pub is_reported: bool,
    /// Which results file the line goes into.
    #[serde(default, rename = "file_number", skip_serializing_if = "FileSet::is_plain")]
    pub set: FileSet,
}

/// An assignment that is locked, with its checkpoint loaded.
pub trait ActiveAssignment: Sized + Send + 'static {
    type Assignment: Entry + Clone + Eq + Hash + fmt::Display + Send;

    /// For a work file without a number.
    const RESULTS_FILE: &str;
    /// What its results have as their `worktype`.
    const WORKTYPES: &[&str];
    /// Added to the message that another process has the assignment which a command was given.
    const ADVICE_IF_LOCKED: &str = "";

    /// The name of the assignment's checkpoint file or folder, which is also the name of its lock.
    fn file_name(assignment: &Self::Assignment) -> String;

    /// The exponent that a file or a folder with this name keeps work on, whichever program made it.
    fn exponent_of_checkpoint(name: &str) -> Option<u32>;

    fn exponent(assignment: &Self::Assignment) -> u32;

    /// The credit for the whole assignment.
    fn ghz_days(assignment: &Self::Assignment) -> f64;

    /// The assignments that only await reporting. After a kill, their lines may have left the work file.
    fn finished_in(folder: &Path) -> Vec<Self::Assignment>;

    /// Loads the checkpoint, and checks that the files which the work will need can be written. `set` is that of
    /// its line, and `is_single` says that the assignment came from the command line.
    fn open(
        work: &FolderWork,
        set: FileSet,
        is_single: bool,
        assignment: Self::Assignment,
        lock: AssignmentLock,
    ) -> Result<Self>;

    fn assignment(&self) -> Self::Assignment;

    fn is_finished(&self) -> bool;

    /// The JSON line of a finished assignment.
    fn make_result(&self, attribution: Attribution) -> Result<String>;

    fn result_state(&self) -> &ResultState;

    /// The state changes only if the change is on disk.
    fn save_result_state(&mut self, state: ResultState) -> Result<()>;

    /// The factors of a finished assignment, for which other lines are set aside.
    fn found_factors(&self) -> Option<FoundFactors> {
        None
    }

    /// After the result is reported: deletes the files, logs the outcome, and counts its credit.
    fn close(&self, task: &TaskShared) -> Result<()>;
}
