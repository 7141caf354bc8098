//! An assignment's checkpoint: one line of JSON, and below it the CRC-32 of that line.

use super::{Assignment, findings::Findings, modular};
use crate::{
    mersenne::{
        queue::{CheckpointStore, ResultState, entries_of, parse_versioned},
        signature::crc,
    },
    platform::storage,
};
use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};
use std::{ops::Range, path::Path};

const VERSION: u64 = 1;
const MAX_BYTES: u64 = 4 << 20;
const ENDING: &str = ".checkpoint";
const OLDER: &str = "old";

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Checkpoint {
    pub findings: Findings,
    pub result: ResultState,
}

/// Numbers that may pass 2^53 are strings.
#[derive(Serialize, Deserialize)]
struct Stored {
    version: u64,
    #[serde(flatten)]
    assignment: Assignment,
    /// Half-open ranges of positions.
    done: Vec<[String; 2]>,
    factors: Vec<String>,
    #[serde(flatten)]
    result: ResultState,
}

pub fn file_name(Assignment { exponent, bitlo, bithi }: Assignment) -> String {
    format!("M{exponent}_{bitlo}-{bithi}{ENDING}")
}

pub fn exponent_of(name: &str) -> Option<u32> {
    name.strip_prefix('M')?.strip_suffix(ENDING)?.split_once('_')?.0.parse().ok()
}

pub fn store(folder: &Path, assignment: Assignment) -> CheckpointStore {
    CheckpointStore::new(folder.join(file_name(assignment)), &[OLDER])
}

pub fn load(folder: &Path, wanted: Assignment) -> Result<Option<Checkpoint>> {
    store(folder, wanted).load(MAX_BYTES, |bytes| {
        let (assignment, checkpoint) = decode(bytes)?;
        ensure!(assignment == wanted, "it is for {assignment}");
        Ok(checkpoint)
    })
}

/// Every sound copy whose name starts in this way.
fn all_in(folder: &Path, start: &str) -> Vec<(Assignment, Checkpoint)> {
    let older = format!(".{OLDER}");
    let is_wanted = |name: &str| name.starts_with(start) && name.trim_end_matches(&older).ends_with(ENDING);
    let own = entries_of(folder).filter(|path| path.file_name().is_some_and(|name| is_wanted(&name.to_string_lossy())));
    own.filter_map(|path| decode(&storage::read_plain_bytes(&path, MAX_BYTES).ok()?).ok()).collect()
}

/// The assignments whose checkpoints hold a result.
pub fn with_results(folder: &Path) -> Vec<Assignment> {
    let finished = all_in(folder, "M").into_iter().filter(|(_, checkpoint)| checkpoint.result.line.is_some());
    finished.map(|(assignment, _)| assignment).collect()
}

/// The copies for other ranges of the same exponent, such as the range that its line had before an edit.
pub fn of_other_ranges(folder: &Path, own: Assignment) -> Vec<(Assignment, Checkpoint)> {
    let all = all_in(folder, &format!("M{}_", own.exponent)).into_iter();
    all.filter(|(other, _)| other.exponent == own.exponent && *other != own).collect()
}

pub fn save(folder: &Path, assignment: Assignment, Checkpoint { findings, result }: &Checkpoint) -> Result<()> {
    let line = serde_json::to_string(&Stored {
        version: VERSION,
        assignment,
        done: findings.done.iter().map(|span| [span.start.to_string(), span.end.to_string()]).collect(),
        factors: findings.factors.iter().map(u128::to_string).collect(),
        result: result.clone(),
    })?;
    store(folder, assignment).save(format!("{line}\n{}\n", crc(&line)).as_bytes())
}

fn decode(bytes: &[u8]) -> Result<(Assignment, Checkpoint)> {
    let text = String::from_utf8_lossy(bytes);
    let [line, sum] = Vec::from_iter(text.lines())[..] else { anyhow::bail!("it does not have two lines") };
    ensure!(sum == crc(line), "its checksum is wrong");
    let Stored { assignment, done, factors, result, .. } = parse_versioned(line.as_bytes(), VERSION)?;
    let assignment = Assignment::new(assignment.exponent.into(), assignment.bitlo.into(), assignment.bithi.into())?;
    let done =
        done.iter().map(|[start, end]| Ok(start.parse()?..end.parse()?)).collect::<Result<Vec<Range<u128>>>>()?;
    let findings = Findings {
        // `RangeSet` panics on an empty range.
        done: done.into_iter().filter(|range| !range.is_empty()).collect(),
        factors: factors.iter().map(|factor| Ok(factor.parse()?)).collect::<Result<_>>()?,
    };
    let is_factor =
        |&factor: &u128| assignment.contains(factor) && modular::divides_mersenne(factor, assignment.exponent);
    ensure!(findings.factors.iter().all(is_factor), "it lists a factor that does not divide the number");
    Ok((assignment, Checkpoint { findings, result }))
}
