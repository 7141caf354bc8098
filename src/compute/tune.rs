//! Searches for a device's fastest variant, and stores it.

use super::{Variant, Workload, all_variants, distinct_variants, tuning_store};
use crate::{
    rig::{DeviceContext, params::Choices},
    status::Rate,
};
use anyhow::{Context, Result};
use std::{path::Path, time::Duration};

/// A candidate must win by more than the noise between two runs.
const MARGIN: f64 = 1.005;

pub struct Trial {
    pub variant: String,
    pub rate: Result<Rate>,
    pub done: usize,
    pub planned: usize,
}

pub struct Best {
    pub variant: String,
    pub rate: Rate,
    /// `None` if the default variant failed.
    pub default_rate: Option<Rate>,
}

/// Tries every variant, and then the refinements of the best one.
pub fn run(
    ctx: &DeviceContext,
    workload: &'static dyn Workload,
    each: Duration,
    store: &Path,
    report: &mut dyn FnMut(Trial) -> Result<()>,
) -> Result<Best> {
    let info = ctx.device().opencl().context("only an OpenCL device can be tuned")?;

    let variants = all_variants(workload, info, &Choices::default())?;
    let refine =
        |best: &Variant| distinct_variants(workload, info, workload.refinements(info, &best.choices), &variants);
    let planned = variants.len() + refine(&variants[0]).len();
    let mut tried: Vec<(Variant, Option<Rate>)> = Vec::new();
    let mut attempt = |candidates: Vec<Variant>| {
        let planned = if tried.is_empty() { planned } else { tried.len() + candidates.len() };
        for variant in candidates {
            let rate = workload.rate(ctx, &variant.choices, each);
            tried.push((variant.clone(), rate.as_ref().ok().copied()));
            report(Trial { variant: variant.description, rate, done: tried.len(), planned })?;
        }
        let working = tried.iter().filter_map(|(variant, rate)| Some((variant.clone(), (*rate)?)));
        let is_faster = |next: Rate, best: Rate| next.0 > best.0 * MARGIN;
        working.reduce(|best, next| if is_faster(next.1, best.1) { next } else { best }).context("no variant works")
    };
    let (best, _) = attempt(variants.clone())?;
    let (best, rate) = attempt(refine(&best))?;

    tuning_store::store(store, info, workload.measure().name, best.choices, rate)?;
    Ok(Best { variant: best.description, rate, default_rate: tried[0].1 })
}
