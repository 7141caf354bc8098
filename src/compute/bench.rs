//! What `reaperd bench` gives a workload, and what it gets back.

use crate::{
    rig::{DeviceContext, params::Choices},
    status::Rate,
};
use anyhow::Result;
use std::{path::PathBuf, time::Duration};

#[derive(Clone, Default, clap::Args)]
pub struct ProblemSize {
    /// For kawpow, firopow and autolykos2: the block height, which sets the size of the DAG or table, and the first period [default: the main chain's in December 2026]
    #[arg(long, value_name = "H")]
    pub height: Option<u32>,
    /// For kawpow, firopow and autolykos2: how many periods share the time [default: 3, and 1 for autolykos2]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=1000))]
    pub periods: Option<u32>,
    /// For factor and prp: the exponent [default: 136279841]
    #[arg(long, value_name = "P")]
    pub exponent: Option<u64>,
    /// For factor: search from 2^LO to twice that [default: 76]
    #[arg(long, value_name = "LO")]
    pub bits: Option<u64>,
    /// For vanity: how many prefixes of 10 characters to look for at once [default: 1]
    #[arg(long, value_name = "N")]
    pub prefixes: Option<u32>,
    /// Also time this RSHash kernel, which has Reaper's interface, and compare the finds
    #[arg(long, value_name = "FILE")]
    pub baseline: Option<PathBuf>,
}

impl ProblemSize {
    pub fn given_flags(&self) -> impl Iterator<Item = &'static str> {
        let flags = [
            ("height", self.height.is_some()),
            ("periods", self.periods.is_some()),
            ("exponent", self.exponent.is_some()),
            ("bits", self.bits.is_some()),
            ("prefixes", self.prefixes.is_some()),
            ("baseline", self.baseline.is_some()),
        ];
        flags.into_iter().filter_map(|(flag, is_given)| is_given.then_some(flag))
    }
}

/// Measures for about this long.
pub type Benchmark = Box<dyn FnOnce(&DeviceContext, &Choices, Duration) -> Result<BenchReport> + Send>;

pub struct BenchReport {
    pub variant: String,
    /// In the unit of the workload's measure.
    pub rate: Rate,
    /// The object for `--json`, without the fields that every workload has.
    pub fields: serde_json::Value,
    /// The same for people, as a label and a text for each line.
    pub lines: Vec<(&'static str, String)>,
    /// It ends the command with an error, after the report is printed.
    pub failure: Option<&'static str>,
}
