//! The choices that shape a ProgPoW kernel, and their defaults.

use super::dag::MAX_BUFFERS;
use crate::{
    mining::search::gpu::KernelConfig,
    opencl::DeviceInfo,
    rig::params::{Choices, ParamValues, TuningParam},
};

const DAG_CACHE_BYTES: usize = 16 << 10;
/// With this many a compute unit holds one group only, so that group is large and stays for the whole launch.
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
pub const PARAMS: &[&TuningParam] = &[&DAG_CACHE_COPIES, &HASHES_PER_LANE_GROUP, &DAG_BUFFERS];

/// A tuning always has a value for each of them.
pub fn value(own: &Choices, param: &TuningParam) -> usize {
    own.number(param).unwrap_or(1)
}

pub fn variant(dag_cache_copies: usize, hashes_per_lane_group: usize, dag_buffers: usize) -> Choices {
    let choices = Choices::default().with(&DAG_CACHE_COPIES, dag_cache_copies);
    choices.with(&HASHES_PER_LANE_GROUP, hashes_per_lane_group).with(&DAG_BUFFERS, dag_buffers)
}

/// The large shape was measured on an H100. No other card is known to grant a group so much local memory.
pub fn defaults(info: &DeviceInfo, is_fast: bool) -> Choices {
    let is_large = is_fast && info.takes_ptx && info.local_memory > MAX_COPIES * DAG_CACHE_BYTES;
    if is_large { variant(MAX_COPIES, 2, 1) } else { variant(1, 1, 1) }
}

pub fn variants() -> Vec<Choices> {
    vec![
        variant(MAX_COPIES, 2, 1),
        variant(MAX_COPIES, 1, 1),
        variant(1, 2, 1),
        variant(1, 1, 1),
        variant(2, 1, MAX_BUFFERS),
    ]
}

pub fn has_persistent_groups(own: &Choices) -> bool {
    value(own, &DAG_CACHE_COPIES) == MAX_COPIES
}

/// A lone group is as large as the registers allow.
pub fn groups(own: &Choices) -> &'static [usize] {
    match (has_persistent_groups(own), value(own, &HASHES_PER_LANE_GROUP)) {
        (true, 1) => &[1024, 896],
        (true, _) => &[640, 512],
        (false, _) => &[256, 128, 512],
    }
}

/// The table, and the boards of a kernel without shuffles.
pub fn local_memory(KernelConfig { own, group, .. }: &KernelConfig) -> Option<usize> {
    let copies = value(own, &DAG_CACHE_COPIES);
    (group.is_multiple_of(32) && copies.is_power_of_two()).then_some(copies * DAG_CACHE_BYTES + 2 * 4 * group)
}
