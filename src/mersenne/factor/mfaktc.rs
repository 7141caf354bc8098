//! Imports a checkpoint of mfaktc 0.24 or of its OpenCL port, mfakto 0.16. The file is only ever read.
//!
//! It is one line: `M<p> <lo> <hi> <classes> <version>: <last class done> <count> <factors, or 0> <ms> <CRC-32>`.
//! mfakto leaves out the M, and writes its name before its version.

use super::{
    Assignment,
    findings::Findings,
    level::{LIVE_CLASSES, Level},
    modular,
};
use crate::{
    mersenne::{
        queue::{entries_of, number},
        signature::crc,
    },
    platform::storage,
};
use anyhow::{Context, Result, bail, ensure};
use std::path::{Path, PathBuf};
use tracing::{error, info};

const MAX_BYTES: u64 = 4096;
/// The default build of either program, and its build with fewer classes.
const CLASS_COUNTS: [u32; 2] = [4620, 420];
const UNKNOWN_FORM: &str = "only those of mfaktc 0.24 and mfakto 0.16 are known";

/// What the checkpoints in this folder have done of this assignment. Their ranges may differ from it, as they do when
/// the program works in stages.
pub fn import(folder: &Path, assignment: Assignment) -> Findings {
    let mut all = Findings::default();
    for path in checkpoints_in(folder, assignment.exponent) {
        let text = storage::read_plain_file(&path, MAX_BYTES).map_err(anyhow::Error::from);
        match text.and_then(|text| parse(&text, assignment)) {
            Ok(findings) if findings.done.is_empty() => {}
            Ok(findings) => {
                info!("taking over the checkpoint {}, whose work reaperd has not checked", path.display());
                all.add(findings);
            }
            Err(problem) => error!("{} cannot be taken over ({problem}), so its work is done again", path.display()),
        }
    }
    all
}

/// mfaktc has the range in the name. mfakto has not, and keeps its previous checkpoint as `.bu`.
fn checkpoints_in(folder: &Path, exponent: u32) -> impl Iterator<Item = PathBuf> {
    let start = format!("M{exponent}");
    entries_of(folder).filter(move |path| {
        let rest = path.file_name().and_then(|name| name.to_str()?.strip_prefix(&start)).unwrap_or_default();
        [".ckp", ".ckp.bu"].contains(&rest) || (rest.starts_with('_') && rest.ends_with(".ckp"))
    })
}

pub(super) fn parse(text: &str, wanted: Assignment) -> Result<Findings> {
    let (line, sum) = text.trim().rsplit_once(' ').context("it is not a checkpoint")?;
    let (work, progress) = line.split_once(": ").context("it is not a checkpoint")?;
    let (work, progress) = (Vec::from_iter(work.splitn(5, ' ')), Vec::from_iter(progress.split(' ')));
    let (&[exponent, bitlo, bithi, classes, version], &[last_class, count, factors, _]) = (&work[..], &progress[..])
    else {
        bail!(UNKNOWN_FORM)
    };
    ensure!(version == "0.24" || version.starts_with("mfakto 0.16"), UNKNOWN_FORM);
    ensure!(sum == crc(line), "its CRC is wrong");
    let assignment @ Assignment { exponent, .. } = Assignment::parse(exponent, bitlo, bithi)?;
    ensure!(exponent == wanted.exponent, "it is for other work");
    let classes = CLASS_COUNTS.into_iter().find(|count| count.to_string() == classes).context(UNKNOWN_FORM)?;
    let last_class = number("class", last_class)?;
    ensure!(last_class < classes.into(), "it has no class {last_class}");

    let listed = factors.split(',').filter(|&factor| factor != "0").map(|factor| factor.parse().ok());
    let factors: Option<Vec<u128>> = listed.collect();
    let factors = factors.filter(|all| all.iter().all(|&factor| modular::divides_mersenne(factor, exponent)));
    let factors = factors.context("it lists a factor that does not divide the number")?;
    ensure!(number("count of factors", count)? == factors.len() as u64, "it counts more factors than it lists");

    let levels = Level::all_of(assignment);
    let done = levels.iter().flat_map(|level| {
        let finished = (0..LIVE_CLASSES).filter(|&class| u64::from(level.class_number(class) % classes) <= last_class);
        finished.map(|class| level.position(class, 0)..level.position(class + 1, 0))
    });
    Ok(Findings { done: done.collect(), factors: factors.into_iter().collect() }.for_other_range(assignment, wanted))
}
