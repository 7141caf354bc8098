//! One device's part in a hunt.

use super::MEASURE;
use super::prefix::Form;
use super::prefix::Sweep;
use super::search::Find;
use super::search::Quarry;
use super::search::Searcher;
use super::task::Hunt;
use crate::compute::FailedCheck;
use crate::compute::FailureCounter;
use crate::rig::Device;
use crate::rig::DeviceContext;
use crate::rig::Ended;
use crate::rig::Fault;
use crate::rig::POLL_INTERVAL;
use crate::rig::RunState;
use crate::rig::Task;
use crate::rig::Worker;
use crate::rig::params::Choices;
use crate::status::TaskStatus;
use anyhow::Result;
use std::sync::Arc;
use std::thread;
use tracing::error;
use tracing::info;

struct Hunter {
    hunt: Arc<Hunt>,
    turn: usize,
    failures: FailureCounter,
}

impl Task for Hunt {
    fn status(&self) -> &Arc<TaskStatus> {
        &self.status
    }

    fn has_work(&self, _: &Device) -> bool {
        !self.is_over()
    }

    fn worker(self: Arc<Self>, _: &Device) -> Box<dyn Worker> {
        Box::new(Hunter { hunt: self, turn: 0, failures: FailureCounter::default() })
    }
}

impl Worker for Hunter {
    fn run(&mut self, ctx: &DeviceContext) -> Result<Ended, Fault> {
        ctx.status().meter.lock().expect(MEASURE);
        loop {
            let forms = Vec::from_iter(self.hunt.sweeps().iter().map(|sweep| sweep.form));
            let searcher = Searcher::new(ctx, &Choices::default(), &forms, self.hunt.owner);
            let mut searcher = searcher.map_err(Fault::Device)?;
            info!("{} passed the vanity self-test: {}", ctx.status().id, searcher.describe());
            let searched = self.search(ctx, &mut searcher);
            ctx.release(searcher);
            match searched {
                Ok(()) => return Ok(Ended::Stopped),
                Err(cause) if cause.is::<FailedCheck>() => {
                    error!("{} failed a check: {cause}; it starts anew with a self-test", ctx.device());
                    self.failures.add(cause)?;
                }
                Err(cause) => return Err(Fault::Device(cause)),
            }
        }
    }
}

impl Hunter {
    /// Until the order is to stop.
    fn search(&mut self, ctx: &DeviceContext, searcher: &mut Searcher) -> Result<()> {
        while ctx.run_state() != RunState::Stop {
            searcher.run(ctx, self)?;
            ctx.status().set_state(ctx.idle_state());
            thread::sleep(POLL_INTERVAL);
        }
        Ok(())
    }
}

impl Quarry for Hunter {
    fn next_sweep(&mut self) -> Option<Arc<Sweep>> {
        let sweeps = self.hunt.sweeps();
        self.turn += 1;
        sweeps.get(self.turn.checked_rem(sweeps.len())?).cloned()
    }

    fn offer(&mut self, form: Form, find: Find) -> Result<()> {
        self.hunt.offer(form, find)
    }

    fn settle(&mut self, form: Form, keys: u64) {
        self.hunt.settle(form, keys);
    }
}
