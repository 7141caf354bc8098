//! The kinds of work. This is the only list that names them: the config, the commands and the tuner read it.

use crate::{
    compute::Workload,
    mersenne::{
        arith::Transform,
        factor::{FACTORING, TrialFactoring},
        prp::PRP_TESTS,
        queue::GimpsKind,
    },
    mining::algorithm::ALGORITHMS,
    rig::params::TuningParam,
    vanity::VanitySearch,
};

/// The kinds of task that work through a GIMPS folder.
pub static GIMPS_KINDS: [&GimpsKind; 2] = [&FACTORING, &PRP_TESTS];

pub fn workloads() -> impl Iterator<Item = &'static dyn Workload> {
    let others: [&dyn Workload; _] = [&TrialFactoring, &Transform, &VanitySearch];
    ALGORITHMS.iter().map(|&algorithm| algorithm as _).chain(others)
}

pub fn params_by_workload() -> Vec<(&'static str, Vec<&'static TuningParam>)> {
    workloads().map(|workload| (workload.measure().name, workload.params())).collect()
}

/// Those of every workload, each once.
pub fn params() -> Vec<&'static TuningParam> {
    let mut params = Vec::from_iter(workloads().flat_map(|workload| workload.params()));
    params.sort_unstable_by_key(|param| param.key);
    params.dedup_by_key(|param| param.key);
    params
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        compute::distinct_variants,
        opencl::{DeviceInfo, Shuffles},
        rig::params::Choices,
        testing::opencl_device,
    };
    use serde_json::json;
    use std::{fs, process::Command};

    fn radeon(compute_units: usize) -> DeviceInfo {
        let mut info = opencl_device();
        (info.is_gpu, info.has_amd_media_ops, info.has_doubles) = (true, true, true);
        (info.compute_units, info.max_group_size, info.local_memory) = (compute_units, 256, 64 << 10);
        (info.memory, info.max_allocation, info.cache) = (16 << 30, 13 << 30, 32 << 10);
        info
    }

    fn arc_a770() -> DeviceInfo {
        let mut info = radeon(64);
        (info.has_amd_media_ops, info.has_doubles, info.shuffles) = (false, false, Some(Shuffles::Intel));
        (info.max_group_size, info.max_allocation) = (1024, 4095 << 20);
        info
    }

    #[test]
    #[ignore = "slow: tests/run --full"]
    fn full_the_kernels_fill_amd_and_intel_cards_and_spill_nothing() {
        let mut listed = Vec::new();
        for (target, info) in [("gfx906", radeon(60)), ("gfx1100", radeon(48)), ("dg2", arc_a770())] {
            for workload in workloads() {
                let Ok(problem) = workload.problem(&info, None) else { continue };
                let candidates = [vec![Choices::default()], workload.candidates(&info)].concat();
                for variant in distinct_variants(workload, &info, candidates, &[]) {
                    let sources = problem.sources(&info, &variant.choices).unwrap();
                    let programs = Vec::from_iter(sources.into_iter().map(|source| [source.text, source.options]));
                    let (workload, variant) = (workload.measure().name, variant.description);
                    listed.push(
                        json!({"target": target, "workload": workload, "variant": variant, "programs": programs}),
                    );
                }
            }
        }
        let file = concat!(env!("CARGO_MANIFEST_DIR"), "/target/compilers/variants.json");
        fs::write(file, json!(listed).to_string()).expect("tests/compilers/install.sh has made the folder");
        let script = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/compilers/check.py");
        assert!(Command::new(script).arg(file).status().unwrap().success());
    }
}
