//! The log. A `tracing` layer turns each event into a [`Line`] and queues it. A background thread formats and writes
//! the lines, so that a slow reader never blocks a device. A log file has a queue and a thread of its own.

mod line;

use crate::{
    platform::storage,
    util::{
        background_writer::BackgroundWriter,
        secret::{self, REASON_CHARS},
    },
};
use indicatif::WeakProgressBar;
pub use line::Line;
use line::Style;
use parking_lot::Mutex;
use std::{
    env,
    fs::File,
    io::{self, IsTerminal, Write},
    os::{fd::AsFd, unix::fs::MetadataExt},
    panic,
    path::{Path, PathBuf},
    sync::{Arc, OnceLock},
    thread,
    time::Duration,
};
use tracing::{Event, Level, Metadata, Subscriber, subscriber::Interest};
use tracing_subscriber::{Layer, layer::Context, prelude::*};

pub const MIN_REPORT_GAP: Duration = Duration::from_secs(10);
const MAX_REPORT_GAP: Duration = Duration::from_secs(20 * 60);
const QUEUED_LINES: usize = 4096;
const FLUSH_TIMEOUT: Duration = Duration::from_millis(300);
/// A stalled reader must not keep a failed daemon from exiting, and so from being restarted.
const FINAL_FLUSH_TIMEOUT: Duration = Duration::from_secs(2);

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Settings {
    pub level: Level,
    pub format: Format,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Format {
    Text,
    Json,
}

impl Settings {
    pub const DEFAULT: Self = Self { level: Level::INFO, format: Format::Text };
}

type Listener = Box<dyn Fn(&Line) + Send + Sync>;

static SETTINGS: Mutex<Settings> = Mutex::new(Settings::DEFAULT);
static WRITER: OnceLock<BackgroundWriter<Line>> = OnceLock::new();
static FILE: Mutex<Option<Arc<BackgroundWriter<Line>>>> = Mutex::new(None);
static LISTENER: OnceLock<Listener> = OnceLock::new();
static BAR: OnceLock<WeakProgressBar> = OnceLock::new();

/// The gap between two reports of work that has run for so long. It grows, because GIMPS work takes days.
pub fn report_gap_after(elapsed: Duration) -> Duration {
    (elapsed / 4).clamp(MIN_REPORT_GAP, MAX_REPORT_GAP)
}

/// From now on, lines appear above this bar.
pub fn set_progress_bar(bar: WeakProgressBar) {
    BAR.get_or_init(|| bar);
}

/// Takes any progress bar off the terminal while `write` runs.
pub fn above_the_bar<T>(write: impl FnOnce() -> T) -> T {
    match BAR.get().and_then(WeakProgressBar::upgrade) {
        Some(bar) => bar.suspend(write),
        None => write(),
    }
}

pub fn start(stream: impl AsFd) -> io::Result<()> {
    let writer = write_to(stream)?;
    WRITER.get_or_init(|| writer);
    // The default hook would block on a stalled reader, and its message may quote a secret that a server sent.
    panic::set_hook(Box::new(|panic| {
        let thread = thread::current();
        let message = format!("the thread {} {panic}", thread.name().unwrap_or("without a name")).replace('\n', " ");
        tracing::error!("internal error, please report it: {}", secret::scrub(&message, REASON_CHARS));
        if thread.name() == Some("main") {
            flush();
        }
    }));
    tracing::subscriber::set_global_default(tracing_subscriber::registry().with(ToWriter)).map_err(io::Error::other)
}

fn write_to(stream: impl AsFd) -> io::Result<BackgroundWriter<Line>> {
    let mut output = File::from(stream.as_fd().try_clone_to_owned()?);
    let style = style_for(&output);
    BackgroundWriter::start("log", QUEUED_LINES, move |lines: &[Line], refused| {
        let format = SETTINGS.lock().format;
        let gap = (refused > 0)
            .then(|| Line::new(Level::WARN, &format!("{refused} log lines were dropped: the reader is too slow")));
        for line in lines.iter().chain(&gap) {
            // A failed write to the log cannot be reported anywhere.
            drop(above_the_bar(|| output.write_all(line.render(format, style).as_bytes())));
        }
    })
}

pub fn configure(settings: Settings) {
    *SETTINGS.lock() = settings;
}

/// From now on, the lines also go to this file.
pub fn set_file(path: Option<PathBuf>) {
    let writer = path.and_then(|path| BackgroundWriter::for_file("log file", path, QUEUED_LINES, append_to_file));
    *FILE.lock() = writer.map(Arc::new);
}

fn append_to_file(path: &Path, lines: &[Line]) -> io::Result<()> {
    let format = SETTINGS.lock().format;
    let text = String::from_iter(lines.iter().map(|line| line.render(format, Style::Plain)));
    storage::append_lines(&storage::open_to_append(path)?, text.as_bytes())
}

fn push_to_file(line: &Line) {
    if let Some(file) = &*FILE.lock() {
        file.push(line.clone());
    }
}

/// `listener` sees every line that has an `event`, whatever the log's level. It must not block.
pub fn listen(listener: impl Fn(&Line) + Send + Sync + 'static) {
    LISTENER.get_or_init(|| Box::new(listener));
}

/// For a command whose result the routine lines would only clutter.
pub fn show_only_problems() {
    SETTINGS.lock().level = Level::WARN;
}

/// Reports the error that ends a command. It always goes to standard error, wherever the log goes.
pub fn fatal(message: &str) {
    let line = Line::new(Level::ERROR, message);
    push_to_file(&line);
    flush();
    if let Ok(writer) = write_to(io::stderr()) {
        writer.push(line);
        writer.flush(FINAL_FLUSH_TIMEOUT);
    }
}

pub fn flush() {
    let file = FILE.lock().clone();
    WRITER.get().into_iter().chain(file.as_deref()).for_each(|writer| writer.flush(FLUSH_TIMEOUT));
}

pub fn is_journal(output: &File) -> bool {
    let identity = output.metadata().map(|file| format!("{}:{}", file.dev(), file.ino()));
    identity.is_ok_and(|identity| env::var("JOURNAL_STREAM") == Ok(identity))
}

/// Whether `NO_COLOR` leaves colour switched on.
pub fn may_use_colour() -> bool {
    env::var_os("NO_COLOR").is_none_or(|value| value.is_empty())
}

fn style_for(output: &File) -> Style {
    if is_journal(output) {
        Style::Journal
    } else if output.is_terminal() && may_use_colour() {
        Style::Colour
    } else {
        Style::Plain
    }
}

fn is_shown(metadata: &Metadata) -> bool {
    *metadata.level() <= SETTINGS.lock().level
}

struct ToWriter;

impl<S: Subscriber> Layer<S> for ToWriter {
    /// Libraries stay silent: at trace level they would print request headers, and so passwords.
    fn register_callsite(&self, metadata: &'static Metadata<'static>) -> Interest {
        if metadata.target().starts_with("reaperd") { Interest::sometimes() } else { Interest::never() }
    }

    fn enabled(&self, metadata: &Metadata, _: Context<S>) -> bool {
        is_shown(metadata) || metadata.fields().field("event").is_some()
    }

    fn on_event(&self, event: &Event, _: Context<S>) {
        let line = Line::from_event(event);
        if let Some(listener) = LISTENER.get().filter(|_| line.event().is_some()) {
            listener(&line);
        }
        if let Some(writer) = WRITER.get().filter(|_| is_shown(event.metadata())) {
            push_to_file(&line);
            writer.push(line);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_day_of_steady_work_has_under_a_hundred_reports() {
        let times = std::iter::successors(Some(MIN_REPORT_GAP), |&time| Some(time + report_gap_after(time)));
        assert!((72..100).contains(&times.take_while(|time| time.as_secs() < 86_400).count()));
    }
}
