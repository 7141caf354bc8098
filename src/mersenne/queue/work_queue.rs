//! A task's assignments from the work file to the results file: it lists, locks, defers and reports them.

use super::{
    ActiveAssignment, AssignmentLock, Dispatcher, Entry, Folder, FolderWork, ResultState, TaskShared, WorkFile,
    create_folder, reader::Reader,
};
use anyhow::{Context, Result, bail, ensure};
use std::{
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
    work_file: WorkFile<A::Assignment>,
    reader: Reader,
    /// An assignment from the command line, which replaces the lines of the work file. Its result is also printed.
    single: Option<A::Assignment>,
    has_read_work_file: bool,
    has_printed_result: bool,
    deferred: Vec<Deferral<A::Assignment>>,
    /// Finished assignments whose results are not in the results file yet.
    unreported: Vec<A>,
    next_scan: Instant,
    is_out_of_work: bool,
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
            work_file: WorkFile::new(&work.folder),
            work,
            reader: Reader::default(),
            single,
            has_read_work_file: false,
            has_printed_result: false,
            deferred: Vec::new(),
            unreported: Vec::new(),
            next_scan: Instant::now(),
            is_out_of_work: false,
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
        self.next_scan.elapsed() > SCAN_EVERY
    }

    /// Reads the work file, picks up the results that an earlier run left unreported, and lets the dispatcher take
    /// assignments.
    pub fn scan_if_due(&mut self, dispatcher: &mut impl Dispatcher<A>) -> Result<()> {
        if !self.is_scan_due() {
            return Ok(());
        }
        create_folder(self.folder())?;
        // The work file stays locked to the end, or another process could finish a line before we lock its assignment.
        // A single assignment's result needs the work file too, so any trouble with it must show before the work.
        let _lock =
            (self.single.is_none() || !self.has_read_work_file).then(|| self.work_file.refresh()).transpose()?;
        self.has_read_work_file = true;
        let listed = match self.single {
            Some(single) => Vec::from_iter((!self.has_printed_result).then_some(single)),
            None => self.reader.read(&self.work_file),
        };
        let mut finished = A::finished_in(self.folder());
        finished.retain(|assignment| self.single.is_none() || listed.contains(assignment));
        self.deferred
            .retain(|Deferral { assignment, .. }| listed.contains(assignment) || finished.contains(assignment));
        for assignment in finished {
            // The process that had the lock may just have reported it.
            if let Some(lock) = self.lock(assignment)?
                && A::finished_in(self.folder()).contains(&assignment)
            {
                self.open(assignment, lock);
            }
        }

        let mut held = dispatcher.assign(self, &listed)?;
        self.next_scan = Instant::now() + SCAN_EVERY;
        held.extend(self.unreported.iter().map(A::assignment));
        let queued = listed.iter().filter(|assignment| !held.contains(assignment)).count();
        self.task.note(|assignments| assignments.queued = queued as u64);
        let is_out_of_work =
            held.is_empty() && !dispatcher.has_work() && (self.single.is_some() || !self.work_file.expects_more);
        if !mem::replace(&mut self.is_out_of_work, is_out_of_work) && is_out_of_work && self.single.is_none() {
            let (prefix, path) = (self.task.status.log_prefix(), self.work_file.path.display());
            let others = if queued > 0 { " that is free to be taken" } else { "" };
            match self.folder.ensure_work_file() {
                Ok(()) => info!("{prefix}{path} has no more {}{others}", A::Assignment::JOB),
                Err(absence) => warn!("{prefix}{absence}"),
            }
        }
        Ok(())
    }

    /// `None` if the assignment is deferred, or if another device, task or process has it.
    pub fn lock(&self, assignment: A::Assignment) -> Result<Option<AssignmentLock>> {
        let may_try = match self.deferred.iter().find(|deferral| deferral.assignment == assignment) {
            Some(deferral) => deferral.since.elapsed() >= RETRY_DEFERRED_AFTER,
            None => self.deferred.len() < MAX_STUCK,
        };
        match may_try && self.unreported.len() < MAX_STUCK {
            true => AssignmentLock::take(self.folder(), &A::file_name(assignment)),
            false => Ok(None),
        }
    }

    /// Returns the assignment if a device has work to do on it. A finished assignment is queued for reporting instead.
    /// If its files cannot be used, it is deferred, so that the lines after it can go ahead.
    pub fn open(&mut self, assignment: A::Assignment, lock: AssignmentLock) -> Option<A> {
        let opened = A::open(&self.work, self.single.is_some(), assignment, lock);
        let active = opened.inspect_err(|problem| self.defer(assignment, problem)).ok()?;
        self.deferred.retain(|deferral| deferral.assignment != assignment);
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

    pub fn is_deferred(&self, assignment: A::Assignment) -> bool {
        self.deferred.iter().any(|deferral| deferral.assignment == assignment)
    }

    /// Takes an assignment whose finished work is in its checkpoint.
    pub fn finish(&mut self, active: A) {
        self.unreported.push(active);
        self.scan_soon();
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
        let (assignment, saved) = (active.assignment(), active.result_state().clone());
        let is_retry = saved.line.is_some();
        // AutoPrimeNet may have given the line an ID while we worked.
        let line = saved.line.map_or_else(|| active.make_result(self.work_file.id_of(&assignment)?), Ok)?;
        if !is_retry {
            active.save_result_state(ResultState { line: Some(line.clone()), is_reported: false })?;
        }
        if !saved.is_reported {
            self.folder.append_result(A::RESULTS_FILE, &line, is_retry)?;
            // From here on the user may take the result out of that file.
            active.save_result_state(ResultState { line: Some(line.clone()), is_reported: true })?;
        }
        self.work_file.remove(&assignment)?;
        if self.single.is_some() && !self.has_printed_result {
            info!("the result is saved in {}", self.folder().join(A::RESULTS_FILE).display());
            writeln!(io::stdout(), "{line}").context("cannot print the result, which the same command will print")?;
            self.has_printed_result = true;
        }
        active.close(&self.task)?;
        self.task.note(|assignments| assignments.results += 1);
        self.scan_soon();
        Ok(())
    }

    /// Why an assignment is passed over, or lines cannot be added.
    pub(super) fn problem(&self) -> Option<String> {
        let unmerged = self.work_file.unmerged.as_ref().filter(|_| self.single.is_none());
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
                ensure!(!has_deferred && !self.reader.has_mistakes, "some work was not done, for the reasons above");
                self.folder.ensure_work_file()
            }
        })
    }
}
