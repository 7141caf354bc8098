//! Imports a checkpoint of mfaktc 0.24, which is only ever read.
//!
//! It is one line: `M<p> <lo> <hi> <classes> <version>: <last class done> <count> <factors, or 0> <ms> <CRC-32>`.

use super::{
    Assignment,
    level::{LIVE_CLASSES, Level},
    modular,
    search::Findings,
};
use crate::{
    mersenne::{queue::number, signature::crc},
    platform::storage,
};
use anyhow::{Context, Result, bail, ensure};
use std::path::Path;
use tracing::{error, info, warn};

const MAX_BYTES: u64 = 4096;
/// mfaktc's default build, and its build with fewer classes.
const CLASS_COUNTS: [u32; 2] = [4620, 420];

/// What mfaktc had done of this assignment, if it left a sound checkpoint in the folder.
pub fn import(folder: &Path, assignment: Assignment) -> Option<Findings> {
    let Assignment { exponent, bitlo, .. } = assignment;
    let of_old_release = folder.join(format!("M{exponent}.ckp"));
    if of_old_release.exists() {
        warn!("{} is ignored, because only the checkpoints of mfaktc 0.24 are known", of_old_release.display());
    }
    // If mfaktc works in stages, its checkpoint covers only the first levels, whose positions are the same.
    let stages = (bitlo + 1..=assignment.bithi).rev();
    stages.flat_map(|bithi| CLASS_COUNTS.map(|classes| (bithi, classes))).find_map(|(bithi, classes)| {
        let path =
            Some(folder.join(format!("M{exponent}_{bitlo}-{bithi}_{classes}.ckp"))).filter(|path| path.exists())?;
        let text = storage::read_plain_file(&path, MAX_BYTES).map_err(anyhow::Error::from);
        text.and_then(|text| parse(&text, Assignment { bithi, ..assignment }, classes))
            .inspect(|_| {
                info!("taking over mfaktc's checkpoint {}, whose work reaperd has not checked", path.display())
            })
            .inspect_err(|problem| {
                error!("{} cannot be taken over ({problem}), so its work is done again", path.display())
            })
            .ok()
    })
}

pub(super) fn parse(text: &str, assignment: Assignment, classes: u32) -> Result<Findings> {
    let (line, sum) = text.trim().rsplit_once(' ').context("it is not a checkpoint")?;
    ensure!(sum == crc(line), "its CRC is wrong");
    let Assignment { exponent, bitlo, bithi } = assignment;
    let rest = line.strip_prefix(&format!("M{exponent} {bitlo} {bithi} {classes} ")).context("it is for other work")?;
    let ["0.24:", last_class, count, factors, _] = Vec::from_iter(rest.split(' '))[..] else {
        bail!("only those of version 0.24 are known");
    };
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
    // mfaktc starts below the range, and so may have found a factor outside it.
    let factors = factors.into_iter().filter(|&factor| assignment.contains(factor)).collect();
    Ok(Findings { done: done.collect(), factors })
}
