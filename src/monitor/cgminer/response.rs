//! A reply, as JSON or as text. Some clients depend on the order of the members, so it is kept.

use crate::util::unix_seconds;
use serde_json::{Value, json};

pub const DESCRIPTION: &str = concat!("reaperd ", env!("CARGO_PKG_VERSION"));
/// In text, the records of these sections begin with their number and not with the section's name.
const NUMBERED: [&str; 6] = ["POOLS", "DEVS", "GPU", "DEVDETAILS", "STATS", "NOTIFY"];

pub type Record = Vec<(&'static str, Value)>;

pub struct Response {
    pub code: u32,
    pub message: String,
    /// The section's name and records. An error has no section.
    pub section: Option<(&'static str, Vec<Record>)>,
}

impl Response {
    pub fn error(code: u32, message: &str) -> Self {
        Self { code, message: message.into(), section: None }
    }

    fn status(&self) -> Record {
        vec![
            ("STATUS", json!(if self.section.is_some() { "S" } else { "E" })),
            ("When", json!(unix_seconds() as u64)),
            ("Code", json!(self.code)),
            ("Msg", json!(self.message)),
            ("Description", json!(DESCRIPTION)),
        ]
    }

    pub fn json(&self) -> String {
        let object = |record: &Record| json_object(record.iter().map(|(key, value)| (*key, value.to_string())));
        let list = |records: &[Record]| format!("[{}]", Vec::from_iter(records.iter().map(object)).join(","));
        let section = self.section.iter().map(|(name, records)| (*name, list(records)));
        json_object([("STATUS", list(&[self.status()]))].into_iter().chain(section).chain([("id", "1".into())]))
    }

    pub fn text(&self) -> String {
        let field =
            |(key, value): &(&str, Value)| format!("{key}={}", value.as_str().map_or(value.to_string(), escape));
        let line = |record: &Record| Vec::from_iter(record.iter().map(field)).join(",") + "|";
        let mut reply = line(&self.status());
        if let Some((name, records)) = &self.section {
            let title = if NUMBERED.contains(name) { String::new() } else { format!("{name},") };
            reply.extend(records.iter().map(|record| title.clone() + &line(record)));
        }
        reply
    }
}

/// Builds an object, in order, from names and values that are already JSON.
pub fn json_object<'a>(members: impl Iterator<Item = (&'a str, String)>) -> String {
    format!("{{{}}}", Vec::from_iter(members.map(|(name, value)| format!("{}:{value}", json!(name)))).join(","))
}

pub fn escape(text: &str) -> String {
    ['\\', '|', ',', '=']
        .iter()
        .fold(text.replace('\0', ""), |text, special| text.replace(*special, &format!("\\{special}")))
}
