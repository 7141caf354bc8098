//! The daemon's trial factoring tasks.

use crate::{factor::Factoring, rig::Task};
use std::{
    io,
    path::{Path, PathBuf},
    sync::Arc,
};

#[derive(Default)]
pub struct FactoringTasks {
    running: Vec<(PathBuf, Factoring)>,
    /// Those that a reload removed, until they have saved their work.
    leaving: Vec<Factoring>,
}

impl FactoringTasks {
    /// From each task's name and folder. One for which both stay goes on.
    pub fn configure(&mut self, wanted: &[(&str, &Path)]) -> io::Result<Vec<Arc<dyn Task>>> {
        let gone = self.running.extract_if(.., |(folder, task)| !wanted.contains(&(&task.status().name, folder)));
        self.leaving.retain(|task| !task.has_ended());
        self.leaving.extend(gone.map(|(_, task)| task).inspect(Factoring::close));
        for &(name, folder) in wanted {
            if self.running.iter().all(|(_, task)| task.status().name != name) {
                self.running.push((folder.into(), Factoring::as_service(name, folder, &self.leaving)?));
            }
        }
        Ok(self.running.iter().map(|(_, task)| task.task()).collect())
    }

    pub fn close(&self) {
        self.running.iter().for_each(|(_, task)| task.close());
    }

    pub fn have_ended(&self) -> bool {
        self.running.iter().map(|(_, task)| task).chain(&self.leaving).all(Factoring::has_ended)
    }
}
