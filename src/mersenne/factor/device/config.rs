//! The choices that shape the kernels, and their defaults for a device.

use super::Arithmetic;
use crate::{
    compute::{Tunable, Variant},
    mersenne::factor::{assignment::MEASURE, level::CLASSES},
    opencl::{DeviceInfo, Source, cl_file},
    rig::params::{Choices, GROUP_SIZE, KERNEL, LOCAL_KIB, ParamValues, TuningParam},
    status::Measure,
};
use anyhow::{Result, bail, ensure};
use std::fmt;

pub const ARITHMETIC: TuningParam = TuningParam {
    key: "factor_arithmetic",
    help: "Trial factoring: \"doubles\" uses the FP64 units from 64 to 80 bits, which pays only where they are fast",
    phrase: "{}",
    values: ParamValues::Words(&["integers", "doubles"]),
};
pub const SIEVE_KIB: TuningParam = TuningParam {
    key: "sieve_kib",
    help: "Trial factoring sieves in this many KiB of local memory per work-group",
    phrase: "a sieve of {} KiB",
    values: ParamValues::Numbers(1..=192),
};
pub const SIEVE_DEPTH: TuningParam = TuningParam {
    key: "sieve_depth",
    help: "Trial factoring sieves with the primes below 2 to this power",
    phrase: "primes below 2^{}",
    values: ParamValues::Numbers(8..=24),
};
const PARAMS: &[&TuningParam] = &[&KERNEL, &ARITHMETIC, &SIEVE_KIB, &SIEVE_DEPTH, &GROUP_SIZE, &LOCAL_KIB];

pub const NEEDS_OPENCL: &str = "trial factoring needs an OpenCL device, which \"cpu\" is not; without a GPU, install pocl-opencl-icd and use opencl:0:0";
pub const FIND_CAPACITY: usize = 256;
/// The work-items that share a sieving prime, as `LANE_GROUP_SIZE` in `sieve.cl`.
const LANE_GROUP: usize = 32;
/// Local memory for the kernel's counters, and for what a driver adds.
const SPARE_BYTES: usize = 64;
/// Group sizes with the KiB of their sieves. Two such groups fill the local memory of a compute unit that has 227 KiB,
/// 100 KiB or 64 KiB.
const SHAPES: [(usize, usize); 3] = [(512, 80), (512, 22), (256, 18)];

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct KernelConfig {
    pub is_fast: bool,
    pub uses_doubles: bool,
    pub sieve_kib: usize,
    pub sieve_depth: usize,
    pub group: usize,
}

impl KernelConfig {
    pub fn new(info: &DeviceInfo, choices: &Choices) -> Result<Self> {
        // Hopper has full-speed FP64 units, and local memory for two large groups on each compute unit.
        let is_hopper = info.is_hopper();
        let (default_group, default_kib) = match info.is_gpu {
            _ if is_hopper => (512, 80),
            true => (256.min(info.max_group_size / LANE_GROUP * LANE_GROUP).max(LANE_GROUP), 32),
            false => (LANE_GROUP, 16),
        };
        let mut config = Self {
            is_fast: choices.is_fast_or(info.is_gpu),
            uses_doubles: choices.word(&ARITHMETIC).map_or(is_hopper, |arithmetic| arithmetic == "doubles"),
            sieve_kib: 0,
            sieve_depth: 0,
            group: choices.number(&GROUP_SIZE).unwrap_or(default_group).next_multiple_of(LANE_GROUP),
        };
        let local_memory = choices.local_memory(info);
        let room = local_memory.saturating_sub(config.local_memory()) >> 10;
        config.sieve_kib = choices.number(&SIEVE_KIB).unwrap_or(default_kib.min(room).max(1));
        // A larger prime would hit too few segments to be worth a visit in each.
        let default_depth = config.segment_bits().ilog2() as usize + if info.is_gpu { 3 } else { 0 };
        config.sieve_depth = choices.number(&SIEVE_DEPTH).unwrap_or(default_depth);
        if let Some(cause) = info.missing_doubles().filter(|_| config.uses_doubles) {
            bail!("{cause}; change factor_arithmetic");
        }
        ensure!(
            config.group <= info.max_group_size && config.local_memory() <= local_memory,
            "{config} does not fit a device with {local_memory} bytes of local memory and groups of up to {}; change \
             work_group_size or sieve_kib",
            info.max_group_size
        );
        Ok(config)
    }

    pub fn choices(&self) -> Choices {
        Choices::default()
            .with_kernel(self.is_fast)
            .with(&ARITHMETIC, if self.uses_doubles { "doubles" } else { "integers" })
            .with(&SIEVE_KIB, self.sieve_kib)
            .with(&SIEVE_DEPTH, self.sieve_depth)
            .with(&GROUP_SIZE, self.group)
    }

    pub fn arithmetic(&self, bitlo: u32) -> Arithmetic {
        let integers = if self.is_fast { Arithmetic::Floats } else { Arithmetic::ThreeLimbs };
        if self.uses_doubles { Arithmetic::Doubles } else { integers }.or_limbs_at(bitlo)
    }

    /// Without a choice of doubles that has no effect at this level.
    pub fn at_level(self, bitlo: u32) -> Self {
        Self { uses_doubles: self.arithmetic(bitlo) == Arithmetic::Doubles, ..self }
    }

    pub fn segment_bits(&self) -> u32 {
        (self.sieve_kib << 13) as u32
    }

    fn chunk_words(&self) -> usize {
        (4 * self.group).min(2048)
    }

    /// A fifth of a chunk's candidates, which is a little more than primes below 2^20 leave.
    fn list_length(&self) -> usize {
        self.chunk_words() * 13 / 2
    }

    fn local_memory(&self) -> usize {
        (self.sieve_kib << 10) + 2 * self.list_length() + SPARE_BYTES
    }

    /// The source of the modular arithmetic, without the kernels.
    pub fn arithmetic_source(&self, info: &DeviceInfo, arithmetic: Arithmetic) -> Source {
        arithmetic.add_to(Source::new(info, self.is_fast, self.group).define("CLASSES", CLASSES as usize))
    }

    pub fn source(&self, info: &DeviceInfo, arithmetic: Arithmetic) -> Source {
        self.arithmetic_source(info, arithmetic)
            .define("SEGMENT_WORDS", self.segment_bits() as usize / 32)
            .define("CHUNK_WORDS", self.chunk_words())
            .define("LIST_LENGTH", self.list_length())
            .define("FIND_CAPACITY", FIND_CAPACITY)
            .with(&[cl_file!("factor/sieve_init.cl"), cl_file!("factor/sieve.cl"), cl_file!("factor/search.cl")])
    }
}

impl fmt::Display for KernelConfig {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.choices().describe(PARAMS))
    }
}

fn with_each_arithmetic(choices: Choices) -> [Choices; 2] {
    ["integers", "doubles"].map(|word| choices.clone().with(&ARITHMETIC, word))
}

pub struct TrialFactoring;

impl Tunable for TrialFactoring {
    fn measure(&self) -> Measure {
        MEASURE
    }

    fn params(&self) -> Vec<&'static TuningParam> {
        PARAMS.into()
    }

    fn variant(&self, info: &DeviceInfo, choices: &Choices) -> Result<Variant> {
        Ok(Variant::new(KernelConfig::new(info, choices)?.choices().or(&choices.only(&[&LOCAL_KIB])), PARAMS))
    }

    fn candidates(&self, info: &DeviceInfo) -> Vec<Choices> {
        let shapes = SHAPES.map(|(group, kib)| Choices::default().with(&GROUP_SIZE, group).with(&SIEVE_KIB, kib));
        let shapes = [Choices::default()].into_iter().chain(shapes.into_iter().filter(|_| info.is_gpu));
        let other_kernel = Choices::default().with_kernel(!info.is_gpu).with(&ARITHMETIC, "integers");
        shapes.flat_map(with_each_arithmetic).chain([other_kernel]).collect()
    }

    /// With doubles, the two kernels differ only under NVIDIA's driver.
    fn further_candidates(&self, info: &DeviceInfo) -> Vec<Choices> {
        Vec::from_iter(info.takes_ptx.then(|| Choices::default().with_kernel(false).with(&ARITHMETIC, "doubles")))
    }

    /// The neighbouring sizes of group and sieve, each at its default depth, and the neighbouring depths.
    fn refinements(&self, _: &DeviceInfo, best: &Choices) -> Vec<Choices> {
        let sizes = [(1, 1), (1, 2), (2, 1), (2, 4), (4, 2), (4, 4)].map(|(group, sieve)| {
            best.scaled(&GROUP_SIZE, group).scaled(&SIEVE_KIB, sieve).with(&SIEVE_DEPTH, None::<usize>)
        });
        let depths = best.number(&SIEVE_DEPTH).into_iter().flat_map(|depth| [depth - 1, depth + 1]);
        sizes.into_iter().chain(depths.map(|depth| best.clone().with(&SIEVE_DEPTH, depth))).collect()
    }

    fn smallest(&self) -> Choices {
        Choices::default().with(&ARITHMETIC, "integers").with(&SIEVE_KIB, 8).with(&GROUP_SIZE, 64)
    }
}
