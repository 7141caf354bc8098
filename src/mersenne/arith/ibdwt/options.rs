//! The choices that shape the transform. Each has a meaning at every length.

use crate::{
    opencl::DeviceInfo,
    rig::{
        DeviceContext,
        params::{Choices, KERNEL, LOCAL_KIB, ParamValues, TuningParam},
    },
    status::Measure,
};
use anyhow::{Context, Result, bail};

pub const MEASURE: Measure = Measure { name: "prp", unit: "step/s" };
pub const NEEDS_OPENCL: &str = "a probable-prime test, like the check of its proof, needs an OpenCL device, which \"cpu\" is not; without a GPU, install pocl-opencl-icd and use opencl:0:0";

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
    help: "Probable-prime tests give each work-item 16 points (\"large\") or 8 (\"small\"), which need fewer registers",
    phrase: "{} tiles",
    values: ParamValues::Words(&["large", "small"]),
};
const GROUPS: TuningParam = TuningParam {
    key: "prp_groups",
    help: "Probable-prime tests divide the carries among this many work-groups per compute unit",
    phrase: "groups per unit: {}",
    values: ParamValues::Numbers(1..=64),
};
pub const PARAMS: &[&TuningParam] = &[&KERNEL, &SHAPE, &LINE, &TILES, &GROUPS, &LOCAL_KIB];
const MAX_LINE: usize = 4096;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct TransformOptions {
    /// Fuses the carry fix-up, which saves a launch in each iteration but needs a fence that only NVIDIA's PTX offers.
    pub is_fast: bool,
    pub is_tall: bool,
    pub longest_line: usize,
    pub has_small_tiles: bool,
    /// By default, as many as a compute unit holds at once.
    pub groups_per_unit: Option<usize>,
    pub local_kib: Option<usize>,
}

pub fn ensure_fp64(info: &DeviceInfo) -> Result<()> {
    info.missing_doubles().map_or(Ok(()), |cause| bail!("a probable-prime test needs doubles, and {cause}"))
}

pub fn fp64_device<'a>(ctx: &'a DeviceContext) -> Result<&'a DeviceInfo> {
    let info = ctx.device().opencl().context(NEEDS_OPENCL)?;
    ensure_fp64(info).map(|()| info)
}

impl TransformOptions {
    pub fn new(info: &DeviceInfo, choices: &Choices) -> Self {
        Self {
            is_fast: info.takes_ptx && choices.is_fast_or(true),
            is_tall: choices.word(&SHAPE) == Some("tall"),
            longest_line: choices.number(&LINE).unwrap_or(MAX_LINE),
            has_small_tiles: choices.word(&TILES) == Some("small"),
            groups_per_unit: choices.number(&GROUPS),
            local_kib: choices.number(&LOCAL_KIB),
        }
    }

    pub fn choices(&self) -> Choices {
        Choices::default()
            .with_kernel(self.is_fast)
            .with(&SHAPE, if self.is_tall { "tall" } else { "wide" })
            .with(&LINE, self.longest_line)
            .with(&TILES, if self.has_small_tiles { "small" } else { "large" })
            .with(&GROUPS, self.groups_per_unit)
            .with(&LOCAL_KIB, self.local_kib)
    }

    pub fn local_memory(&self, info: &DeviceInfo) -> usize {
        self.local_kib.map_or(info.local_memory, |kib| kib << 10)
    }
}

fn with_line(shape: &str, line: usize) -> Choices {
    Choices::default().with(&SHAPE, shape).with(&LINE, line)
}

pub fn candidates() -> Vec<Choices> {
    let small = Choices::default().with(&TILES, "small");
    vec![with_line("tall", MAX_LINE), small, Choices::default().with_kernel(false), with_line("wide", 1024)]
}

pub fn further_candidates() -> Vec<Choices> {
    vec![
        with_line("tall", 1024),
        with_line("wide", 512),
        with_line("tall", 512),
        with_line("tall", 1024).with(&TILES, "small"),
    ]
}

pub fn refinements(best: &Choices) -> Vec<Choices> {
    [1, 2, 3, 4, 8, 16].map(|groups| best.clone().with(&GROUPS, groups)).into()
}

pub fn smallest() -> Choices {
    Choices::default().with(&LINE, 512).with(&TILES, "small")
}
