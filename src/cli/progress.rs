//! A task's progress on standard error: a bar on a terminal, and otherwise a line now and then.

use crate::{log, status::TaskStatus};
use anyhow::Result;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use std::time::Instant;
use tracing::info;

const BAR_STEPS: u64 = 1000;

pub struct ProgressView {
    bar: ProgressBar,
    last_line: Instant,
}

impl ProgressView {
    pub fn new() -> Result<Self> {
        let style = ProgressStyle::with_template("{bar:10} {wide_msg}")?;
        let bar = ProgressBar::new(BAR_STEPS).with_style(style).with_finish(ProgressFinish::AndClear);
        if !bar.is_hidden() {
            log::set_progress_bar(bar.downgrade());
        }
        Ok(Self { bar, last_line: Instant::now() })
    }

    pub fn show(&mut self, task: &TaskStatus) {
        let current = task.assignments.lock().as_ref().and_then(|assignments| assignments.current.clone());
        let (Some(current), Some(progress)) = (current, *task.progress.lock()) else { return };
        let throughput = task.meter.lock().read(Instant::now());
        let rate = throughput.measure.map(|measure| format!(", {}", throughput.rates.last_10s.show(measure.unit)));
        self.show_message(progress.done, format!("{progress}{}, on {current}", rate.unwrap_or_default()));
    }

    /// `done` is from 0 to 1.
    pub fn show_message(&mut self, done: f64, message: String) {
        if !self.bar.is_hidden() {
            self.bar.set_position((done * BAR_STEPS as f64) as u64);
            self.bar.set_message(message);
        } else if self.last_line.elapsed() >= log::report_gap_after(self.bar.elapsed()) {
            self.last_line = Instant::now();
            info!("{message}");
        }
    }
}
