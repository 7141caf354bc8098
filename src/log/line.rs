//! One log line, as text or JSON. Text shows the message alone; JSON adds the event's fields.

use super::Format;
use crate::util::text;
use jiff::{Timestamp, tz::TimeZone};
use serde_json::{Map, Value};
use std::fmt;
use tracing::{
    Event, Level,
    field::{Field, Visit},
};

const MAX_MESSAGE_CHARS: usize = 2000;

#[derive(Clone, Copy)]
pub enum Style {
    Plain,
    Colour,
    /// No time, and the level as the prefix that journald reads.
    Journal,
}

#[derive(Clone)]
pub struct Line {
    time: Timestamp,
    level: Level,
    message: String,
    fields: Map<String, Value>,
}

impl Line {
    pub fn new(level: Level, message: &str) -> Self {
        Self { time: Timestamp::now(), level, message: text::printable(message, MAX_MESSAGE_CHARS), fields: Map::new() }
    }

    pub fn from_event(event: &Event) -> Self {
        let mut line = Self::new(*event.metadata().level(), "");
        event.record(&mut line);
        line
    }

    pub fn render(&self, format: Format, style: Style) -> String {
        let Self { level, message, .. } = self;
        let (priority, colour) = match *level {
            Level::ERROR => (3, "1;31"),
            Level::WARN => (4, "33"),
            Level::INFO => (6, self.topic_colour()),
            _ => (7, "2"),
        };
        let time = || self.time.to_zoned_datetime(TimeZone::system()).strftime("%F %T").to_string();
        match (format, style) {
            (Format::Json, Style::Journal) => format!("<{priority}>{}\n", self.json()),
            (Format::Json, _) => format!("{}\n", self.json()),
            (Format::Text, Style::Journal) => format!("<{priority}>{message}\n"),
            (Format::Text, Style::Plain) => format!("{} {level:5} {message}\n", time()),
            (Format::Text, Style::Colour) => {
                format!("\x1b[2m{}\x1b[0m \x1b[{colour}m{level:5} {message}\x1b[0m\n", time())
            }
        }
    }

    fn topic_colour(&self) -> &'static str {
        let field = |name| self.fields.get(name).and_then(Value::as_str);
        match (self.event(), field("outcome")) {
            (Some("share"), Some("accepted")) => "32",
            (Some("block"), _) => "1;35",
            (Some("status" | "summary"), _) => "1",
            _ => "0",
        }
    }

    pub fn event(&self) -> Option<&str> {
        self.fields.get("event")?.as_str()
    }

    pub fn json(&self) -> Value {
        let mut object = self.fields.clone();
        object.insert("time".into(), format!("{:.3}", self.time).into());
        object.insert("level".into(), self.level.as_str().to_lowercase().into());
        object.insert("message".into(), self.message.clone().into());
        object.into()
    }

    fn set(&mut self, field: &Field, value: impl Into<Value>) {
        self.fields.insert(field.name().into(), value.into());
    }
}

impl Visit for Line {
    fn record_debug(&mut self, field: &Field, value: &dyn fmt::Debug) {
        self.record_str(field, &format!("{value:?}"));
    }

    fn record_str(&mut self, field: &Field, value: &str) {
        let value = text::printable(value, MAX_MESSAGE_CHARS);
        match field.name() {
            "message" => self.message = value,
            _ => self.set(field, value),
        }
    }

    fn record_f64(&mut self, field: &Field, value: f64) {
        self.set(field, value);
    }

    fn record_u64(&mut self, field: &Field, value: u64) {
        self.set(field, value);
    }

    fn record_bool(&mut self, field: &Field, value: bool) {
        self.set(field, value);
    }
}
