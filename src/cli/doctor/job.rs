//! One job on one device: its self-test, and then its rate. Nothing is tuned.

use super::{child::send, report::Finding};
use crate::{
    compute::{self, ProblemSize, SelfTest, Workload},
    mining::search::NoRoom,
    rig::{self, Device, DeviceContext, describe_slowdown, params::Choices, settings::RigSettings},
    status::Rate,
};
use anyhow::{Result, anyhow};
use std::time::Duration;

pub const ADVICE: &str = "try another version of the driver, or default clocks";
const MEMORY_ADVICE: &str = "too little of its memory is free, so end the programs that hold it";

pub fn examine(device: &Device, settings: &RigSettings, workload: &'static dyn Workload, span: Duration) -> Result<()> {
    let name = workload.measure().name;
    if let Err(cause) = workload.check_suits(device) {
        return send(Finding::fact(name, format!("does not run on this device: {cause:#}")));
    }
    rig::run_once(device, settings, move |ctx| test_and_measure(ctx, workload, span)).or_else(|error| {
        send(Finding::fact(name, format!("FAILED: {error:#}")))?;
        let advice = if NoRoom::may_be_transient(&error) { MEMORY_ADVICE } else { ADVICE };
        send(Finding::Fix(format!("{name} fails on {}; {advice}", device.id())))
    })
}

fn test_and_measure(ctx: &DeviceContext, workload: &'static dyn Workload, span: Duration) -> Result<()> {
    let (name, unit, id) = (workload.measure().name, workload.measure().unit, ctx.device().id());
    let (device, settings) = (ctx.device(), ctx.settings());
    let problem = device.opencl().map(|info| workload.problem(info, Some(&ProblemSize::default()))).transpose()?;
    let size = problem.as_ref().and_then(|problem| problem.size());
    let stored = compute::stored(workload, size, device, &settings);
    let first = compute::configured(workload, &settings).or(&stored.choices);

    let mut first_failure = None;
    let choices = compute::build_checked(workload, device, &first, |choices| {
        let passed = self_test(ctx, workload, choices).map(|()| choices.clone());
        passed.inspect_err(|error| _ = first_failure.get_or_insert(format!("{error:#}")))
    })?;
    if let Some(failure) = &first_failure {
        send(Finding::fact(name, format!("FAILED with its first kernel: {failure}")))?;
        send(Finding::Fix(format!("{name} has to fall back to another kernel on {id}; {ADVICE}")))?;
    }
    // Today's DAG may not fit a card that passes the self-test.
    if let Some(Err(cause)) = problem.zip(device.opencl()).map(|(problem, info)| problem.sources(info, &choices)) {
        return send(Finding::fact(name, format!("passed the self-test, but does not run on this device: {cause:#}")));
    }
    let report = workload.benchmark(ProblemSize::default())?(ctx, &choices, span)?;
    report.failure.map_or(Ok(()), |failure| Err(anyhow!(failure)))?;
    let tuning = if stored.choices.is_empty() { "untuned" } else { "tuned" };
    send(Finding::fact(
        name,
        format!("passed the self-test; {}, {tuning}: {}", report.rate.show(unit), report.variant),
    ))?;
    let slowdown = stored.rate.and_then(|rate| describe_slowdown(report.rate, Rate(rate.0 * settings.load()), unit));
    slowdown.map_or(Ok(()), |slowdown| send(Finding::Fix(format!("{name} on {id} {slowdown}"))))
}

fn self_test(ctx: &DeviceContext, workload: &'static dyn Workload, choices: &Choices) -> Result<()> {
    let report = &mut |_: &str, result: Result<()>| result;
    workload.self_test(ctx, SelfTest { variants: std::slice::from_ref(choices), is_long: false, report })
}
