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
    /// From each task's name and folder. Returns the tasks in that order. One for which both stay goes on.
    pub fn configure(&mut self, wanted: &[(&str, &Path)]) -> io::Result<Vec<Arc<dyn Task>>> {
        let mut before = std::mem::take(&mut self.running);
        for &(name, folder) in wanted {
            let kept = before.extract_if(.., |(own, task)| own == folder && task.status().name == name).next();
            let task = kept.map_or_else(|| Factoring::as_service(name, folder), |(_, task)| Ok(task))?;
            self.running.push((folder.into(), task));
        }
        self.leaving.retain(|task| !task.has_ended());
        self.leaving.extend(before.into_iter().map(|(_, task)| task).inspect(Factoring::close));
        Ok(self.running.iter().map(|(_, task)| task.task()).collect())
    }

    pub fn close(&self) {
        self.running.iter().for_each(|(_, task)| task.close());
    }

    pub fn have_ended(&self) -> bool {
        self.running.iter().map(|(_, task)| task).chain(&self.leaving).all(Factoring::has_ended)
    }
}
