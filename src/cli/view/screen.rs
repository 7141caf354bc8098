//! The screen of `reaperd top`, made for 80 by 24, and the row that its keys act on.

pub use super::table::Tone;

use super::{
    table::{ScreenLine, fit},
    tables,
};
use crate::{
    log,
    mining::shares::{PoolSnapshot, PoolState},
    monitor::snapshot::{DeviceSnapshot, Snapshot, TaskSnapshot},
    status::Rate,
};
use ratatui::{
    buffer::Buffer,
    layout::{
        Constraint::{Fill, Length},
        Layout, Rect,
    },
    style::Style,
    text::Line,
    widgets::{Block, Paragraph, RenderDirection, Sparkline, Widget},
};

const KEYS: &str = "↑↓ choose a row   p pause   r resume   s switch to the pool   q quit";
const KEYS_FOR_EVERYTHING: &str = "↑↓ choose a row   p pause all   r resume all   q quit";
const STALE_NOTICE: &str = "The daemon does not answer, so these figures are old. q quits.";
const MIN_GRAPH_WIDTH: u16 = 36;
const MIN_GRAPH_HEIGHT: u16 = 2;

pub struct Screen {
    snapshot: Snapshot,
    /// Whether the daemon failed to answer at the last refresh.
    pub is_stale: bool,
    /// What the last key did.
    pub notice: Option<(String, Tone)>,
    /// An index into [`Self::rows`].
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
        Self { snapshot, is_stale: false, notice: None, cursor: 0 }
    }

    pub fn refresh(&mut self, answer: Option<Snapshot>) {
        self.is_stale = answer.is_none();
        if let Some(snapshot) = answer {
            self.snapshot = snapshot;
        }
    }

    fn rows(&self) -> Vec<Highlighted<'_>> {
        let Snapshot { tasks, devices, pools, .. } = &self.snapshot;
        let rows = [Highlighted::Everything].into_iter().chain(tasks.iter().map(Highlighted::Task));
        rows.chain(devices.iter().map(Highlighted::Device)).chain(pools.iter().map(Highlighted::Pool)).collect()
    }

    /// Clamped, because a reload may have removed rows.
    fn cursor(&self) -> usize {
        self.cursor.min(self.rows().len() - 1)
    }

    pub fn chosen(&self) -> Highlighted<'_> {
        self.rows().swap_remove(self.cursor())
    }

    pub fn move_cursor(&mut self, steps: isize) {
        self.cursor = self.cursor().saturating_add_signed(steps);
    }

    fn footer(&self) -> ScreenLine {
        match (&self.notice, self.chosen()) {
            _ if self.is_stale => ScreenLine::new(STALE_NOTICE, Tone::Bad),
            (Some((text, tone)), _) => ScreenLine::new(text, *tone),
            (None, Highlighted::Everything) => ScreenLine::new(KEYS_FOR_EVERYTHING, Tone::Heading),
            (None, _) => ScreenLine::new(KEYS, Tone::Heading),
        }
    }

    /// Draws as many graphs side by side as fit, always including that of the chosen row's task.
    fn render_graphs(&self, area: Rect, buffer: &mut Buffer) {
        let tasks = &self.snapshot.tasks;
        let wanted = match self.chosen() {
            Highlighted::Everything => None,
            Highlighted::Task(task) => Some(&task.name),
            Highlighted::Device(device) => device.condition.task.as_ref(),
            Highlighted::Pool(pool) => Some(&pool.task),
        };
        let count = usize::from(area.width / MIN_GRAPH_WIDTH).min(tasks.len()).max(1);
        let index = tasks.iter().position(|task| Some(&task.name) == wanted).unwrap_or(0);
        let first = (index + 1).saturating_sub(count);
        let areas = Layout::horizontal(vec![Fill(1); count]).spacing(2).split(area);
        for (task, &area) in tasks[first..].iter().zip(&*areas) {
            graph(task, area.width.into()).render(area, buffer);
        }
    }
}

/// Graphs and shares get the room that the tables leave.
impl Widget for &Screen {
    fn render(self, area: Rect, buffer: &mut Buffer) {
        let [body, footer] = Layout::vertical([Fill(1), Length(1)]).areas(area);
        let [margin, body] = Layout::horizontal([Length(2), Fill(1)]).areas(body);
        let (snapshot, width) = (&self.snapshot, body.width.into());
        let mut lines = Vec::from(tables::heading(snapshot));
        let mut selectable_lines = vec![0];
        let devices = tables::devices(snapshot, width, tables::reading_and_name);
        for table in [tables::tasks(snapshot, width), devices, tables::pools(snapshot, width)] {
            selectable_lines.extend(lines.len() + 1..lines.len() + table.len());
            lines.extend(table);
        }
        lines.extend(tables::assignments(snapshot, width));
        lines.extend(tables::notes(snapshot, |pool| pool.state == PoolState::Down));

        let (table_height, cursor) = (lines.len() as u16, selectable_lines[self.cursor()] as u16);
        let spare = body.height.saturating_sub(table_height + 1);
        let graph_height = if spare >= MIN_GRAPH_HEIGHT { (spare / 2).max(MIN_GRAPH_HEIGHT) } else { 0 };
        let heights = [Length(table_height), Length(graph_height.min(1)), Length(graph_height), Fill(1)];
        let [table_area, _, graph_area, share_area] = Layout::vertical(heights).areas(body);
        let scrolled = (cursor + 1).saturating_sub(body.height);
        paragraph(lines, width).scroll((scrolled, 0)).render(table_area, buffer);
        Paragraph::new(Vec::from_iter((scrolled..=cursor).map(|row| Line::from(if row == cursor { ">" } else { "" }))))
            .render(margin, buffer);
        self.render_graphs(graph_area, buffer);
        if share_area.height > 1 {
            paragraph(tables::shares(snapshot, width), width).render(share_area, buffer);
        }
        paragraph(vec![self.footer()], footer.width.into()).render(footer, buffer);
    }
}

fn paragraph(lines: Vec<ScreenLine>, width: usize) -> Paragraph<'static> {
    Paragraph::new(Vec::from_iter(lines.iter().map(|line| Line::styled(fit(&line.text, width), style(line.tone)))))
}

fn style(tone: Tone) -> Style {
    match tone {
        Tone::Plain => Style::new(),
        Tone::Heading => Style::new().reversed(),
        // Under NO_COLOR, crossterm writes a change of colour as a reset, which would undo a heading's reverse video.
        _ if !log::may_use_colour() => Style::new(),
        Tone::Good => Style::new().green(),
        Tone::Warning => Style::new().yellow(),
        Tone::Bad => Style::new().red(),
    }
}

/// A task's rate, with one column per second and the newest on the right.
fn graph(task: &TaskSnapshot, width: usize) -> Sparkline<'static> {
    let shown = &task.history[..task.history.len().min(width)];
    let peak = shown.iter().map(|rate| rate.0).fold(0.0, f64::max);
    let algorithm = task.speed.algorithm.as_deref().unwrap_or("no work yet");
    let title = format!("{}: {algorithm}, peak {}, {width} s", task.name, Rate(peak).show(&task.speed.unit));
    let bars = Sparkline::default().data(shown.iter().map(|rate| (1000.0 * rate.0 / peak).round() as u64));
    let title = Block::new().title(ScreenLine::new(title, Tone::Plain).text).title_style(Style::reset());
    bars.direction(RenderDirection::RightToLeft).style(style(Tone::Good)).block(title)
}
