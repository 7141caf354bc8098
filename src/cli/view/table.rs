//! A table that fits a given width.

use crate::util::text;
use console::{Alignment, measure_text_width, pad_str};

const GAP: &str = "  ";
/// Wide enough for a rate with its unit. If the screen is still too narrow, the end of the line is cut.
const MIN_COLUMN_WIDTH: usize = 10;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Tone {
    Plain,
    Heading,
    Good,
    Warning,
    Bad,
}

pub struct ScreenLine {
    pub text: String,
    pub tone: Tone,
}

impl ScreenLine {
    pub fn new(text: impl AsRef<str>, tone: Tone) -> Self {
        Self { text: text::printable(text.as_ref(), usize::MAX), tone }
    }
}

/// A cell with the title of its column.
pub type Cell = (&'static str, String);

/// The heading and one line for each row. A column that is empty throughout is left out, and the widest are cut.
pub fn table(rows: impl IntoIterator<Item = (Vec<Cell>, Tone)>, width: usize) -> Vec<ScreenLine> {
    let (rows, tones): (Vec<_>, Vec<_>) = rows.into_iter().unzip();
    let Some(first) = rows.first() else { return Vec::new() };
    let column = |index: usize| {
        let cells = rows.iter().map(|row| text::printable(&row[index].1, 400));
        Vec::from_iter([first[index].0.into()].into_iter().chain(cells))
    };
    let columns =
        Vec::from_iter((0..first.len()).map(column).filter(|cells| cells[1..].iter().any(|cell| !cell.is_empty())));
    let mut widths = Vec::from_iter(
        columns.iter().map(|cells| cells.iter().map(|cell| measure_text_width(cell)).max().unwrap_or(0)),
    );
    while widths.iter().map(|width| width + GAP.len()).sum::<usize>() > width + GAP.len()
        && let Some(widest) = widths.iter_mut().max().filter(|widest| **widest > MIN_COLUMN_WIDTH)
    {
        *widest -= 1;
    }
    let line = |(row, tone): (usize, Tone)| {
        let cells = columns.iter().zip(&widths).map(|(cells, &width)| fit(&cells[row], width));
        ScreenLine::new(fit(&Vec::from_iter(cells).join(GAP), width).trim_end(), tone)
    };
    [Tone::Heading].into_iter().chain(tones).enumerate().map(line).collect()
}

/// Pads or cuts the text to exactly `width` columns.
pub fn fit(text: &str, width: usize) -> String {
    let text = text.trim_end();
    let ending = (measure_text_width(text) > width).then_some(if width > 0 { "…" } else { "" });
    pad_str(text, width, Alignment::Left, ending).into()
}
