//! Searches for a device's fastest variant.

use super::tuning_store;
use crate::{
    config::TuningChoices,
    mining::{
        pow::Algorithm,
        search::{Device, bench, gpu::Tuning},
    },
    opencl::DeviceInfo,
};
use anyhow::{Context, Result};
use std::{path::PathBuf, time::Duration};

/// A candidate must win by more than the noise between two runs.
const MARGIN: f64 = 1.005;

pub struct Trial {
    pub variant: String,
    pub rate: Result<f64>,
    pub done: usize,
    pub planned: usize,
}

pub struct Winner {
    pub variant: String,
    pub rate: f64,
    /// `None` if the default variant failed.
    pub default_rate: Option<f64>,
    pub stored_in: PathBuf,
}

/// Tries every variant at the default group size, then every group size with the best variant.
pub fn run(
    info: &DeviceInfo,
    algorithm: Algorithm,
    each: Duration,
    report: &mut dyn FnMut(Trial) -> Result<()>,
) -> Result<Winner> {
    let stored_in = tuning_store::writable_path()?;
    let default = Tuning::new(info, algorithm, TuningChoices::default())?;
    let variants = Tuning::variants(info, algorithm);
    let planned = variants.len() + default.regrouped(info, algorithm).len();

    let mut tried: Vec<(Tuning, Option<f64>)> = Vec::new();
    let mut attempt = |candidates: Vec<Tuning>| {
        for tuning in candidates {
            if tried.iter().all(|(known, _)| *known != tuning) {
                let searcher = Device::OpenCl(info.clone()).tested_searcher(algorithm, tuning.into());
                let rate = searcher.and_then(|mut searcher| bench::verified_rate(searcher.as_mut(), algorithm, each));
                tried.push((tuning, rate.as_ref().ok().copied()));
                report(Trial { variant: tuning.describe(algorithm), rate, done: tried.len(), planned })?;
            }
        }
        let working = tried.iter().filter_map(|&(tuning, rate)| Some((tuning, rate?)));
        working.reduce(|best, next| if next.1 > best.1 * MARGIN { next } else { best }).context("no variant works")
    };
    let (best_variant, _) = attempt([vec![default], variants].concat())?;
    let (best, rate) = attempt(best_variant.regrouped(info, algorithm))?;

    tuning_store::store(&stored_in, info, algorithm, best.into(), rate)?;
    Ok(Winner { variant: best.describe(algorithm), rate, default_rate: tried[0].1, stored_in })
}
