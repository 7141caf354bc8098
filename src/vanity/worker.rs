//! One device's part in a vanity search.

use super::{
    MEASURE, VanitySearch,
    prefix::{Form, TargetSet},
    search::{Find, MatchSink, Searcher},
    task::VanityTask,
};
use crate::{
    compute::{self, Expiry, FailedCheck, FailureCounter, report_failure},
    rig::{Device, DeviceContext, Ended, Fault, POLL_INTERVAL, RunState, Task, Worker, params::Choices},
    status::TaskStatus,
};
use anyhow::Result;
use std::{sync::Arc, thread};
use tracing::info;

struct VanityWorker {
    task: Arc<VanityTask>,
    launch_count: usize,
    failures: FailureCounter,
}

impl Task for VanityTask {
    fn status(&self) -> &Arc<TaskStatus> {
        &self.status
    }

    fn has_work(&self, _: &Device) -> bool {
        !self.is_over()
    }

    fn worker(self: Arc<Self>, _: &Device) -> Box<dyn Worker> {
        Box::new(VanityWorker { task: self, launch_count: 0, failures: FailureCounter::new(Expiry::AfterAnHour) })
    }
}

impl Worker for VanityWorker {
    fn run(&mut self, ctx: &DeviceContext) -> Result<Ended, Fault> {
        ctx.status().meter.lock().expect(MEASURE);
        loop {
            let forms = Vec::from_iter(self.task.target_sets().iter().map(|set| set.form));
            let choices = compute::resolve(&VanitySearch, ctx.device(), &ctx.settings());
            let tested = |choices: &Choices| Searcher::new(ctx, choices, &forms, self.task.owner);
            let searcher = compute::build_checked(&VanitySearch, ctx.device(), &choices, tested);
            let mut searcher = searcher.map_err(Fault::Device)?;
            info!("{} passed the vanity self-test: {}", ctx.status().id, searcher.describe());
            let searched = self.search(ctx, &mut searcher);
            ctx.release(searcher);
            match searched {
                Ok(()) => return Ok(Ended::Stopped),
                Err(cause) if cause.is::<FailedCheck>() => {
                    report_failure(ctx, &cause, "it starts anew with a self-test");
                    self.failures.failed().map_err(|limit| Fault::Device(cause.context(limit)))?;
                }
                Err(cause) => return Err(Fault::Device(cause)),
            }
        }
    }
}

impl VanityWorker {
    /// Searches until the rig says to stop.
    fn search(&mut self, ctx: &DeviceContext, searcher: &mut Searcher) -> Result<()> {
        while ctx.run_state() != RunState::Stop {
            searcher.run(ctx, self)?;
            ctx.status().set_state(ctx.idle_state());
            thread::sleep(POLL_INTERVAL);
        }
        Ok(())
    }
}

impl MatchSink for VanityWorker {
    fn next_target_set(&mut self) -> Option<Arc<TargetSet>> {
        let target_sets = self.task.target_sets();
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
