//! Searches for a device's fastest variant.

use super::{knobs::Choices, tuning_store};
use crate::{
    mining::search::{Device, Recipe, bench, gpu::Tuning},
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
    recipe: &'static Recipe,
    each: Duration,
    report: &mut dyn FnMut(Trial) -> Result<()>,
) -> Result<Winner> {
    let stored_in = tuning_store::writable_path()?;
    let default = Tuning::new(info, recipe.kernels, &Choices::default())?;
    let variants = Tuning::variants(info, recipe.kernels);
    let planned = variants.len() + default.regrouped(info).len();

    let mut tried: Vec<(Tuning, Option<f64>)> = Vec::new();
    let mut attempt = |candidates: Vec<Tuning>| {
        for tuning in candidates {
            if tried.iter().all(|(known, _)| *known != tuning) {
                let searcher = recipe.tested_searcher(&Device::OpenCl(info.clone()), &tuning.choices());
                let rate = searcher.and_then(|mut searcher| bench::verified_rate(searcher.as_mut(), recipe, each));
                tried.push((tuning.clone(), rate.as_ref().ok().copied()));
                report(Trial { variant: tuning.to_string(), rate, done: tried.len(), planned })?;
            }
        }
        let working = tried.iter().filter_map(|(tuning, rate)| Some((tuning.clone(), (*rate)?)));
        working.reduce(|best, next| if next.1 > best.1 * MARGIN { next } else { best }).context("no variant works")
    };
    let (best_variant, _) = attempt([vec![default], variants].concat())?;
    let (best, rate) = attempt(best_variant.regrouped(info))?;

    tuning_store::store(&stored_in, info, recipe.algorithm.name, best.choices(), rate)?;
    Ok(Winner { variant: best.to_string(), rate, default_rate: tried[0].1, stored_in })
}
