//! Lists the variants of a workload's kernels, and those that it falls back on.

use super::{Tunable, Variant};
use crate::{
    opencl::{self, Context, DeviceInfo},
    rig::{
        Device,
        params::{Choices, KERNEL, LOCAL_KIB},
    },
};
use anyhow::Result;
use tracing::warn;

/// What `tune` and the long self-test try, starting with these choices. All may use as much local memory as the first.
pub fn all_variants(workload: &dyn Tunable, info: &DeviceInfo, first: &Choices) -> Result<Vec<Variant>> {
    let candidates = [vec![Choices::default()], workload.candidates(info), workload.further_candidates(info)].concat();
    let candidates = candidates.iter().map(|choices| choices.or(&first.only(&[&LOCAL_KIB]))).collect();
    let first = vec![workload.variant(info, first)?];
    Ok([first.clone(), distinct_variants(workload, info, candidates, &first)].concat())
}

/// Those that fit the device, each once, and none that is `known`.
pub fn distinct_variants(
    workload: &dyn Tunable,
    info: &DeviceInfo,
    candidates: Vec<Choices>,
    known: &[Variant],
) -> Vec<Variant> {
    distinct(workload, candidates, known, |choices| workload.variant(info, choices))
}

pub(super) fn distinct(
    workload: &dyn Tunable,
    candidates: Vec<Choices>,
    known: &[Variant],
    variant: impl Fn(&Choices) -> Result<Variant>,
) -> Vec<Variant> {
    let mut variants: Vec<Variant> = Vec::new();
    for choices in candidates.iter().filter(|choices| choices.first_invalid(&workload.params()).is_none()) {
        let is_new = |variant: &Variant| known.iter().chain(&variants).all(|other| other.key != variant.key);
        variants.extend(variant(choices).ok().filter(is_new));
    }
    variants
}

/// The choice that lets variants use the local memory that the device really grants. It compiles a few tiny kernels.
pub fn granted_local_memory(workload: &dyn Tunable, context: &Context) -> Choices {
    let uses_it = workload.params().iter().any(|param| param.key == LOCAL_KIB.key);
    Choices::default().with(&LOCAL_KIB, uses_it.then(|| opencl::probe_local_kib(context)).flatten())
}

/// `build` builds a variant and runs its self-test. If these choices fail, the device's default is tried, then smaller
/// variants, then the plain kernel, and then the workload's last resorts.
pub fn build_checked<T>(
    workload: &dyn Tunable,
    device: &Device,
    choices: &Choices,
    mut build: impl FnMut(&Choices) -> Result<T>,
) -> Result<T> {
    let mut result = build(choices);
    let Some(info) = device.opencl().filter(|info| result.is_err() && info.outdated_driver().is_none()) else {
        return result;
    };
    let failed = workload.variant(info, choices).ok();
    let fallbacks = [fallbacks(workload, info, choices), workload.last_resorts()].concat();
    for fallback in distinct_variants(workload, info, fallbacks, failed.as_slice()) {
        let Some(error) = result.as_ref().err().filter(|error| workload.may_fall_back(error)) else { break };
        let name = workload.measure().name;
        warn!("{device}: the {name} kernel failed: {error:#}; falling back to the {}", fallback.description);
        result = build(&fallback.choices);
    }
    result
}

fn fallbacks(workload: &dyn Tunable, info: &DeviceInfo, failed: &Choices) -> Vec<Choices> {
    let default = failed.only(&[&KERNEL]);
    // The defaults of a CPU are small already.
    if !info.is_gpu {
        return vec![default.clone(), default.with_kernel(false)];
    }
    let within_report = default.clone().with(&LOCAL_KIB, info.reported_local_memory >> 10);
    let smaller = [within_report.clone(), workload.smallest().or(&within_report)];
    [[default].as_slice(), &smaller, &smaller.clone().map(|choices| choices.with_kernel(false))].concat()
}
