//! What `reaperd status` prints.

use super::{table::fit, tables};
use crate::monitor::snapshot::Snapshot;
use console::measure_text_width;

/// No line is wider than `width`. Tables are cut to fit, and other lines are wrapped.
pub fn render(snapshot: &Snapshot, width: usize) -> String {
    let parts = [
        tables::heading(snapshot).into(),
        tables::tasks(snapshot, width),
        tables::devices(snapshot, width, tables::best_and_name),
        tables::assignments(snapshot, width),
        tables::sensors(snapshot, width),
        tables::pools(snapshot, width),
        tables::notes(snapshot, |_| true),
    ];
    let paragraphs = parts.iter().filter(|lines| !lines.is_empty());
    let paragraphs =
        paragraphs.map(|lines| Vec::from_iter(lines.iter().map(|line| wrap(&line.text, width))).join("\n"));
    Vec::from_iter(paragraphs).join("\n\n")
}

fn wrap(text: &str, width: usize) -> String {
    let mut lines = vec![String::new()];
    for word in text.split_inclusive(' ') {
        match lines.last_mut().filter(|line| measure_text_width(line) + measure_text_width(word.trim_end()) <= width) {
            Some(line) => *line += word,
            None => lines.push(format!("  {word}")),
        }
    }
    Vec::from_iter(lines.iter().map(|line| fit(line, width).trim_end().to_owned())).join("\n")
}
