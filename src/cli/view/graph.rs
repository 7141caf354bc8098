//! A task's rate over time. Its history begins anew with each algorithm, and so does the scale.

use super::table::fit;
use crate::{monitor::snapshot::TaskSnapshot, status::Rate};

const BARS: [char; 9] = [' ', '▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];

/// A title and `height - 1` lines of bars, with one column per second and the newest on the right.
pub fn graph(task: &TaskSnapshot, width: usize, height: usize) -> Vec<String> {
    let shown = &task.history[..task.history.len().min(width)];
    let peak = shown.iter().map(|rate| rate.0).fold(0.0, f64::max);
    let algorithm = task.speed.algorithm.as_deref().unwrap_or("no work yet");
    let title = format!("{}: {algorithm}, peak {}, {width} s", task.name, Rate(peak).show(&task.speed.unit));
    let rows = height.saturating_sub(1);
    let row = |below: usize| {
        let eighths = |rate: &Rate| (rate.0 / peak * (8 * rows) as f64).round() as usize;
        let bars =
            String::from_iter(shown.iter().rev().map(|rate| BARS[eighths(rate).saturating_sub(8 * below).min(8)]));
        format!("{bars:>width$}")
    };
    [fit(&title, width)].into_iter().chain((0..rows).rev().map(row)).collect()
}
