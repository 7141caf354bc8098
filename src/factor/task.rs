//! Trial factoring as a task of the rig.

use super::{
    Assignment,
    clerk::{Clerk, Tenure},
    desk::Desk,
    orders::{FolderOrders, OneOrder, Orders},
    worker::FactorWorker,
};
use crate::{
    gimps::Folder,
    plumbing::{background, storage},
    rig::{Device, NAP, Task, Worker},
    status::TaskStatus,
};
use anyhow::{Context, Result, anyhow};
use std::{
    io, panic,
    panic::AssertUnwindSafe,
    path::Path,
    sync::{Arc, atomic::Ordering::Relaxed},
    thread,
    time::{Duration, Instant},
};
use tracing::error;

const HANDOVER_PATIENCE: Duration = Duration::from_secs(2);

/// Its clerk runs until it is closed or dropped.
pub struct Factoring(Arc<Desk>);

impl Factoring {
    /// Waits for more work when the folder has none. It lets the `leaving` tasks end first, to take over their work.
    pub fn as_service(name: &str, folder: &Path, leaving: &[Self]) -> io::Result<Self> {
        Self::start(name, Box::new(FolderOrders::new(Folder(folder.into()))), Tenure::Service, leaving)
    }

    pub fn through_folder(folder: &Path) -> Result<Self> {
        let folder = Folder(folder.into());
        folder.ensure_work_file()?;
        Ok(Self::start(super::KIND, Box::new(FolderOrders::new(folder)), Tenure::Command, &[])?)
    }

    pub fn of_one(assignment: Assignment, print: fn(&str) -> Result<()>) -> Result<Self> {
        let state = storage::state_folder().context("there is no folder for the checkpoint; set STATE_DIRECTORY")?;
        let order = OneOrder { assignment: Some(assignment), checkpoints: state.join(super::KIND), print };
        Ok(Self::start(super::KIND, Box::new(order), Tenure::Command, &[])?)
    }

    fn start(name: &str, orders: Box<dyn Orders>, tenure: Tenure, leaving: &[Self]) -> io::Result<Self> {
        let desk = Arc::new(Desk::new(name));
        let (clerk, own) = (Clerk::new(desk.clone(), orders, tenure), desk.clone());
        let (leaving, began) = (Vec::from_iter(leaving.iter().map(|task| task.0.clone())), Instant::now());
        background::thread("clerk", move || {
            for desk in leaving {
                while desk.ending.lock().is_none() && began.elapsed() < HANDOVER_PATIENCE {
                    thread::sleep(NAP);
                }
            }
            let ending = panic::catch_unwind(AssertUnwindSafe(|| clerk.run()));
            let ending = ending.unwrap_or_else(|_| Err(anyhow!("the thread for its files panicked")));
            own.present(None);
            if let (Err(problem), Tenure::Service) = (&ending, tenure) {
                error!("{}{problem:#}", own.status.heading());
            }
            *own.ending.lock() = Some(ending);
        })?;
        Ok(Self(desk))
    }

    pub fn task(&self) -> Arc<dyn Task> {
        self.0.clone()
    }

    pub fn status(&self) -> &TaskStatus {
        &self.0.status
    }

    /// The devices end their rounds, and the clerk saves the checkpoint and ends.
    pub fn close(&self) {
        self.0.is_closing.store(true, Relaxed);
        self.0.wake_clerk();
    }

    pub fn has_ended(&self) -> bool {
        self.0.ending.lock().is_some()
    }

    /// How the clerk ended, if it has.
    pub fn into_ending(self) -> Option<Result<()>> {
        self.0.ending.lock().take()
    }
}

impl Drop for Factoring {
    fn drop(&mut self) {
        self.close();
    }
}

impl Task for Desk {
    fn status(&self) -> &Arc<TaskStatus> {
        &self.status
    }

    fn has_work(&self, device: &Device) -> bool {
        device.opencl().is_some() && self.search().is_some()
    }

    fn worker(self: Arc<Self>, _: &Device) -> Box<dyn Worker> {
        Box::new(FactorWorker::new(self))
    }
}
