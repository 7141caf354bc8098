//! The thorough search of `reaperd tune`.

use super::{
    Variant, Workload, all_variants, distinct_variants, granted_local_memory,
    resolve::tuning_key,
    trials::{Timed, Trials},
    tuning_store::{self, Winner},
};
use crate::{
    rig::{DeviceContext, params::Choices},
    status::Rate,
};
use anyhow::{Context, Result};
use std::time::Duration;

const MARGIN: f64 = 0.005;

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

/// Tries every variant and then the refinements of the best one, and stores the fastest.
pub fn run(
    ctx: &DeviceContext,
    workload: &'static dyn Workload,
    each: Duration,
    report: &mut dyn FnMut(Trial) -> Result<()>,
) -> Result<Best> {
    let info = ctx.device().opencl().context("only an OpenCL device can be tuned")?;
    let mut problem = workload.problem(info, None)?;
    let mut trials = Trials { context: ctx.build(|| Ok(ctx.opencl_context(info)?))? };
    let granted = ctx.timed(ctx.settings().build_timeout(), || granted_local_memory(workload, &trials.context));

    let default = vec![workload.variant(info, &Choices::default())?];
    let others = Vec::from_iter(all_variants(workload, info, &granted)?.into_iter().map(|variant| variant.choices));
    let distinct = |candidates, known: &[Variant]| distinct_variants(workload, info, candidates, known);
    let variants = [default.clone(), distinct(others, &default)].concat();
    let refine = |best: &Variant| distinct(workload.refinements(info, &best.choices.or(&granted)), &variants);
    let planned = variants.len() + refine(&variants[0]).len();
    let mut tried: Vec<Option<Timed>> = Vec::new();
    let mut attempt = |candidates: Vec<Variant>| {
        let planned = if tried.is_empty() { planned } else { tried.len() + candidates.len() };
        for variant in candidates {
            let rate = trials.time(ctx, problem.as_mut(), &variant.choices, each);
            tried.push(rate.as_ref().ok().map(|&rate| Timed { variant: variant.clone(), rate }));
            report(Trial { variant: variant.description, rate, done: tried.len(), planned })?;
        }
        Timed::fastest(tried.iter().flatten().cloned(), MARGIN).context("no variant works")
    };
    let best = attempt(variants.clone())?;
    let Timed { variant, rate } = attempt(refine(&best.variant))?;

    let key = tuning_key(workload, problem.size(), info, Choices::default());
    ctx.release((problem, trials));
    tuning_store::store(Winner { key, is_automatic: false, rate, choices: variant.choices })?;
    Ok(Best { variant: variant.description, rate, default_rate: tried[0].as_ref().map(|default| default.rate) })
}
