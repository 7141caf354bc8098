//! Decides which variant of a workload's kernels a device runs, and what it falls back on.

use super::{Tunable, Variant, tuning_store};
use crate::{
    opencl::DeviceInfo,
    rig::{
        Device,
        params::{Choices, KERNEL, LOCAL_KIB},
        settings::DeviceSettings,
    },
};
use anyhow::Result;
use tracing::warn;

/// What the config chooses, and what `reaperd tune` stored for the rest. The device's defaults fill in what is
/// still open, and a command's flags go on top.
pub fn resolve(workload: &dyn Tunable, device: &Device, settings: &DeviceSettings) -> Choices {
    let (name, params) = (workload.measure().name, workload.params());
    let stored = device.opencl().and_then(|info| tuning_store::load(info, name, &params));
    configured(workload, settings).or(&stored.unwrap_or_default())
}

/// A worker builds its kernels anew when a reload changes these.
pub fn configured(workload: &dyn Tunable, settings: &DeviceSettings) -> Choices {
    settings.choices.for_workload(workload.measure().name, &workload.params())
}

/// What `tune` and the long self-test try, starting with these choices.
pub fn all_variants(workload: &dyn Tunable, info: &DeviceInfo, first: &Choices) -> Result<Vec<Variant>> {
    let first = vec![workload.variant(info, first)?];
    let candidates = [vec![Choices::default()], workload.candidates(info)].concat();
    Ok([first.clone(), distinct_variants(workload, info, candidates, &first)].concat())
}

/// Those that fit the device, each once, and none that is `known`.
pub fn distinct_variants(
    workload: &dyn Tunable,
    info: &DeviceInfo,
    candidates: Vec<Choices>,
    known: &[Variant],
) -> Vec<Variant> {
    let mut variants: Vec<Variant> = Vec::new();
    for choices in candidates.iter().filter(|choices| choices.first_invalid(&workload.params()).is_none()) {
        let is_new = |variant: &Variant| known.iter().chain(&variants).all(|other| other.key != variant.key);
        variants.extend(workload.variant(info, choices).ok().filter(is_new));
    }
    variants
}

/// `build` builds a variant and runs its self-test. If these choices fail, the device's default is tried, then smaller
/// variants, and then the plain kernel.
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
    for fallback in distinct_variants(workload, info, fallbacks(workload, info, choices), failed.as_slice()) {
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
