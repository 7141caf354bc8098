//! Everything that `bench`, `tune` and `selftest` can run, whatever its job.

use crate::{
    compute::Workload,
    mersenne::{factor::TrialFactoring, prp::ProbablePrimes},
    mining::algorithm,
    vanity::VanitySearch,
};
use clap::builder::PossibleValuesParser;

pub fn names() -> PossibleValuesParser {
    PossibleValuesParser::new(all().map(|workload| workload.measure().name))
}

fn all() -> impl Iterator<Item = &'static dyn Workload> {
    algorithm::ALGORITHMS.iter().map(|&implementation| implementation as _).chain([
        &TrialFactoring as _,
        &ProbablePrimes as _,
        &VanitySearch as _,
    ])
}

#[derive(clap::Args)]
pub struct Workloads {
    /// Run it only for this algorithm
    #[arg(long, short, visible_alias = "algo", ignore_case = true, value_parser = names())]
    algorithm: Option<String>,
}

impl Workloads {
    pub fn takes_all(&self) -> bool {
        self.algorithm.is_none()
    }

    pub fn chosen(&self) -> impl Iterator<Item = &'static dyn Workload> {
        all().filter(|workload| {
            self.algorithm.as_ref().is_none_or(|name| name.eq_ignore_ascii_case(workload.measure().name))
        })
    }
}
