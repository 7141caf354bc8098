//! A task's assignments from the work file to the results file: it lists, locks, defers and reports them.

use super::{
    ActiveAssignment, AssignmentLock, Folder, FolderWork, ResultState, TaskShared, WorkFile, create_folder,
    deferred::{Deferred, MAX_STUCK},
    lock::Lock,
    reader::Reader,
};
use anyhow::{Context, Result, bail, ensure};
use std::{
    mem,
    path::Path,
    sync::Arc,
    time::{Duration, Instant},
};
use tracing::info;

const SCAN_EVERY: Duration = Duration::from_secs(2);

/// An assignment from the command line, which takes the place of the work file's lines.
pub struct Single<T> {
    pub assignment: T,
    pub print: fn(&str) -> Result<()>,
}

pub struct WorkQueue<A: ActiveAssignment> {
    pub task: Arc<TaskShared>,
    work: FolderWork,
    folder: Folder,
    work_file: WorkFile<A::Assignment>,
    reader: Reader,
    single: Option<Single<A::Assignment>>,
    has_read_work_file: bool,
    has_printed_result: bool,
    deferred: Deferred<A::Assignment>,
    /// Finished assignments whose results are not in the results file yet.
    unreported: Vec<A>,
    next_scan: Instant,
    is_out_of_work: bool,
}

/// One reading of the work file.
pub struct Scan<T> {
    pub listed: Vec<T>,
    /// The work file stays locked while assignments are taken, or another process could finish a line between our
    /// reading it and our locking it.
    _lock: Option<Lock>,
}

impl<A: ActiveAssignment> WorkQueue<A> {
    pub fn new(task: Arc<TaskShared>, work: FolderWork, single: Option<Single<A::Assignment>>) -> Self {
        Self {
            task,
            folder: Folder(work.folder.clone()),
            work_file: WorkFile::new(&work.folder),
            work,
            reader: Reader::default(),
            single,
            has_read_work_file: false,
            has_printed_result: false,
            deferred: Deferred::new(),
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

    /// Whether scans have been failing for a while.
    pub fn is_scan_overdue(&self) -> bool {
        self.next_scan.elapsed() > SCAN_EVERY
    }

    /// Reads the work file, and picks up the results that an earlier run left unreported.
    pub fn scan(&mut self) -> Result<Scan<A::Assignment>> {
        create_folder(self.folder())?;
        // A single assignment's result needs the work file too, so any trouble with it must show before the work.
        let lock = (self.single.is_none() || !self.has_read_work_file).then(|| self.work_file.refresh()).transpose()?;
        self.has_read_work_file = true;
        let listed = match &self.single {
            Some(single) => Vec::from_iter((!self.has_printed_result).then_some(single.assignment)),
            None => self.reader.read(&self.work_file),
        };
        let mut finished = A::finished_in(self.folder());
        finished.retain(|assignment| self.single.is_none() || listed.contains(assignment));
        self.deferred.retain(|assignment| listed.contains(assignment) || finished.contains(assignment));
        for assignment in finished {
            // The process that had the lock may just have reported it.
            if let Some(lock) = self.lock(assignment)?
                && A::finished_in(self.folder()).contains(&assignment)
            {
                self.open(assignment, lock);
            }
        }
        Ok(Scan { listed, _lock: lock })
    }

    /// `held` is what the devices work on, and `is_busy` says whether they have or may get any work.
    pub(super) fn end_scan(&mut self, scan: Scan<A::Assignment>, mut held: Vec<A::Assignment>, is_busy: bool) {
        self.next_scan = Instant::now() + SCAN_EVERY;
        held.extend(self.unreported.iter().map(A::assignment));
        let queued = scan.listed.iter().filter(|assignment| !held.contains(assignment)).count();
        self.task.note(|assignments| assignments.queued = queued as u64);
        let is_out_of_work = held.is_empty() && !is_busy && (self.single.is_some() || !self.work_file.expects_more);
        if !mem::replace(&mut self.is_out_of_work, is_out_of_work) && is_out_of_work && self.single.is_none() {
            self.folder.log_idle::<A::Assignment>(&self.task.status.log_prefix(), queued);
        }
    }

    /// `None` if the assignment is deferred, or if another device, task or process has it.
    pub fn lock(&self, assignment: A::Assignment) -> Result<Option<AssignmentLock>> {
        match self.deferred.may_try(&assignment) && self.unreported.len() < MAX_STUCK {
            true => AssignmentLock::take(self.folder(), &A::file_name(assignment)),
            false => Ok(None),
        }
    }

    /// Returns the assignment if a device has work to do on it. One that is finished is reported instead, and one
    /// whose files cannot be used is deferred, so that the lines after it get their turn.
    pub fn open(&mut self, assignment: A::Assignment, lock: AssignmentLock) -> Option<A> {
        let opened = A::open(&self.work, self.single.is_some(), assignment, lock);
        let active = opened.inspect_err(|problem| self.defer(assignment, problem)).ok()?;
        self.deferred.retain(|other| *other != assignment);
        if !active.is_finished() {
            return Some(active);
        }
        self.finish(active);
        None
    }

    pub fn defer(&mut self, assignment: A::Assignment, problem: &anyhow::Error) {
        self.deferred.add(&self.task.status.log_prefix(), assignment, problem);
    }

    pub fn is_deferred(&self, assignment: A::Assignment) -> bool {
        self.deferred.contains(&assignment)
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
        let is_second_try = saved.line.is_some();
        // AutoPrimeNet may have given the line an ID while we worked.
        let line = saved.line.map_or_else(|| active.make_result(self.work_file.id_of(&assignment)?), Ok)?;
        if !is_second_try {
            active.save_result_state(ResultState { line: Some(line.clone()), is_reported: false })?;
        }
        if !saved.is_reported {
            self.folder.append_result(A::RESULTS_FILE, &line, is_second_try)?;
            // From here on the user may take the result out of that file.
            active.save_result_state(ResultState { line: Some(line.clone()), is_reported: true })?;
        }
        self.work_file.remove(&assignment)?;
        if let Some(single) = self.single.as_ref().filter(|_| !self.has_printed_result) {
            info!("the result is saved in {}", self.folder().join(A::RESULTS_FILE).display());
            (single.print)(&line).context("cannot print the result, which the same command will print")?;
            self.has_printed_result = true;
        }
        active.close(&self.task)?;
        self.task.note(|assignments| assignments.results += 1);
        self.scan_soon();
        Ok(())
    }

    /// Why an assignment is passed over, or lines cannot be added.
    pub(super) fn problem(&self) -> Option<String> {
        self.deferred.reason().or(self.work_file.problem().filter(|_| self.single.is_none()))
    }

    /// How a command ends, once there is no more to do.
    pub(super) fn outcome(&self) -> Option<Result<()>> {
        let has_deferred = self.deferred.reason().is_some();
        self.is_out_of_work.then(|| match &self.single {
            Some(_) if self.has_printed_result => Ok(()),
            Some(Single { assignment, .. }) if has_deferred => bail!("{assignment} was not done, for the reason above"),
            Some(Single { assignment, .. }) => {
                bail!(
                    "another reaperd is working on {assignment} in {}{}",
                    self.folder().display(),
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
