//! A task's assignments from the work file to the results file: it lists, locks, defers and reports them.

use super::{
    ActiveAssignment, AssignmentLock, Dispatcher, Entry, FileSet, Folder, FolderWork, FoundFactors, ResultState,
    TaskShared, WorkFile, create_folder,
    skipped_lines::SkippedLines,
    work_files::{Place, WorkFiles},
};
use crate::mersenne::signature::Attribution;
use anyhow::{Context, Result, bail, ensure};
use std::{
    collections::HashSet,
    io::{self, Write},
    mem,
    path::Path,
    sync::Arc,
    time::{Duration, Instant},
};
use tracing::{error, info, warn};

const SCAN_EVERY: Duration = Duration::from_secs(2);
const RETRY_DEFERRED_AFTER: Duration = Duration::from_secs(30);
/// With so many stuck assignments, the cause is the folder, and no further one is begun.
pub const MAX_STUCK: usize = 32;

pub struct WorkQueue<A: ActiveAssignment> {
    pub task: Arc<TaskShared>,
    work: FolderWork,
    folder: Folder,
    files: WorkFiles<A::Assignment>,
    /// The assignments in work files that the last scan could not read. Another process may have finished them since.
    unconfirmed: HashSet<A::Assignment>,
    skipped: SkippedLines,
    /// An assignment from the command line, which replaces the lines of the work file. Its result is also printed.
    single: Option<A::Assignment>,
    has_read_work_files: bool,
    /// Whether the last scan could read every work file.
    has_read_all: bool,
    has_printed_result: bool,
    deferred: Vec<Deferral<A::Assignment>>,
    /// Finished assignments whose results are not in the results file yet.
    unreported: Vec<A>,
    next_scan: Instant,
    /// When a scan last could read any work file.
    last_scan: Instant,
    is_out_of_work: bool,
    /// The credit for the assignments that wait.
    pub(super) queued_ghz_days: f64,
}

/// An assignment whose files cannot be used. It is passed over for a while, so that it holds up no other.
struct Deferral<T> {
    assignment: T,
    reason: String,
    since: Instant,
}

impl<A: ActiveAssignment> WorkQueue<A> {
    pub fn new(task: Arc<TaskShared>, work: FolderWork, single: Option<A::Assignment>) -> Self {
        Self {
            task,
            folder: Folder(work.folder.clone()),
            files: WorkFiles::new(&work.folder),
            unconfirmed: HashSet::new(),
            work,
            skipped: SkippedLines::default(),
            single,
            has_read_work_files: false,
            has_read_all: false,
            has_printed_result: false,
            deferred: Vec::new(),
            unreported: Vec::new(),
            next_scan: Instant::now(),
            last_scan: Instant::now(),
            is_out_of_work: false,
            queued_ghz_days: 0.0,
        }
    }

    pub fn folder(&self) -> &Path {
        &self.folder.0
    }

    pub fn scan_soon(&mut self) {
        self.next_scan = self.next_scan.min(Instant::now());
    }

    pub fn is_scan_due(&self) -> bool {
        Instant::now() >= self.next_scan
    }

    /// Whether scanning has been failing for a while.
    pub fn is_scan_overdue(&self) -> bool {
        self.next_scan.max(self.last_scan).elapsed() > SCAN_EVERY
    }

    /// Reads the work files, picks up the results that an earlier run left unreported, and lets the dispatcher take
    /// assignments.
    pub fn scan_if_due(&mut self, dispatcher: &mut impl Dispatcher<A>) -> Result<()> {
        if !self.is_scan_due() {
            return Ok(());
        }
        create_folder(self.folder())?;
        // The work files stay locked to the end, or another process could finish a line before we lock its assignment.
        // A single assignment's result needs them too, so any trouble with them must show before the work.
        let locks = if self.single.is_none() || !self.has_read_work_files { self.files.refresh() } else { Vec::new() };
        let unread = self.files.files.iter().zip(&locks).filter(|(_, lock)| lock.is_err());
        self.unconfirmed = unread.flat_map(|(file, _)| file.entries().cloned()).collect();
        self.has_read_all = locks.iter().all(Result::is_ok);
        if self.has_read_all || (self.single.is_none() && locks.iter().any(Result::is_ok)) {
            (self.has_read_work_files, self.last_scan) = (true, Instant::now());
            self.hand_out(dispatcher)?;
        }
        locks.into_iter().try_for_each(|lock| lock.map(drop))?;
        self.next_scan = Instant::now() + SCAN_EVERY;
        Ok(())
    }

    fn hand_out(&mut self, dispatcher: &mut impl Dispatcher<A>) -> Result<()> {
        let listed = self.listed();
        let mut finished = A::finished_in(self.folder());
        finished.retain(|assignment| self.single.is_none() || listed.contains(assignment));
        self.deferred
            .retain(|Deferral { assignment, .. }| listed.contains(assignment) || finished.contains(assignment));
        for assignment in &finished {
            // The process that had the lock may just have reported it.
            if let Some(lock) = self.lock(assignment)?
                && A::finished_in(self.folder()).contains(assignment)
            {
                self.open(assignment, lock);
            }
        }

        let mut held = dispatcher.assign(self, &listed)?;
        held.extend(self.unreported.iter().map(A::assignment));
        let waiting = Vec::from_iter(listed.iter().filter(|assignment| !held.contains(assignment)));
        let queued = waiting.len();
        self.queued_ghz_days = waiting.into_iter().map(A::ghz_days).sum();
        self.task.note(|assignments| assignments.queued = queued as u64);
        let expects_more = !self.has_read_all || self.files.files.iter().any(|file| file.expects_more);
        let is_out_of_work = held.is_empty() && !dispatcher.has_work() && (self.single.is_some() || !expects_more);
        if !mem::replace(&mut self.is_out_of_work, is_out_of_work) && is_out_of_work && self.single.is_none() {
            let (prefix, folder) = (self.task.status.log_prefix(), self.folder().display());
            let others = if queued > 0 { " that is free to be taken" } else { "" };
            match self.folder.ensure_work_file() {
                Ok(()) => info!("{prefix}{folder} has no more {}{others}", A::Assignment::JOB),
                Err(absence) => warn!("{prefix}{absence}"),
            }
        }
        Ok(())
    }

    /// The assignments in the order in which they are to be taken. AutoPrimeNet keeps every work file filled, so the
    /// files take turns: first any whose work is begun, and then the one whose last result is oldest.
    fn listed(&mut self) -> Vec<A::Assignment> {
        if let Some(single) = &self.single {
            return Vec::from_iter((!self.has_printed_result).then(|| single.clone()));
        }
        self.skipped.update(&self.folder.0, &self.files.files, &self.work.left_to_others);
        self.files.entries_in_turn(|file: &WorkFile<_>| {
            let is_begun = file.entries().next().is_some_and(|first| self.folder().join(A::file_name(first)).exists());
            let results = self.folder().join(file.set.results(A::RESULTS_FILE));
            (!is_begun, results.metadata().and_then(|metadata| metadata.modified()).ok())
        })
    }

    /// `None` if the assignment is deferred, or if another device, task or process has it.
    pub fn lock(&self, assignment: &A::Assignment) -> Result<Option<AssignmentLock>> {
        let may_try = match self.deferred.iter().find(|deferral| deferral.assignment == *assignment) {
            Some(deferral) => deferral.since.elapsed() >= RETRY_DEFERRED_AFTER,
            None => self.deferred.len() < MAX_STUCK,
        };
        match may_try && self.unreported.len() < MAX_STUCK && !self.unconfirmed.contains(assignment) {
            true => AssignmentLock::take(self.folder(), &A::file_name(assignment)),
            false => Ok(None),
        }
    }

    /// Returns the assignment if a device has work to do on it. A finished assignment is queued for reporting instead.
    /// If its files cannot be used, it is deferred, so that the lines after it can go ahead.
    pub fn open(&mut self, assignment: &A::Assignment, lock: AssignmentLock) -> Option<A> {
        let set = self.files.last_place_of(assignment).unwrap_or_else(|| self.place_without_line()).set;
        let opened = A::open(&self.work, set, self.single.is_some(), assignment.clone(), lock);
        let active = opened.inspect_err(|problem| self.defer(assignment.clone(), problem)).ok()?;
        self.deferred.retain(|deferral| deferral.assignment != *assignment);
        if !active.is_finished() {
            return Some(active);
        }
        self.finish(active);
        None
    }

    /// Logs the problem, unless it was the same at the last try.
    pub fn defer(&mut self, assignment: A::Assignment, problem: &anyhow::Error) {
        let reason = format!("{assignment} is passed over for now: {problem:#}");
        let earlier = self.deferred.extract_if(.., |deferral| deferral.assignment == assignment).next();
        if earlier.is_none_or(|earlier| earlier.reason != reason) {
            error!("{}{reason}", self.task.status.log_prefix());
        }
        self.deferred.push(Deferral { assignment, reason, since: Instant::now() });
    }

    pub fn is_deferred(&self, assignment: &A::Assignment) -> bool {
        self.deferred.iter().any(|deferral| deferral.assignment == *assignment)
    }

    /// Takes an assignment whose finished work is in its checkpoint.
    pub fn finish(&mut self, active: A) {
        self.unreported.push(active);
        self.scan_soon();
    }

    pub fn set_aside_for(&mut self, found: &FoundFactors) -> Result<()> {
        found.set_lines_aside(&self.folder, &mut self.files, &self.task.status.log_prefix())
    }

    pub fn unreported(&self) -> &[A] {
        &self.unreported
    }

    /// A result that cannot be reported is kept for the next call, and holds up no other.
    pub fn report_results(&mut self) -> Result<()> {
        let all = mem::take(&mut self.unreported).into_iter();
        all.map(|mut active| self.report(&mut active).inspect_err(|_| self.unreported.push(active)))
            .fold(Ok(()), Result::and)
    }

    /// Each step is on disk before the next, and doing one twice changes nothing.
    fn report(&mut self, active: &mut A) -> Result<()> {
        let (assignment, mut state) = (active.assignment(), active.result_state().clone());
        let is_retry = state.line.is_some();
        if !is_retry {
            // AutoPrimeNet may have given the line an ID while we worked.
            let Place { set, id } = self.files.place_of(&assignment)?.unwrap_or_else(|| self.place_without_line());
            let attribution = Attribution { aid: id, ..self.work.attribution.clone() };
            state = ResultState { line: Some(active.make_result(attribution)?), is_reported: false, set };
            active.save_result_state(state.clone())?;
        }
        let (line, set) = (state.line.clone().unwrap_or_default(), state.set);
        let results = set.results(A::RESULTS_FILE);
        if !state.is_reported {
            self.folder.append_line(&results, &line, is_retry)?;
            // From here on the user may take the result out of that file.
            active.save_result_state(ResultState { is_reported: true, ..state })?;
        }
        self.files.remove(&assignment, set)?;
        active.found_factors().map_or(Ok(()), |found| self.set_aside_for(&found))?;
        // The folder may have held a finished test of the same exponent, with another residue type.
        if self.single.as_ref() == Some(&assignment) && !self.has_printed_result {
            info!("the result is saved in {}", self.folder().join(results).display());
            writeln!(io::stdout(), "{line}").context("cannot print the result, which the same command will print")?;
            self.has_printed_result = true;
        }
        active.close(&self.task)?;
        self.task.note(|assignments| assignments.results += 1);
        self.scan_soon();
        Ok(())
    }

    /// In a folder of numbered files, AutoPrimeNet would never read a results file without a number.
    fn place_without_line(&self) -> Place {
        let first = FileSet::all_in(self.folder()).into_iter().find(|set| !set.is_plain() && self.single.is_none());
        Place { set: first.unwrap_or_default(), id: None }
    }

    pub(super) fn has_scanned(&self) -> bool {
        self.has_read_work_files
    }

    pub(super) fn skipped_lines(&self) -> usize {
        self.skipped.count
    }

    /// Whether the work files have no line for this task or for another.
    pub(super) fn is_empty(&self) -> bool {
        let has_work = self.skipped.has_work_for_others || self.files.entries().next().is_some();
        self.is_out_of_work && self.single.is_none() && !has_work
    }

    /// `None` for a single assignment, and while some lines are not known. Any number in a wrong line counts, so that
    /// a typo does not make days of work look like a leftover.
    pub(super) fn listed_exponents(&self) -> Option<HashSet<u32>> {
        let listed = self.files.entries().map(A::exponent).chain(self.skipped.numbers_in_mistakes.iter().copied());
        (self.single.is_none() && self.has_read_all).then(|| listed.collect())
    }

    pub(super) fn id_of(&self, assignment: &A::Assignment) -> Option<String> {
        self.files.last_place_of(assignment)?.id
    }

    /// Why an assignment is passed over, or lines cannot be added.
    pub(super) fn problem(&self) -> Option<String> {
        let unmerged =
            self.files.files.iter().find_map(|file| file.unmerged.as_ref()).filter(|_| self.single.is_none());
        self.deferred.first().map(|deferral| deferral.reason.clone()).or(unmerged.map(|problem| format!("{problem:#}")))
    }

    /// How a command ends, once there is no more to do.
    pub(super) fn outcome(&self) -> Option<Result<()>> {
        let has_deferred = !self.deferred.is_empty();
        self.is_out_of_work.then(|| match &self.single {
            Some(_) if self.has_printed_result => Ok(()),
            Some(assignment) if has_deferred => bail!("{assignment} was not done, for the reason above"),
            Some(assignment) => {
                bail!(
                    "another reaperd is working on {assignment} in {}{}",
                    self.folder.0.display(),
                    A::ADVICE_IF_LOCKED
                )
            }
            None => {
                ensure!(!has_deferred && !self.skipped.has_mistakes, "some work was not done, for the reasons above");
                self.folder.ensure_work_file()
            }
        })
    }
}
