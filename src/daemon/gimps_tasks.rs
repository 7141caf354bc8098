//! The daemon's tasks that work through a folder of GIMPS assignments.

use crate::{
    mersenne::queue::{FolderWork, RunMode, RunningTask},
    rig::Task,
};
use std::{io, sync::Arc, time::Duration};

#[derive(Default)]
pub struct GimpsTasks {
    running: Vec<(FolderWork, RunningTask)>,
    /// Those that a reload removed, until they have saved their work.
    leaving: Vec<RunningTask>,
}

impl GimpsTasks {
    /// From each task's name and work. One for which both stay goes on.
    pub fn configure(&mut self, wanted: &[(&str, &FolderWork)]) -> io::Result<Vec<Arc<dyn Task>>> {
        let gone = self.running.extract_if(.., |(work, job)| !wanted.contains(&(&job.status().name, work)));
        self.leaving.retain(|job| !job.has_ended());
        self.leaving.extend(gone.map(|(_, job)| job).inspect(RunningTask::close));
        for &(name, work) in wanted {
            if self.running.iter().all(|(_, job)| job.status().name != name) {
                self.running.push((work.clone(), work.job(name).start(RunMode::Service, &self.leaving)?));
            }
        }
        Ok(self.running.iter().map(|(_, job)| job.task.clone()).collect())
    }

    pub fn close(&self) {
        self.running.iter().for_each(|(_, job)| job.close());
    }

    /// Whether one is worth waiting for, this long after it was closed.
    pub fn is_still_saving(&self, waited: Duration) -> bool {
        self.running.iter().any(|(work, job)| !job.has_ended() && waited < work.kind.stop_timeout)
    }

    pub fn have_ended(&self) -> bool {
        self.running.iter().map(|(_, job)| job).chain(&self.leaving).all(RunningTask::has_ended)
    }
}
