//! Moves the lines that a factor has made pointless out of the work files, and into a file that nobody works from.

use super::{
    Entry, Folder, Line,
    line::{KNOWN_KINDS, split_known_factors},
    typed_exponent,
    work_files::WorkFiles,
};
use crate::util::text;
use anyhow::Result;
use tracing::warn;

const SET_ASIDE_FILE: &str = "set-aside.txt";

pub struct FoundFactors {
    pub exponent: u32,
    /// In decimal, and never empty.
    pub primes: Vec<String>,
    /// Whether further trial factoring is pointless too.
    pub ends_factoring: bool,
}

/// What any kind of line says about its number.
struct Subject {
    is_factoring: bool,
    exponent: u64,
    known_factors: Vec<String>,
}

impl Entry for Subject {
    const KINDS: &[&str] = &KNOWN_KINDS;
    const JOB: &str = "GIMPS work";

    fn from_fields(kind: &str, fields: &[&str]) -> Result<Self> {
        let (fields, known_factors) = split_known_factors(fields)?;
        let exponent = match fields {
            ["1", "2", exponent, "-1", ..] | [exponent, ..] => typed_exponent(exponent)?,
            [] => 0,
        };
        let known_factors = known_factors.into_iter().map(Into::into).collect();
        Ok(Self { is_factoring: kind == "Factor", exponent, known_factors })
    }
}

impl FoundFactors {
    /// A line that lists these factors as known asks about the cofactor, and stays.
    fn make_pointless(&self, line: &[u8]) -> bool {
        let Line::<Subject>::Work { entry, .. } = Line::parse(line) else { return false };
        entry.exponent == u64::from(self.exponent)
            && (self.ends_factoring || !entry.is_factoring)
            && !self.primes.iter().all(|prime| entry.known_factors.contains(prime))
    }

    /// A line is in the other file before it leaves its own, and a second try does not repeat it there.
    pub(super) fn set_lines_aside<E: Entry + Clone + PartialEq>(
        &self,
        folder: &Folder,
        files: &mut WorkFiles<E>,
        log_prefix: &str,
    ) -> Result<()> {
        let noun = if self.primes.len() == 1 { "factor" } else { "factors" };
        let reason = format!("M{} has the {noun} {}", self.exponent, self.primes.join(" and "));
        let moved = files.each(|file| {
            let (name, mut moved) = (file.set.work(), Vec::new());
            let keep = |line: &[u8]| {
                let line = String::from_utf8_lossy(line);
                moved.push(text::printable(line.trim(), 100));
                folder.append_line(SET_ASIDE_FILE, &format!("# From {name}, because {reason}:"), true)?;
                folder.append_line(SET_ASIDE_FILE, line.trim(), true)
            };
            if let Err(problem) = file.extract(|line, _| self.make_pointless(line), keep) {
                // A file that had no such line at its last reading must not hold up the result.
                return if file.lines.iter().any(|(line, _)| self.make_pointless(line)) {
                    Err(problem)
                } else {
                    Ok(())
                };
            }
            for line in moved {
                warn!("{log_prefix}{line} is moved from {name} to {SET_ASIDE_FILE}, because {reason}");
            }
            Ok(())
        });
        moved.into_iter().collect()
    }
}
