//! Shows a task's work: in its status, in the progress file, and in warnings about its folder.

use super::{
    ActiveAssignment, WorkQueue,
    progress_file::{self, ProgressEntry},
    survey::{self, Finding},
};
use crate::status::{AssignmentProgress, Progress, Stage};
use jiff::Timestamp;
use std::time::{Duration, Instant};
use tracing::{debug, warn};

const SURVEY_EVERY: Duration = Duration::from_secs(10);
/// In a large folder, the pause is this many times as long as the survey.
const SURVEY_PAUSE_RATIO: u32 = 100;
/// A warning whose numbers keep changing is logged no more often than this.
const WARN_EVERY: Duration = Duration::from_secs(3600);

/// An assignment that devices work on.
pub struct Running<T> {
    pub assignment: T,
    /// `None` if all the task's devices share it.
    pub device: Option<String>,
    pub description: String,
    pub stage: Stage,
    pub progress: Progress,
    pub errors: u32,
    pub seconds_per_iteration: Option<f64>,
    /// The transform's length in words.
    pub length: Option<usize>,
    /// What keeps the device from writing its files.
    pub problem: Option<String>,
}

#[derive(Default)]
pub struct Overview {
    next_survey: Option<Instant>,
    /// In GHz-days per second. It outlasts the gaps between assignments.
    speed: Option<f64>,
    unsent: Warning,
    leftovers: Warning,
}

#[derive(Default)]
struct Warning {
    finding: Finding,
    logged: Option<(Instant, String)>,
}

impl Warning {
    fn update(&mut self, log_prefix: &str, finding: Finding) {
        if let Some(warning) = &finding.warning
            && self.logged.as_ref().is_none_or(|(time, logged)| logged != warning && time.elapsed() >= WARN_EVERY)
        {
            warn!("{log_prefix}{warning}");
            self.logged = Some((Instant::now(), warning.clone()));
        }
        self.finding = finding;
    }
}

fn progress_of<A: ActiveAssignment>(own: &Running<A::Assignment>) -> AssignmentProgress {
    let Running { stage, progress, errors, .. } = *own;
    AssignmentProgress { exponent: A::exponent(&own.assignment), stage, progress, errors }
}

impl Overview {
    pub fn update<A: ActiveAssignment>(&mut self, queue: &WorkQueue<A>, running: &mut [Running<A::Assignment>]) {
        if queue.has_scanned() && self.next_survey.is_none_or(|next| Instant::now() >= next) {
            self.survey(queue, running);
        }
        self.show(queue, running);
    }

    /// The task's progress is that of the assignment that is furthest on.
    fn show<A: ActiveAssignment>(&mut self, queue: &WorkQueue<A>, running: &mut [Running<A::Assignment>]) {
        running.sort_by(|first, second| second.progress.done.total_cmp(&first.progress.done));
        *queue.task.status.progress.lock() = running.first().map(|own| own.progress);
        let queue_seconds_left = self.queue_seconds_left::<A>(queue.queued_ghz_days, running);
        let (skipped, is_empty) = (queue.skipped_lines(), queue.is_empty());
        let lines = if skipped == 1 { "1 line is".into() } else { format!("{skipped} lines are") };
        let warnings = [
            self.unsent.finding.warning.clone(),
            is_empty
                .then(|| "the queue is empty; add lines to a work file, or see that AutoPrimeNet is running".into()),
            (skipped > 0).then(|| format!("{lines} skipped; the log gives the place and the cause")),
            self.leftovers.finding.warning.clone(),
        ];
        queue.task.note(|all| {
            all.current =
                running.iter().map(|own| own.description.clone()).reduce(|first, next| first + " and " + &next);
            all.running = running.iter().map(|own| (own.device.clone(), progress_of::<A>(own))).collect();
            (all.queue_seconds_left, all.queue_empty, all.skipped_lines) =
                (queue_seconds_left, is_empty, skipped as u64);
            (all.unsent_results, all.leftovers) = (self.unsent.finding.count, self.leftovers.finding.count);
            all.warnings = warnings.into_iter().flatten().collect();
        });
    }

    /// `stopped` is the work that was under way.
    pub fn close<A: ActiveAssignment>(&mut self, queue: &WorkQueue<A>, stopped: &mut [Running<A::Assignment>]) {
        self.show(queue, &mut []);
        stopped.iter_mut().for_each(|own| own.progress.seconds_left = None);
        write_progress(queue, stopped);
    }

    fn survey<A: ActiveAssignment>(&mut self, queue: &WorkQueue<A>, running: &[Running<A::Assignment>]) {
        let (began, folder, prefix) = (Instant::now(), queue.folder(), queue.task.status.log_prefix());
        if let Some(listed) = queue.listed_exponents() {
            self.leftovers.update(&prefix, survey::leftovers::<A>(folder, &listed));
        }
        self.unsent.update(&prefix, survey::unsent_results::<A>(folder));
        let disk_bytes = survey::disk_bytes(folder);
        queue.task.note(|all| all.disk_bytes = disk_bytes);
        let pause = SURVEY_EVERY.max(began.elapsed() * SURVEY_PAUSE_RATIO);
        write_progress(queue, running);
        self.next_survey = Some(Instant::now() + pause);
    }

    /// The credit for an assignment stands for its cost. No assignment is shared out, so the longest sets a floor.
    fn queue_seconds_left<A: ActiveAssignment>(
        &mut self,
        queued: f64,
        running: &[Running<A::Assignment>],
    ) -> Option<f64> {
        let left = |own: &Running<_>| A::ghz_days(&own.assignment) * (1.0 - own.progress.done);
        let timed = Vec::from_iter(running.iter().filter_map(|own| Some((left(own), own.progress.seconds_left?))));
        let speed = timed.iter().map(|(ghz_days, seconds)| ghz_days / seconds).sum();
        if timed.len() == running.len() && speed > 0.0 {
            self.speed = Some(speed);
        }
        let ghz_days = queued + running.iter().map(left).sum::<f64>();
        let seconds = ghz_days / self.speed.filter(|_| ghz_days > 0.0)?;
        Some(timed.iter().map(|&(_, seconds)| seconds).fold(seconds, f64::max))
    }
}

/// A failure is no reason to stop, and whatever causes it also shows at the next checkpoint.
fn write_progress<A: ActiveAssignment>(queue: &WorkQueue<A>, running: &[Running<A::Assignment>]) {
    let entry = |own: &Running<A::Assignment>| ProgressEntry {
        work: progress_of::<A>(own),
        aid: queue.id_of(&own.assignment),
        ms_per_iteration: own.seconds_per_iteration.map(|seconds| 1000.0 * seconds),
        fft_length: own.length,
        checkpoint: A::file_name(&own.assignment),
        updated: Timestamp::now().as_second(),
    };
    if let Err(problem) = progress_file::update(queue.folder(), running.iter().map(entry).collect()) {
        debug!("{problem:#}");
    }
}
