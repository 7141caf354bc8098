//! One line of a work file: `Kind=[ID,]field,field,...`, in every spelling that the other programs take.

use crate::util::text;
use anyhow::{Result, anyhow, ensure};

const COMMENT_STARTS: [&str; 3] = ["//", "\\\\", "#"];
const ID_DIGITS: usize = 32;

/// A kind of work that a line can ask for.
pub trait Entry: Sized {
    /// The words before the `=`.
    const KINDS: &[&str];
    /// What messages call this work.
    const JOB: &str;
    /// The kind is one of `KINDS`. The fields come without the ID, and without blanks around them.
    fn from_fields(kind: &str, fields: &[&str]) -> Result<Self>;
}

#[derive(Debug)]
pub enum Line<E> {
    /// Also a comment, or a heading such as `[Worker #1]`.
    Blank,
    /// Work of another kind, which is spelt here as GIMPS spells it.
    Foreign(&'static str),
    Wrong(anyhow::Error),
    Work {
        entry: E,
        /// The server's name for the assignment, in capitals.
        id: Option<String>,
    },
}

/// The kinds that GIMPS hands out, and the bounds that may come before one. Any other word is a typo.
pub(super) const KNOWN_KINDS: [&str; 13] = [
    "Factor",
    "PRP",
    "PRPDC",
    "Test",
    "DoubleCheck",
    "Cert",
    "Pfactor",
    "Pminus1",
    "Pplus1",
    "ECM",
    "ECM2",
    "B1",
    "B2",
];
/// Those that one job or another takes.
pub(super) const SUPPORTED_KINDS: &[&str] = KNOWN_KINDS.split_at(6).0;

impl<E: Entry> Line<E> {
    pub fn parse(bytes: &[u8]) -> Self {
        // A comment may be in any encoding, and concatenated files have byte-order marks in the middle.
        let line = String::from_utf8_lossy(bytes).replace('\u{feff}', "");
        if line.trim().contains('\r') {
            return Self::Wrong(anyhow!("its lines end in CR alone; save the file with LF or CRLF"));
        }
        let work = COMMENT_STARTS.iter().filter_map(|start| line.find(start)).min().map_or(&*line, |end| &line[..end]);
        let work = without_bounds(work.trim());
        if work.is_empty() || work.starts_with('[') {
            return Self::Blank;
        }
        let Some((kind, fields)) = work.split_once('=').filter(|_| work.starts_with(char::is_alphabetic)) else {
            return Self::Wrong(anyhow!("it does not start with a word and \"=\"; start a comment with # or //"));
        };
        let Some(kind) = KNOWN_KINDS.into_iter().find(|known| known.eq_ignore_ascii_case(kind.trim())) else {
            let (shown, fix) = (text::printable(kind.trim(), 20), text::suggestion(kind.trim(), SUPPORTED_KINDS));
            return Self::Wrong(anyhow!("\"{shown}\" is not a kind of work; {fix}"));
        };
        if !E::KINDS.contains(&kind) {
            return Self::Foreign(kind);
        }
        let fields = Vec::from_iter(fields.split(',').map(str::trim));
        // An ID may be all digits, so its length tells it from a number.
        let is_id = fields[0].len() == ID_DIGITS && fields[0].bytes().all(|byte| byte.is_ascii_hexdigit());
        let stands_for_id = is_id || ["", "0", "N/A"].iter().any(|none| none.eq_ignore_ascii_case(fields[0]));
        // Prime95 may note its own length of transform.
        let rest = fields[usize::from(stands_for_id)..].iter().copied().filter(|field| !field.starts_with("FFT"));
        match E::from_fields(kind, &Vec::from_iter(rest)) {
            Ok(entry) => Self::Work { entry, id: is_id.then(|| fields[0].to_uppercase()) },
            Err(problem) => Self::Wrong(problem),
        }
    }
}

/// `B1=n,B2=n;` before a test is a hint for the P-1 factoring of other programs.
fn without_bounds(work: &str) -> &str {
    let is_bound = |word: &str| ["B1", "B2"].iter().any(|bound| bound.eq_ignore_ascii_case(word.trim()));
    let has_bounds = work.split_once('=').is_some_and(|(word, _)| is_bound(word));
    work.split_once(';').filter(|(_, rest)| has_bounds && !rest.is_empty()).map_or(work, |(_, rest)| rest.trim())
}

/// Splits off the quoted list of factors that may end a line. People may leave a comma at the end too.
pub fn split_known_factors<'a>(fields: &'a [&'a str]) -> Result<(&'a [&'a str], Vec<&'a str>)> {
    let fields = fields.strip_suffix(&[""]).unwrap_or(fields);
    ensure!(!fields.iter().any(|field| field.contains(['“', '”', '\''])), "put its factors in straight double quotes");
    let (fields, quoted) = fields.split_at(fields.iter().position(|field| field.contains('"')).unwrap_or(fields.len()));
    let list = quoted.concat();
    let is_one_list = list.matches('"').count() == 2 && list.starts_with('"') && list.ends_with('"');
    ensure!(quoted.is_empty() || is_one_list, "its factors must end the line, as one list such as \"F1,F2\"");
    let factors = quoted.iter().map(|factor| factor.trim_matches('"').trim());
    Ok((fields, factors.filter(|factor| !factor.is_empty()).collect()))
}

pub fn number(meaning: &str, typed: &str) -> Result<u64> {
    typed.parse().map_err(|_| {
        let is_digits = !typed.is_empty() && typed.bytes().all(|byte| byte.is_ascii_digit());
        let problem = if is_digits { "is too large" } else { "is not a whole number" };
        anyhow!("the {meaning} \"{}\" {problem}", text::printable(typed, 40))
    })
}

/// Parses an exponent, with or without an M before it.
pub fn typed_exponent(typed: &str) -> Result<u64> {
    number("exponent", typed.strip_prefix(['M', 'm']).unwrap_or(typed))
}
