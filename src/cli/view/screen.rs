//! The screen of `reaperd top`, made for 80 by 24, and the row that its keys act on.

pub use super::table::Tone;

use super::{
    graph::graph,
    table::{ScreenLine, fit},
    tables,
};
use crate::{
    mining::shares::{PoolSnapshot, PoolState},
    monitor::snapshot::{DeviceSnapshot, Snapshot, TaskSnapshot},
};

const KEYS: &str = "↑↓ choose a row   p pause   r resume   s switch to the pool   q quit";
const KEYS_FOR_EVERYTHING: &str = "↑↓ choose a row   p pause all   r resume all   q quit";
const OLD_FIGURES: &str = "The daemon does not answer, so these figures are old. q quits.";
const CURSOR: &str = "> ";
const MIN_GRAPH_WIDTH: usize = 36;
const MIN_GRAPH_HEIGHT: usize = 2;

pub struct Screen {
    snapshot: Snapshot,
    /// Whether the daemon failed to answer at the last refresh.
    pub is_old: bool,
    /// What the last key did.
    pub notice: Option<(String, Tone)>,
    /// Counts through the heading, the tasks, the devices and the pools.
    cursor: usize,
}

pub enum Highlighted<'a> {
    Everything,
    Task(&'a TaskSnapshot),
    Device(&'a DeviceSnapshot),
    Pool(&'a PoolSnapshot),
}

impl Screen {
    pub fn new(snapshot: Snapshot) -> Self {
        Self { snapshot, is_old: false, notice: None, cursor: 0 }
    }

    pub fn refresh(&mut self, answer: Option<Snapshot>) {
        self.is_old = answer.is_none();
        if let Some(snapshot) = answer {
            self.snapshot = snapshot;
        }
    }

    fn rows(&self) -> Vec<Highlighted<'_>> {
        let Snapshot { tasks, devices, pools, .. } = &self.snapshot;
        let rows = [Highlighted::Everything].into_iter().chain(tasks.iter().map(Highlighted::Task));
        rows.chain(devices.iter().map(Highlighted::Device)).chain(pools.iter().map(Highlighted::Pool)).collect()
    }

    /// A reload may have taken rows away.
    fn cursor(&self) -> usize {
        self.cursor.min(self.rows().len() - 1)
    }

    pub fn chosen(&self) -> Highlighted<'_> {
        self.rows().swap_remove(self.cursor())
    }

    pub fn move_cursor(&mut self, steps: isize) {
        self.cursor = self.cursor().saturating_add_signed(steps);
    }

    /// Exactly `height` lines of `width` columns. Graphs and shares get the room that the tables leave.
    pub fn lines(&self, width: usize, height: usize) -> Vec<(String, Tone)> {
        let (snapshot, inner) = (&self.snapshot, width.saturating_sub(CURSOR.len()));
        let mut lines = Vec::from(tables::heading(snapshot));
        let mut choosable = vec![0];
        let devices = tables::devices(snapshot, inner, tables::reading_and_name);
        for table in [tables::tasks(snapshot, inner), devices, tables::pools(snapshot, inner)] {
            choosable.extend(lines.len() + 1..lines.len() + table.len());
            lines.extend(table);
        }
        lines.extend(tables::notes(snapshot, |pool| pool.state == PoolState::Down));

        let body = height.saturating_sub(1);
        let spare = body.saturating_sub(lines.len());
        if spare > MIN_GRAPH_HEIGHT {
            lines.push(ScreenLine::new("", Tone::Plain));
            lines.extend(self.graphs(inner, ((spare - 1) / 2).max(MIN_GRAPH_HEIGHT)));
        }
        if lines.len() + 1 < body {
            lines.extend(tables::shares(snapshot, inner));
        }

        let at = choosable[self.cursor()];
        let shown = lines.into_iter().enumerate().skip((at + 1).saturating_sub(body));
        let shown =
            shown.map(|(index, line)| (format!("{:2}{}", if index == at { CURSOR } else { "" }, line.text), line.tone));
        let filled = shown.chain(std::iter::repeat((String::new(), Tone::Plain))).take(body).chain([self.footer()]);
        filled.take(height).map(|(text, tone)| (fit(&text, width), tone)).collect()
    }

    fn footer(&self) -> (String, Tone) {
        match (&self.notice, self.chosen()) {
            _ if self.is_old => (OLD_FIGURES.into(), Tone::Bad),
            (Some(notice), _) => notice.clone(),
            (None, Highlighted::Everything) => (KEYS_FOR_EVERYTHING.into(), Tone::Heading),
            (None, _) => (KEYS.into(), Tone::Heading),
        }
    }

    /// Side by side, as many as fit, and always that of the chosen row's task.
    fn graphs(&self, width: usize, height: usize) -> Vec<ScreenLine> {
        let tasks = &self.snapshot.tasks;
        let wanted = match self.chosen() {
            Highlighted::Everything => None,
            Highlighted::Task(task) => Some(&task.name),
            Highlighted::Device(device) => device.condition.task.as_ref(),
            Highlighted::Pool(pool) => Some(&pool.task),
        };
        let count = (width / MIN_GRAPH_WIDTH).min(tasks.len()).max(1);
        let first = tasks
            .iter()
            .position(|task| Some(&task.name) == wanted)
            .map_or(0, |index| (index + 1).saturating_sub(count));
        let each = ((width + 2) / count).saturating_sub(2);
        let graphs = Vec::from_iter(tasks.iter().skip(first).take(count).map(|task| graph(task, each, height)));
        let line = |row: usize| Vec::from_iter(graphs.iter().map(|graph| graph[row].as_str())).join("  ");
        (0..height).map(|row| ScreenLine::new(line(row), if row == 0 { Tone::Plain } else { Tone::Good })).collect()
    }
}
