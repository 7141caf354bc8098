//! The daemon's tasks that work through a folder of GIMPS assignments.

use crate::{
    mersenne::queue::{FolderWork, RunMode, RunningTask},
    rig::Task,
};
use std::{io, sync::Arc, time::Duration};

#[derive(Default)]
pub struct GimpsTasks {
    running: Vec<(FolderWork, RunningTask)>,
    /// Tasks that a reload removed, which are kept until they have saved their work.
    closing: Vec<RunningTask>,
}

impl GimpsTasks {
    /// Takes each task's name and work. A task goes on running if both are unchanged.
    pub fn configure(&mut self, wanted: &[(&str, &FolderWork)]) -> io::Result<Vec<Arc<dyn Task>>> {
        let gone = self.running.extract_if(.., |(work, task)| !wanted.contains(&(&task.status().name, work)));
        self.closing.retain(|task| !task.has_ended());
        self.closing.extend(gone.map(|(_, task)| task).inspect(RunningTask::close));
        for &(name, work) in wanted {
            if self.running.iter().all(|(_, task)| task.status().name != name) {
                self.running
                    .push((work.clone(), (work.kind.in_folder)(name, work).start(RunMode::Service, &self.closing)?));
            }
        }
        Ok(self.running.iter().map(|(_, task)| task.task.clone()).collect())
    }

    pub fn close(&self) {
        self.running.iter().for_each(|(_, task)| task.close());
    }

    /// Whether any task is still saving, and has not run out of its stop timeout after `waited`.
    pub fn is_still_saving(&self, waited: Duration) -> bool {
        self.running.iter().any(|(work, task)| !task.has_ended() && waited < work.kind.stop_timeout)
    }

    pub fn have_ended(&self) -> bool {
        self.running.iter().map(|(_, task)| task).chain(&self.closing).all(RunningTask::has_ended)
    }
}
