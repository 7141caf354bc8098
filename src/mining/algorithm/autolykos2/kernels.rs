//! The sources of the Autolykos 2 kernels, and their tuning parameters.

use super::gpu::AutolykosPlan;
use crate::{
    mining::search::gpu::{KernelConfig, Kernels, Plan},
    opencl::{Context, DeviceInfo, Program, Result, Source, cl_file},
    rig::params::{Choices, ParamValues, TuningParam},
};

/// The most that the `Exchange` of `cl/autolykos2/sum.cl` takes for each work-item.
const LOCAL_BYTES_PER_ITEM: usize = 4 * (9 + 2 * 5 + 9);
const LOCAL_BYTES_PER_GROUP: usize = 8;

const LANES_PER_ROW: TuningParam = TuningParam {
    key: "lanes_per_row",
    help: "Autolykos 2 reads each row of its table with this many work-items",
    phrase: "lanes per row {}",
    values: ParamValues::Numbers(1..=2),
};

pub struct AutolykosKernels;

fn with_lanes(lanes: usize) -> Choices {
    Choices::default().with(&LANES_PER_ROW, lanes)
}

fn lanes(config: &KernelConfig) -> usize {
    config.own.number(&LANES_PER_ROW).unwrap_or(1)
}

/// A build beside a search has one such group on each compute unit. A larger one would crowd the search out.
pub fn build_group(config: &KernelConfig) -> usize {
    config.group.min(128)
}

impl Kernels for AutolykosKernels {
    fn source(&self, _: &DeviceInfo, common: Source, config: &KernelConfig) -> Source {
        common
            .define("LANES_PER_ROW", lanes(config))
            .define("BUILD_GROUP_SIZE", build_group(config))
            .with(&[cl_file!("autolykos2/blake2b.cl"), cl_file!("autolykos2/row.cl"), cl_file!("autolykos2/table.cl")])
            .with(&[cl_file!("autolykos2/sum.cl"), cl_file!("autolykos2/search.cl"), cl_file!("autolykos2/build.cl")])
    }

    fn plan(&self, context: &Context, program: &Program, config: &KernelConfig) -> Result<Box<dyn Plan>> {
        Ok(Box::new(AutolykosPlan::new(context, program, config)?))
    }

    /// A large group deals out missing rows more evenly.
    fn groups(&self, _: &Choices) -> &'static [usize] {
        &[256, 128, 64]
    }

    fn local_memory(&self, config: &KernelConfig) -> Option<usize> {
        config
            .group
            .is_multiple_of(lanes(config))
            .then_some(config.group * LOCAL_BYTES_PER_ITEM + LOCAL_BYTES_PER_GROUP)
    }

    fn params(&self) -> &'static [&'static TuningParam] {
        &[&LANES_PER_ROW]
    }

    fn defaults(&self, _: &DeviceInfo, is_fast: bool) -> Choices {
        with_lanes(if is_fast { 2 } else { 1 })
    }

    fn variants(&self) -> Vec<Choices> {
        [2, 1].map(with_lanes).into()
    }
}
