//! The tuning parameters of the ProgPoW kernels, and their defaults.

use super::{
    dag::{self, Layout},
    dag_build,
    gpu::ProgPowPlan,
    period::{self, ProgramKey},
    reference::Padding,
};
use crate::{
    mining::{
        pow::DatasetKey,
        search::gpu::{KernelConfig, Kernels, MAX_BUFFERS, Plan},
    },
    opencl::{Context, DeviceInfo, Program, Result, Source, VOLTA, cl_file},
    rig::params::{Choices, ParamValues, TuningParam},
};

const DAG_CACHE_BYTES: usize = 16 << 10;
/// With this many copies of the DAG cache, a compute unit holds one work-group only. That group is therefore large and
/// persistent: it stays for the whole launch.
const MAX_COPIES: usize = 8;

pub const DAG_CACHE_COPIES: TuningParam = TuningParam {
    key: "table_copies",
    help: "KawPow and FiroPoW keep 1, 2, 4 or 8 copies of their table in local memory",
    phrase: "table copies {}",
    values: ParamValues::Numbers(1..=MAX_COPIES as u32),
};
pub const HASHES_PER_LANE_GROUP: TuningParam = TuningParam {
    key: "hashes_per_team",
    help: "KawPow and FiroPoW give each team of 16 work-items this many hashes at once",
    phrase: "hashes per team {}",
    values: ParamValues::Numbers(1..=2),
};
pub const DAG_BUFFERS: TuningParam = TuningParam {
    key: "dag_buffers",
    help: "KawPow and FiroPoW split their DAG into at least this many buffers",
    phrase: "DAG buffers {}",
    values: ParamValues::Numbers(1..=MAX_BUFFERS as u32),
};
const DAG_LOADS: TuningParam = TuningParam {
    key: "dag_loads",
    help: "On NVIDIA cards, KawPow and FiroPoW load from their DAG through the L1 cache or past it",
    phrase: "{} loads",
    values: ParamValues::Words(&["cached", "uncached"]),
};

/// A `KernelConfig` has a value for every numeric parameter.
pub fn value(own: &Choices, param: &TuningParam) -> usize {
    own.number(param).unwrap_or(1)
}

fn variant(dag_cache_copies: usize, hashes_per_lane_group: usize, dag_buffers: usize) -> Choices {
    let choices = Choices::default().with(&DAG_CACHE_COPIES, dag_cache_copies);
    choices.with(&HASHES_PER_LANE_GROUP, hashes_per_lane_group).with(&DAG_BUFFERS, dag_buffers)
}

fn with_loads(skips_l1: bool) -> Choices {
    Choices::default().with(&DAG_LOADS, if skips_l1 { "uncached" } else { "cached" })
}

pub fn skips_l1(own: &Choices) -> bool {
    own.word(&DAG_LOADS) == Some("uncached")
}

pub fn has_persistent_groups(own: &Choices) -> bool {
    value(own, &DAG_CACHE_COPIES) == MAX_COPIES
}

pub struct ProgPowKernels(pub &'static Padding);

impl Kernels for ProgPowKernels {
    /// Only what builds the DAG. The search is compiled for each period.
    fn source(&self, info: &DeviceInfo, common: Source, config: &KernelConfig) -> Source {
        period::item_source(info, common, config)
            .define("BUILD_GROUP_SIZE", dag_build::group(config))
            .with(&[cl_file!("progpow/build.cl")])
    }

    fn plan(&self, context: &Context, program: &Program, config: &KernelConfig) -> Result<Box<dyn Plan>> {
        Ok(Box::new(ProgPowPlan::new(context, program, config, self.0)?))
    }

    fn dataset_source(
        &self,
        info: &DeviceInfo,
        config: &KernelConfig,
        dataset: DatasetKey,
        dag_buffers: Option<usize>,
    ) -> anyhow::Result<Option<Source>> {
        dag::check_room(info, dataset)?;
        let layout = Layout::expected(info, dataset, value(&config.own, &DAG_BUFFERS), dag_buffers);
        Ok(Some(ProgramKey { dataset, layout }.source(info, config.common_source(info), config, self.0)))
    }

    /// A persistent group is as large as the registers allow.
    fn groups(&self, own: &Choices) -> &'static [usize] {
        match (has_persistent_groups(own), value(own, &HASHES_PER_LANE_GROUP)) {
            (true, 1) => &[1024, 896],
            (true, _) => &[640, 512],
            (false, _) => &[256, 128, 512],
        }
    }

    /// The DAG cache, and the two exchange buffers of a kernel without shuffle instructions.
    fn local_memory(&self, KernelConfig { own, group, .. }: &KernelConfig) -> Option<usize> {
        let copies = value(own, &DAG_CACHE_COPIES);
        (group.is_multiple_of(32) && copies.is_power_of_two()).then_some(copies * DAG_CACHE_BYTES + 2 * 4 * group)
    }

    fn params(&self) -> &'static [&'static TuningParam] {
        &[&DAG_CACHE_COPIES, &HASHES_PER_LANE_GROUP, &DAG_BUFFERS, &DAG_LOADS]
    }

    /// The variant with eight copies was measured on an H100. No other card is known to grant a group so much local
    /// memory. On an H100, one hash for each lane group, in groups of 1,024, is 3% slower than two.
    fn defaults(&self, info: &DeviceInfo, is_fast: bool) -> Choices {
        let is_large = is_fast && info.takes_ptx && info.local_memory > MAX_COPIES * DAG_CACHE_BYTES;
        let shape = if is_large { variant(MAX_COPIES, 2, 1) } else { variant(1, 1, 1) };
        match is_fast && info.takes_ptx {
            // Before Volta, loads cannot go past the L1 cache.
            true => shape.or(&with_loads(info.nvidia_generation >= Some(VOLTA))),
            false => shape,
        }
    }

    fn variants(&self) -> Vec<Choices> {
        [MAX_COPIES, 1].into_iter().flat_map(|copies| [2, 1].map(|hashes| variant(copies, hashes, 1))).collect()
    }

    fn further_variants(&self) -> Vec<Choices> {
        vec![variant(2, 1, MAX_BUFFERS)]
    }

    fn refinements(&self, info: &DeviceInfo) -> Vec<Choices> {
        [false, true].into_iter().filter(|_| info.takes_ptx).map(with_loads).collect()
    }

    fn smallest(&self) -> Choices {
        variant(1, 1, 1).or(&with_loads(false))
    }
}
