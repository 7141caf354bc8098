//! One device's part in a vanity search.

use super::{
    MEASURE, VanitySearch,
    prefix::{Form, TargetSet},
    problem::VanityProblem,
    search::{Find, MatchSink, Searcher},
    task::VanityTask,
};
use crate::{
    compute::{self, Autotuner, Expiry, FailedCheck, FailureCounter, Problem, report_failure},
    rig::{Device, DeviceContext, Ended, Fault, POLL_INTERVAL, RunState, Task, Worker, params::Choices},
    status::TaskStatus,
};
use anyhow::Result;
use std::{sync::Arc, thread};
use tracing::info;

/// With more finds than this for each key, the CPU that derives them sets the pace.
const MAX_TUNABLE_CHANCE: f64 = 1e-6;

struct VanityWorker {
    task: Arc<VanityTask>,
    failures: FailureCounter,
}

struct TaskSink<'a> {
    task: &'a VanityTask,
    launch_count: usize,
    is_tuning_due: &'a mut dyn FnMut(&[Arc<TargetSet>]) -> bool,
}

impl Task for VanityTask {
    fn status(&self) -> &Arc<TaskStatus> {
        &self.status
    }

    fn has_work(&self, _: &Device) -> bool {
        !self.is_over()
    }

    fn worker(self: Arc<Self>, _: &Device) -> Box<dyn Worker> {
        Box::new(VanityWorker { task: self, failures: FailureCounter::new(Expiry::AfterAnHour) })
    }
}

impl Worker for VanityWorker {
    fn run(&mut self, ctx: &DeviceContext) -> Result<Ended, Fault> {
        ctx.status().meter.lock().expect(MEASURE);
        let mut tuner = Autotuner::default();
        loop {
            let forms = Vec::from_iter(self.task.target_sets().iter().map(|set| set.form));
            let mut problem = forms.first().map(|&form| VanityProblem(form));
            let size = problem.as_ref().and_then(Problem::size);
            let choices = compute::resolve(&VanitySearch, size, ctx.device(), &ctx.settings());
            let tested = |choices: &Choices| Searcher::new(ctx, choices, &forms, self.task.owner);
            let searcher = compute::build_checked(&VanitySearch, ctx.device(), &choices, tested);
            let mut searcher = searcher.map_err(Fault::Device)?;
            info!("{} passed the vanity self-test: {}", ctx.status().id, searcher.describe());
            let is_tuning_due =
                &mut |sets: &[Arc<TargetSet>]| match problem.as_ref().filter(|own| is_tunable(own, sets)) {
                    Some(problem) => tuner.is_due(ctx, problem, &choices),
                    None => {
                        tuner = Autotuner::default();
                        false
                    }
                };
            let searched = search(ctx, &mut searcher, TaskSink { task: &self.task, launch_count: 0, is_tuning_due });
            ctx.release(searcher);
            match searched {
                Ok(()) if ctx.run_state() == RunState::Stop => return Ok(Ended::Stopped),
                Ok(()) => problem.iter_mut().for_each(|problem| tuner.run(ctx, problem)),
                Err(cause) if cause.is::<FailedCheck>() => {
                    report_failure(ctx, &cause, "it starts anew with a self-test");
                    self.failures.failed().map_err(|limit| Fault::Device(cause.context(limit)))?;
                }
                Err(cause) => return Err(Fault::Device(cause)),
            }
        }
    }
}

/// A search is tuned for its first form, if it runs at the rate of its kernels.
fn is_tunable(problem: &VanityProblem, sets: &[Arc<TargetSet>]) -> bool {
    sets.first().is_some_and(|set| set.form == problem.0)
        && sets.iter().all(|set| set.report_chance[1] < MAX_TUNABLE_CHANCE)
}

/// Searches until the rig says to stop, or the tuner needs the device.
fn search(ctx: &DeviceContext, searcher: &mut Searcher, mut sink: TaskSink) -> Result<()> {
    while ctx.run_state() != RunState::Stop && !(sink.is_tuning_due)(&sink.task.target_sets()) {
        searcher.run(ctx, &mut sink)?;
        ctx.status().set_state(ctx.idle_state());
        thread::sleep(POLL_INTERVAL);
    }
    Ok(())
}

impl MatchSink for TaskSink<'_> {
    fn next_target_set(&mut self) -> Option<Arc<TargetSet>> {
        let target_sets = Some(self.task.target_sets()).filter(|sets| !(self.is_tuning_due)(sets))?;
        self.launch_count += 1;
        target_sets.get(self.launch_count.checked_rem(target_sets.len())?).cloned()
    }

    fn offer(&mut self, form: Form, find: Find) -> Result<()> {
        self.task.offer(form, find)
    }

    fn finish_launch(&mut self, form: Form, keys: u64) {
        self.task.finish_launch(form, keys);
    }
}
