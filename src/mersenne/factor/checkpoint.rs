//! An assignment's checkpoint: one line of JSON, and below it the CRC-32 of that line.

use super::{Assignment, modular, search::Findings};
use crate::{
    mersenne::{
        queue::{AssignmentLock, CheckpointStore, OtherVersion, ResultState},
        signature::crc,
    },
    platform::storage,
};
use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};
use std::{fs, ops::Range, path::Path};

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
    /// Ranges of positions, each without its end.
    done: Vec<[String; 2]>,
    factors: Vec<String>,
    #[serde(flatten)]
    result: ResultState,
}

/// Whoever has it is alone at work on its assignment.
pub struct CheckpointFile {
    checkpoints: CheckpointStore,
    pub assignment: Assignment,
    _lock: AssignmentLock,
}

pub fn file_name(Assignment { exponent, bitlo, bithi }: Assignment) -> String {
    format!("M{exponent}_{bitlo}-{bithi}{ENDING}")
}

impl CheckpointFile {
    pub fn new(folder: &Path, assignment: Assignment, lock: AssignmentLock) -> Self {
        Self {
            checkpoints: CheckpointStore::new(folder.join(file_name(assignment)), &[OLDER]),
            assignment,
            _lock: lock,
        }
    }

    pub fn load(&self) -> Result<Option<Checkpoint>> {
        self.checkpoints.load(MAX_BYTES, |bytes| {
            let (assignment, checkpoint) = decode(bytes)?;
            ensure!(assignment == self.assignment, "it is for {assignment}");
            Ok(checkpoint)
        })
    }

    pub fn save(&self, checkpoint: &Checkpoint) -> Result<()> {
        self.checkpoints.save(encode(self.assignment, checkpoint)?.as_bytes())
    }

    pub fn delete(&self) -> Result<()> {
        self.checkpoints.delete()
    }
}

/// The assignments whose checkpoints hold a result.
pub fn with_results(folder: &Path) -> Vec<Assignment> {
    let paths = fs::read_dir(folder).into_iter().flatten().flatten().map(|file| file.path());
    let older = format!(".{OLDER}");
    let own = paths.filter(|path| path.to_string_lossy().trim_end_matches(&older).ends_with(ENDING));
    let sound = own.filter_map(|path| decode(&storage::read_plain_bytes(&path, MAX_BYTES).ok()?).ok());
    sound.filter(|(_, checkpoint)| checkpoint.result.line.is_some()).map(|(assignment, _)| assignment).collect()
}

fn encode(assignment: Assignment, Checkpoint { findings, result }: &Checkpoint) -> Result<String> {
    let line = serde_json::to_string(&Stored {
        version: VERSION,
        assignment,
        done: findings.done.iter().map(|span| [span.start.to_string(), span.end.to_string()]).collect(),
        factors: findings.factors.iter().map(u128::to_string).collect(),
        result: result.clone(),
    })?;
    Ok(format!("{line}\n{}\n", crc(&line)))
}

fn decode(bytes: &[u8]) -> Result<(Assignment, Checkpoint)> {
    let text = String::from_utf8_lossy(bytes);
    let [line, sum] = Vec::from_iter(text.lines())[..] else { anyhow::bail!("it does not have two lines") };
    ensure!(sum == crc(line), "its checksum is wrong");
    let fields: serde_json::Value = serde_json::from_str(line)?;
    ensure!(fields["version"] == VERSION, OtherVersion { found: fields["version"].clone(), known: VERSION });
    let Stored { assignment, done, factors, result, .. } = serde_json::from_value(fields)?;
    let assignment = Assignment::new(assignment.exponent.into(), assignment.bitlo.into(), assignment.bithi.into())?;
    let done =
        done.iter().map(|[start, end]| Ok(start.parse()?..end.parse()?)).collect::<Result<Vec<Range<u128>>>>()?;
    let findings = Findings {
        // The set panics on an empty range.
        done: done.into_iter().filter(|range| !range.is_empty()).collect(),
        factors: factors.iter().map(|factor| Ok(factor.parse()?)).collect::<Result<_>>()?,
    };
    let is_factor =
        |&factor: &u128| assignment.contains(factor) && modular::divides_mersenne(factor, assignment.exponent);
    ensure!(findings.factors.iter().all(is_factor), "it lists a factor that does not divide the number");
    Ok((assignment, Checkpoint { findings, result }))
}
