//! Typed access to TOML with errors that give file, line and key, and never quote the file.

use super::text;
use std::{
    fmt::Display,
    ops::RangeInclusive,
    path::{Path, PathBuf},
    time::Duration,
};
use toml::{
    Spanned,
    de::{DeTable, DeValue},
};

const MAX_NAME_CHARS: usize = 32;

#[derive(Debug, thiserror::Error)]
#[error("{location}: {problem}")]
pub struct ConfigError {
    location: String,
    pub problem: String,
}

impl ConfigError {
    pub fn of_file(path: &Path, problem: String) -> Self {
        Self { location: path.display().to_string(), problem }
    }
}

type Result<T> = std::result::Result<T, ConfigError>;

/// What a file may hold, and what to say about one that holds something else.
pub struct Schema {
    /// Every key, by section. The top level has the empty name.
    pub keys: Vec<(&'static str, Vec<&'static str>)>,
    /// The sections that are written with double brackets.
    pub lists: &'static [&'static str],
    /// For a text that is not TOML.
    pub advice_on_file: fn(&str) -> Option<&'static str>,
    pub advice_on_key: fn(&str) -> Option<&'static str>,
}

impl Schema {
    /// Parses `text` and passes its top level to `read`. `path` names it in errors, and anchors its relative paths.
    pub fn read<T>(&self, path: &Path, text: &str, read: impl FnOnce(&Section) -> Result<T>) -> Result<T> {
        let file = TomlFile { path, text, schema: self };
        let document = file.parse()?;
        read(&file.section("", "", &document, 0)?)
    }
}

struct TomlFile<'a> {
    path: &'a Path,
    text: &'a str,
    schema: &'a Schema,
}

pub struct Section<'a> {
    file: &'a TomlFile<'a>,
    /// Empty for the top level.
    name: &'a str,
    table: Option<&'a DeTable<'a>>,
    offset: usize,
}

impl<'a> TomlFile<'a> {
    fn parse(&self) -> Result<DeTable<'a>> {
        DeTable::parse(self.text).map(Spanned::into_inner).map_err(|error| {
            if let Some(advice) = (self.schema.advice_on_file)(self.text) {
                return ConfigError::of_file(self.path, advice.into());
            }
            let offset = error.span().map_or(0, |span| span.start);
            let line = self.text.split('\n').nth(self.line_at(offset) - 1).unwrap_or_default();
            let first_word = line.trim_start().split(['=', ' ', ':', '\t']).next().unwrap_or_default();
            let key = self.section_of(first_word).map_or(String::new(), |_| format!("{first_word}: "));
            let fix = if line.contains(['“', '”', '‘', '’']) {
                "use straight quotes"
            } else if line.contains('\u{a0}') {
                "replace the non-breaking space"
            } else if self.schema.lists.iter().any(|list| line.trim().replace('[', ".").ends_with(&format!(".{list}]")))
            {
                "write this section with double brackets"
            } else if error.message().contains("duplicate") {
                "keep one of the two"
            } else if line.contains('\\') {
                "put text with a backslash in 'single quotes'"
            } else {
                "write key = \"value\", and start comments with #"
            };
            self.error_at(offset, &format!("{key}not valid TOML ({}); {fix}", error.message().trim()))
        })
    }

    fn section(&'a self, parent: &str, name: &'a str, table: &'a DeTable<'a>, offset: usize) -> Result<Section<'a>> {
        let known = self.keys_of(name);
        let unknown = table.keys().filter(|key| !known.contains(&key.get_ref().as_ref()));
        let Some(key) = unknown.min_by_key(|key| key.span().start) else {
            return Ok(Section { file: self, name, table: Some(table), offset });
        };
        let of_parent = self.keys_of(parent).contains(&key.get_ref().as_ref());
        let fix = match self.section_of(key.get_ref()) {
            Some(_) if self.schema.lists.contains(&parent) && of_parent => {
                format!("move it up, directly under the [[{parent}]] line")
            }
            Some("") => "move it to the top of the file, above every [section]".into(),
            Some(owner) if !self.keys_of(key.get_ref()).is_empty() => {
                format!("write it as [{owner}.{}]", key.get_ref())
            }
            Some(owner) if known.contains(&owner) && !name.is_empty() => {
                format!("move it under a [[{name}.{owner}]] line")
            }
            Some(owner) if self.schema.lists.contains(&owner) => format!("move it under a [[{owner}]] line"),
            Some(owner) => format!("move it under a [{owner}] line"),
            None => (self.schema.advice_on_key)(key.get_ref())
                .map_or_else(|| text::suggestion(key.get_ref(), known), Into::into),
        };
        Err(self.error_at(key.span().start, &format!("{}: unknown key here; {fix}", key.get_ref())))
    }

    fn keys_of(&self, name: &str) -> &[&'static str] {
        self.schema.keys.iter().find(|(section, _)| *section == name).map_or(&[], |(_, keys)| keys)
    }

    fn section_of(&self, key: &str) -> Option<&'static str> {
        self.schema.keys.iter().find(|(_, keys)| keys.contains(&key)).map(|(section, _)| *section)
    }

    fn line_at(&self, offset: usize) -> usize {
        self.text.bytes().take(offset).filter(|&byte| byte == b'\n').count() + 1
    }

    fn error_at(&self, offset: usize, problem: &str) -> ConfigError {
        let location = format!("{}:{}", self.path.display(), self.line_at(offset));
        ConfigError { location, problem: text::printable(problem, 400) }
    }
}

impl<'a> Section<'a> {
    fn get(&self, key: &str) -> Option<&'a Spanned<DeValue<'a>>> {
        self.table?.get(key)
    }

    /// The byte offset at which the section begins.
    pub fn offset(&self) -> usize {
        self.offset
    }

    pub fn has(&self, key: &str) -> bool {
        self.get(key).is_some()
    }

    pub fn is_number(&self, key: &str) -> bool {
        self.get(key).is_some_and(|value| value.get_ref().is_integer())
    }

    /// Whether the value is a number, or a list that contains one.
    pub fn has_numbers(&self, key: &str) -> bool {
        let items = self.get(key).and_then(|value| value.get_ref().as_array());
        self.is_number(key) || items.is_some_and(|items| items.iter().any(|item| item.get_ref().is_integer()))
    }

    /// An error at the key's line, or at the section's if the key is missing.
    pub fn error(&self, key: &str, problem: impl Display) -> ConfigError {
        let offset = self.get(key).map_or(self.offset, |value| value.span().start);
        self.file.error_at(offset, &format!("{key}: {problem}"))
    }

    pub fn typed<T>(
        &self,
        key: &str,
        expected: &str,
        read: impl Fn(&'a DeValue<'a>) -> Option<T>,
    ) -> Result<Option<T>> {
        let read = |value: &'a Spanned<_>| {
            read(value.get_ref()).ok_or_else(|| self.error(key, format!("expected {expected}")))
        };
        self.get(key).map(read).transpose()
    }

    pub fn section(&self, name: &'a str) -> Result<Section<'a>> {
        match self.typed(name, &format!("a section, written [{name}]"), DeValue::as_table)? {
            Some(table) => self.file.section(self.name, name, table, self.offset),
            None => Ok(Section { table: None, ..*self }),
        }
    }

    pub fn sections(&self, name: &'a str) -> Result<Vec<Section<'a>>> {
        let has_inner = |inner: &&&str| self.get(name).is_some_and(|value| value.get_ref().get(**inner).is_some());
        let expected = match self.file.schema.lists.iter().find(has_inner) {
            Some(inner) => format!("a [[{name}]] line above [[{name}.{inner}]]"),
            None if self.name.is_empty() => format!("[[{name}]], with double brackets"),
            None => format!("[[{}.{name}]], with double brackets", self.name),
        };
        let tables = self.typed(name, &expected, |value| {
            let tables = value.as_array()?.iter();
            tables.map(|table| Some((table.get_ref().as_table()?, table.span().start))).collect::<Option<Vec<_>>>()
        })?;
        let tables = tables.unwrap_or_default().into_iter();
        tables.map(|(table, offset)| self.file.section(self.name, name, table, offset)).collect()
    }

    pub fn text(&self, key: &str) -> Result<Option<&'a str>> {
        self.typed(key, "text in quotes", DeValue::as_str)
    }

    /// A list of texts, or a single one.
    pub fn texts(&self, key: &str) -> Result<Option<Vec<&'a str>>> {
        self.typed(key, "a list of texts in quotes", |value| match value {
            DeValue::Array(items) => items.iter().map(|item| item.get_ref().as_str()).collect(),
            _ => Some(vec![value.as_str()?]),
        })
    }

    pub fn parsed<T>(&self, key: &str, parse: impl Fn(&str) -> std::result::Result<T, String>) -> Result<Option<T>> {
        let parse = |text: &str| parse(text.trim()).map_err(|problem| self.error(key, problem));
        self.text(key)?.map(parse).transpose()
    }

    /// One of a few words, in any case, with or without dashes.
    pub fn choice<T: Copy>(&self, key: &str, choices: &[(&str, T)]) -> Result<Option<T>> {
        let names = Vec::from_iter(choices.iter().map(|(name, _)| *name));
        self.typed(key, &format!("text in quotes, one of: {}", names.join(", ")), DeValue::as_str)?;
        self.parsed(key, |typed| {
            let word = typed.to_lowercase().replace(['-', '_'], "");
            let choice = choices.iter().find(|(name, _)| *name == word).map(|(_, choice)| *choice);
            choice.ok_or_else(|| format!("\"{typed}\" is unknown; {}", text::suggestion(typed, &names)))
        })
    }

    pub fn word(&self, key: &str, words: &[&'static str]) -> Result<Option<&'static str>> {
        self.choice(key, &Vec::from_iter(words.iter().map(|&word| (word, word))))
    }

    /// A name of the user's choice, which must be fit for a command line, a table and a metric's label.
    pub fn name(&self, key: &str) -> Result<Option<String>> {
        self.parsed(key, |name| {
            let is_valid = name.chars().all(|c| c.is_alphanumeric() || "-_. ".contains(c));
            match is_valid && (1..=MAX_NAME_CHARS).contains(&name.chars().count()) {
                true => Ok(name.into()),
                false => Err(format!("use 1 to {MAX_NAME_CHARS} letters, digits, spaces, dots, dashes or underscores")),
            }
        })
    }

    /// Relative to the config's folder, because a service's working folder is arbitrary.
    pub fn path(&self, key: &str) -> Result<Option<PathBuf>> {
        self.parsed(key, |text| self.anchor(text))
    }

    pub fn anchor(&self, text: &str) -> std::result::Result<PathBuf, String> {
        match text {
            "" => Err("the path is empty; write one".into()),
            _ if text.starts_with('~') => Err("~ is not expanded; write the full path".into()),
            _ => Ok(self.file.path.parent().unwrap_or(Path::new("")).join(text)),
        }
    }

    pub fn flag(&self, key: &str) -> Result<Option<bool>> {
        self.typed(key, "true or false, without quotes", DeValue::as_bool)
    }

    pub fn integer<T>(&self, key: &str, range: RangeInclusive<T>) -> Result<Option<T>>
    where
        T: TryFrom<i64> + PartialOrd + Display,
    {
        let expected = format!("a whole number from {} to {}, without quotes", range.start(), range.end());
        self.typed(key, &expected, |value| T::try_from(as_i64(value)?).ok().filter(|n| range.contains(n)))
    }

    pub fn positive(&self, key: &str) -> Result<Option<f64>> {
        self.typed(key, "a number above zero, without quotes", |value| {
            let number = match value {
                DeValue::Float(float) => float.as_str().parse().ok()?,
                _ => as_i64(value)? as f64,
            };
            (number > 0.0 && number.is_finite()).then_some(number)
        })
    }

    pub fn seconds(&self, key: &str, default: u64) -> Result<Duration> {
        Ok(Duration::from_secs(self.integer(key, 1..=86_400)?.unwrap_or(default)))
    }
}

fn as_i64(value: &DeValue) -> Option<i64> {
    let integer = value.as_integer()?;
    i64::from_str_radix(integer.as_str(), integer.radix()).ok()
}
