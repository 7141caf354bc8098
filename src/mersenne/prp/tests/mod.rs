mod arithmetic;
mod files;
mod limits;
mod lines;
mod numbers;
mod on_a_gpu;

use super::{gerbicz::State, squarer::CheckedSquarer};
use crate::{
    mersenne::arith::ibdwt::{Arithmetic, Plan, TransformOptions},
    opencl::DeviceInfo,
    rig::{self, Device, DeviceContext, params::Choices, settings::RigSettings},
    testing::opencl_device,
};
use anyhow::Result;
use serde::Deserialize;
use std::collections::BTreeMap;

#[derive(Deserialize)]
pub struct Vectors {
    prp: Vec<Run>,
    proofs: Vec<ProofVector>,
    pub ll: Vec<LucasLehmerVector>,
}

#[derive(Deserialize)]
pub struct LucasLehmerVector {
    pub p: u32,
    pub res64_after_1000: String,
    pub res64: String,
    pub status: String,
}

#[derive(Deserialize)]
struct Run {
    p: u32,
    res64_at_step: BTreeMap<u32, String>,
    #[serde(rename = "final")]
    result: Option<Final>,
}

#[derive(Deserialize)]
struct Final {
    res2048: String,
}

#[derive(Deserialize)]
struct ProofVector {
    p: u32,
    power: u32,
    file_bytes: usize,
    stored_iterations: Option<Vec<u32>>,
}

pub fn vectors() -> Vectors {
    serde_json::from_str(include_str!("../../../../tests/data/prp-vectors.json")).unwrap()
}

pub fn default_options() -> TransformOptions {
    TransformOptions::new(&opencl_device(), &Choices::default())
}

pub fn integers() -> TransformOptions {
    TransformOptions { arithmetic: Arithmetic::Integers, ..default_options() }
}

pub fn on_device<T: Send + 'static>(
    info: DeviceInfo,
    work: impl FnOnce(&DeviceContext) -> Result<T> + Send + 'static,
) -> T {
    rig::run_once(&Device::OpenCl(info), &RigSettings::default(), work).unwrap()
}

/// Compares the residue at every known iteration up to `last`.
fn check_residues(info: DeviceInfo, exponent: u32, options: TransformOptions, last: u32) {
    let run = vectors().prp.into_iter().find(|run| run.p == exponent).unwrap();
    let iterations = Vec::from_iter(run.res64_at_step.keys().copied().filter(|&iteration| iteration <= last));
    let (states, errors) = on_device(info, move |ctx| {
        let mut squarer = CheckedSquarer::new(Plan::new(exponent, options)?, 0);
        let mut states = vec![State::first(exponent)];
        for iteration in iterations {
            states.push(squarer.reach(ctx, states[states.len() - 1].clone(), iteration, &mut ())?);
        }
        Ok((states, squarer.errors))
    });
    assert!(states.len() > 1 && errors == 0, "{exponent}: {errors} errors");
    for State { iteration, residue } in &states[1..] {
        assert_eq!(residue.hex(64), run.res64_at_step[iteration], "{exponent} at iteration {iteration}");
    }
    let State { iteration, residue } = states.into_iter().next_back().unwrap();
    if let Some(Final { res2048 }) = run.result.filter(|_| iteration == exponent) {
        assert_eq!(residue.divided_by_nine().hex(2048), res2048, "{exponent}");
    }
}
