//! The `--algorithm` flag of `bench`, `tune` and `selftest`.

use crate::{compute::Workload, jobs};
use clap::builder::PossibleValuesParser;

pub fn names() -> PossibleValuesParser {
    PossibleValuesParser::new(jobs::workloads().map(|workload| workload.measure().name))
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
        jobs::workloads().filter(|workload| {
            self.algorithm.as_ref().is_none_or(|name| name.eq_ignore_ascii_case(workload.measure().name))
        })
    }
}
