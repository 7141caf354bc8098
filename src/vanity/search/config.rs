//! The tuning parameters of the vanity kernel, and their defaults for a device.

use super::backend::{FIND_CAPACITY, Geometry};
use crate::{
    compute::{IN_FLIGHT, Tunable, Variant},
    opencl::{DeviceInfo, Shuffles, Source, cl_file},
    rig::params::{Choices, GROUP_SIZE, KERNEL, ParamValues, TuningParam},
    status::Measure,
    vanity::{
        address::Kind,
        prefix::{Form, REGION_BUCKETS},
    },
};
use anyhow::{Result, ensure};
use std::fmt;

pub const MEASURE: Measure = Measure { name: "vanity", unit: "key/s" };

const PAIRS: TuningParam = TuningParam {
    key: "vanity_pairs",
    help: "The vanity search shares one inversion among this many pairs of points",
    phrase: "{} pairs for each inversion",
    values: ParamValues::Numbers(2..=2048),
};
const CENTRE: TuningParam = TuningParam {
    key: "vanity_centre",
    help: "Where each work-item of the vanity search keeps its point while it hashes",
    phrase: "centre in {}",
    values: ParamValues::Words(&["registers", "memory"]),
};
const PARAMS: &[&TuningParam] = &[&KERNEL, &PAIRS, &CENTRE, &GROUP_SIZE];

/// A lane keeps a running product for each pair.
pub const PRODUCT_BYTES: usize = 32;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct KernelConfig {
    pub is_fast: bool,
    pub pairs: usize,
    pub reloads_centre: bool,
    pub group: usize,
}

impl KernelConfig {
    pub fn new(info: &DeviceInfo, choices: &Choices) -> Result<Self> {
        let config = Self {
            is_fast: choices.is_fast_or(info.is_gpu),
            // 512 pairs for each inversion would take twice the memory, and gain only 0.4% on an H100 or H200.
            pairs: choices.number(&PAIRS).unwrap_or(256),
            // The registers that this frees double the waves on GCN cards, and prevent a spill on Intel's.
            reloads_centre: choices.word(&CENTRE).map_or(info.is_gpu && !info.takes_ptx, |place| place == "memory"),
            group: choices.number(&GROUP_SIZE).unwrap_or(if info.is_gpu { 256 } else { 8 }.min(info.max_group_size)),
        };
        ensure!(
            (1..=info.max_group_size).contains(&config.group) && config.geometry(info).max_lanes > 0,
            "{config} does not fit the device's memory, or its groups of up to {}; change work_group_size or \
             vanity_pairs",
            info.max_group_size
        );
        Ok(config)
    }

    pub fn choices(&self) -> Choices {
        let choices = Choices::default().with_kernel(self.is_fast).with(&PAIRS, self.pairs);
        choices.with(&CENTRE, if self.reloads_centre { "memory" } else { "registers" }).with(&GROUP_SIZE, self.group)
    }

    /// The lanes fill the device, unless their products would take over half of its memory.
    pub fn geometry(&self, info: &DeviceInfo) -> Geometry {
        let groups = info.compute_units.max(1) * if info.is_gpu { 512usize } else { 16 }.div_ceil(self.group);
        let room = info.max_allocation.min(info.usable_memory() / 2 / IN_FLIGHT as u64) as usize;
        let max_lanes = self.group * groups.min(room / (self.group * self.pairs * PRODUCT_BYTES));
        Geometry { pairs: self.pairs as u32, group: self.group as u32, max_lanes: max_lanes as u32, slots: IN_FLIGHT }
    }

    pub fn field_source(&self, info: &DeviceInfo) -> Source {
        Source::new(info, self.is_fast, self.group)
            .define("IS_INTEL", info.shuffles == Some(Shuffles::Intel))
            .with(&[cl_file!("vanity/carries.cl"), cl_file!("vanity/field.cl")])
    }

    pub fn source(&self, info: &DeviceInfo, Form { kind, has_patterns }: Form) -> Source {
        self.field_source(info)
            .define("UNCOMPRESSED", kind == Kind::Uncompressed)
            .define("P2SH", kind == Kind::Nested)
            .define("BECH32", kind == Kind::Bech32)
            .define("PATTERNS", has_patterns)
            .define("PAIRS", self.pairs)
            .define("RELOADS", self.reloads_centre)
            .define("REGION_BUCKETS", REGION_BUCKETS)
            .define("FIND_CAPACITY", FIND_CAPACITY)
            .with(&[cl_file!("common/sha256.cl"), cl_file!("vanity/sha256.cl"), cl_file!("vanity/ripemd160.cl")])
            .with(&[cl_file!("vanity/hash160.cl"), cl_file!("vanity/ranges.cl"), cl_file!("vanity/patterns.cl")])
            .with(&[cl_file!("vanity/search.cl")])
    }
}

impl fmt::Display for KernelConfig {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.choices().describe(PARAMS))
    }
}

pub struct VanitySearch;

impl Tunable for VanitySearch {
    fn measure(&self) -> Measure {
        MEASURE
    }

    fn params(&self) -> Vec<&'static TuningParam> {
        PARAMS.into()
    }

    fn variant(&self, info: &DeviceInfo, choices: &Choices) -> Result<Variant> {
        Ok(Variant::new(KernelConfig::new(info, choices)?.choices(), PARAMS))
    }

    fn candidates(&self, _: &DeviceInfo) -> Vec<Choices> {
        let fast = ["registers", "memory"].map(|place| Choices::default().with_kernel(true).with(&CENTRE, place));
        fast.into_iter().chain([Choices::default().with_kernel(false)]).collect()
    }

    fn refinements(&self, _: &DeviceInfo, best: &Choices) -> Vec<Choices> {
        let groups = [1, 3, 4].map(|halves| best.scaled(&GROUP_SIZE, halves));
        groups.into_iter().chain([1, 4].map(|halves| best.scaled(&PAIRS, halves))).collect()
    }

    fn smallest(&self) -> Choices {
        Choices::default().with(&PAIRS, 32).with(&CENTRE, "memory").with(&GROUP_SIZE, 64)
    }

    /// Fewer pairs need less memory.
    fn may_fall_back(&self, _: &anyhow::Error) -> bool {
        true
    }
}
