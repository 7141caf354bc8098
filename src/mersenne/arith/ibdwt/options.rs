//! The choices that shape the transform. Each has a meaning at every length.

use super::Arithmetic;
use crate::{
    opencl::{AMPERE, DeviceInfo},
    rig::{
        DeviceContext,
        params::{Choices, KERNEL, LOCAL_KIB, ParamValues, TuningParam},
    },
    status::Measure,
};
use anyhow::{Context, Result};

pub const MEASURE: Measure = Measure { name: "prp", unit: "step/s" };
pub const NEEDS_OPENCL: &str = "a probable-prime test, like the check of its proof, needs an OpenCL device, which \"cpu\" is not; without a GPU, install pocl-opencl-icd and use opencl:0:0";

pub const ARITHMETIC: TuningParam = TuningParam {
    key: "prp_arithmetic",
    help: "Probable-prime tests use a transform in \"integers\" or in \"doubles\", which pays only where FP64 is fast",
    phrase: "{}",
    values: ParamValues::Words(&["integers", "doubles"]),
};
const SHAPE: TuningParam = TuningParam {
    key: "prp_shape",
    help: "Probable-prime tests use a transform with long rows (\"wide\") or with long columns (\"tall\")",
    phrase: "{}",
    values: ParamValues::Words(&["wide", "tall"]),
};
const LINE: TuningParam = TuningParam {
    key: "prp_line",
    help: "Probable-prime tests transform at most this many points of a row or a column in local memory",
    phrase: "lines of up to {}",
    values: ParamValues::Numbers(16..=MAX_LINE as u32),
};
const TILES: TuningParam = TuningParam {
    key: "prp_tiles",
    help: "Probable-prime tests use \"large\" tiles, or \"small\" ones, which need fewer registers",
    phrase: "{} tiles",
    values: ParamValues::Words(&["large", "small"]),
};
const GROUPS: TuningParam = TuningParam {
    key: "prp_groups",
    help: "Probable-prime tests divide the carries among this many work-groups per compute unit",
    phrase: "groups per unit: {}",
    values: ParamValues::Numbers(1..=64),
};
const CACHED: TuningParam = TuningParam {
    key: "prp_cached_percent",
    help: "On NVIDIA cards, probable-prime tests ask the L2 cache to keep only this percentage of the transform",
    phrase: "{}% cached",
    values: ParamValues::Numbers(0..=100),
};
pub const PARAMS: &[&TuningParam] = &[&KERNEL, &ARITHMETIC, &SHAPE, &LINE, &TILES, &GROUPS, &CACHED, &LOCAL_KIB];
const MAX_LINE: usize = 4096;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct TransformOptions {
    pub arithmetic: Arithmetic,
    /// Fuses the carry fix-up, which saves a launch in each iteration but needs a fence that only NVIDIA's PTX offers.
    /// The NTT's products then use PTX too.
    pub is_fast: bool,
    pub is_tall: bool,
    pub longest_line: usize,
    pub has_small_tiles: bool,
    /// By default, as many as a compute unit holds at once.
    pub groups_per_unit: Option<usize>,
    /// `None` if it is not set, or if the kernel cannot give a cache policy.
    pub cached_percent: Option<usize>,
    pub local_kib: Option<usize>,
}

pub fn opencl_info<'a>(ctx: &'a DeviceContext) -> Result<&'a DeviceInfo> {
    ctx.device().opencl().context(NEEDS_OPENCL)
}

impl TransformOptions {
    pub fn new(info: &DeviceInfo, choices: &Choices) -> Self {
        let named = Arithmetic::ALL.into_iter().find(|arithmetic| choices.word(&ARITHMETIC) == Some(arithmetic.word()));
        let is_fast = info.takes_ptx && choices.is_fast_or(true);
        Self {
            arithmetic: named.unwrap_or(Arithmetic::default_for(info)),
            is_fast,
            is_tall: choices.word(&SHAPE) == Some("tall"),
            longest_line: choices.number(&LINE).unwrap_or(MAX_LINE),
            has_small_tiles: choices.word(&TILES) == Some("small"),
            groups_per_unit: choices.number(&GROUPS),
            // Cache policies came with Ampere.
            cached_percent: choices.number(&CACHED).filter(|_| is_fast && info.nvidia_generation >= Some(AMPERE)),
            local_kib: choices.number(&LOCAL_KIB),
        }
    }

    pub fn choices(&self) -> Choices {
        Choices::default()
            .with_kernel(self.is_fast)
            .with(&ARITHMETIC, self.arithmetic.word())
            .with(&SHAPE, if self.is_tall { "tall" } else { "wide" })
            .with(&LINE, self.longest_line)
            .with(&TILES, if self.has_small_tiles { "small" } else { "large" })
            .with(&GROUPS, self.groups_per_unit)
            .with(&CACHED, self.cached_percent)
            .with(&LOCAL_KIB, self.local_kib)
    }

    pub fn local_memory(&self, info: &DeviceInfo) -> usize {
        self.local_kib.map_or(info.local_memory, |kib| kib << 10)
    }
}

fn with_line(shape: &str, line: usize) -> Choices {
    Choices::default().with(&SHAPE, shape).with(&LINE, line)
}

fn in_each_arithmetic(shapes: impl IntoIterator<Item = Choices>) -> Vec<Choices> {
    let in_each = |shape: Choices| Arithmetic::ALL.map(|arithmetic| shape.clone().with(&ARITHMETIC, arithmetic.word()));
    shapes.into_iter().flat_map(in_each).collect()
}

fn other_shapes() -> [Choices; 3] {
    [with_line("tall", MAX_LINE), Choices::default().with_kernel(false), with_line("wide", 1024)]
}

/// The arithmetic matters most, so the first round is short, and only its winner is tried in other shapes.
pub fn candidates() -> Vec<Choices> {
    in_each_arithmetic([Choices::default(), Choices::default().with(&TILES, "small")])
}

pub fn further_candidates() -> Vec<Choices> {
    let small = with_line("tall", 1024).with(&TILES, "small");
    let rarer = [with_line("tall", 1024), with_line("wide", 512), with_line("tall", 512), small];
    in_each_arithmetic(other_shapes().into_iter().chain(rarer))
}

pub fn refinements(best: &Choices) -> Vec<Choices> {
    let groups = [1, 2, 3, 4, 8, 16].map(|groups| Choices::default().with(&GROUPS, groups));
    let policies = [0, 50].map(|percent| Choices::default().with(&CACHED, percent));
    other_shapes().into_iter().chain(policies).chain(groups).map(|change| change.or(best)).collect()
}

/// A compiler that fails at one arithmetic may manage the other.
pub fn last_resorts() -> Vec<Choices> {
    in_each_arithmetic([Choices::default().with_kernel(false)])
}

pub fn smallest() -> Choices {
    Choices::default().with(&LINE, 512).with(&TILES, "small")
}
