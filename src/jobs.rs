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
