//! One device's part in a hunt.

use super::{
    MEASURE,
    prefix::{Form, Sweep},
    search::{Find, Quarry, Searcher},
    task::Hunt,
};
use crate::{
    compute::{FailedCheck, Strikes},
    rig::{Device, Ended, Fault, Guard, Order, POLL_INTERVAL, Task, Worker, params::Choices},
    status::TaskStatus,
};
use anyhow::Result;
use std::{sync::Arc, thread};
use tracing::{error, info};

struct Hunter {
    hunt: Arc<Hunt>,
    turn: usize,
    strikes: Strikes,
}

impl Task for Hunt {
    fn status(&self) -> &Arc<TaskStatus> {
        &self.status
    }

    fn has_work(&self, _: &Device) -> bool {
        !self.is_over()
    }

    fn worker(self: Arc<Self>, _: &Device) -> Box<dyn Worker> {
        Box::new(Hunter { hunt: self, turn: 0, strikes: Strikes::default() })
    }
}

impl Worker for Hunter {
    fn run(&mut self, guard: &Guard) -> Result<Ended, Fault> {
        guard.status().meter.lock().expect(MEASURE);
        loop {
            let forms = Vec::from_iter(self.hunt.sweeps().iter().map(|sweep| sweep.form));
            let searcher = Searcher::new(guard, &Choices::default(), &forms, self.hunt.owner);
            let mut searcher = searcher.map_err(Fault::Device)?;
            info!("{} passed the vanity self-test: {}", guard.status().id, searcher.describe());
            let searched = self.search(guard, &mut searcher);
            guard.release(searcher);
            match searched {
                Ok(()) => return Ok(Ended::Stopped),
                Err(cause) if cause.is::<FailedCheck>() => {
                    error!("{} failed a check: {cause}; it starts anew with a self-test", guard.device());
                    self.strikes.add(cause)?;
                }
                Err(cause) => return Err(Fault::Device(cause)),
            }
        }
    }
}

impl Hunter {
    /// Until the order is to stop.
    fn search(&mut self, guard: &Guard, searcher: &mut Searcher) -> Result<()> {
        while guard.order() != Order::Stop {
            searcher.run(guard, self)?;
            guard.status().set_state(guard.idle_state());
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
