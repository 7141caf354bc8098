//! The OpenCL host code for Quantus.

use super::{
    constants::FULL_CONSTANTS,
    field::seventh_power,
    kernel_constants,
    reference::{absorbed, add_lanes, mix},
};
use crate::{
    mining::{
        dialect::quantus::{STEPS_PER_LEG, is_on_walk},
        search::{
            Scan,
            gpu::{KernelConfig, Kernels, Plan, launch_sizes},
        },
    },
    opencl::{Arg, Context, DeviceInfo, Error, Event, Kernel, Program, Queue, Result, Source, VOLTA, cl_file},
    rig::params::{Choices, ParamValues, TuningParam},
};
use std::{array, ops::RangeInclusive};

const SEARCH: &str = "quantus_search";
const MAX_LAUNCH: usize = 1 << 30;
/// The lanes that a step of the walk changes after the first mix.
const WALKING_LANES: [usize; 2] = [3, 7];
/// A mix sums 29 terms with its constant, and so wraps about half as often.
const MIX_TERMS: u64 = 29;

const LANE_SUMS: TuningParam = TuningParam {
    key: "lane_sums",
    help: "Quantus's fast kernel lets its sums wrap, which needs a fast dot product of bytes, or splits them",
    phrase: "{} sums",
    values: ParamValues::Words(&["wrapping", "split"]),
};
const MULTIPLIER_REDUCTIONS: TuningParam = TuningParam {
    key: "multiplier_reductions",
    help: "On NVIDIA cards, Quantus's fast kernel reduces no product (0), squares (1) or all (2) on the multiplier",
    phrase: "multiplier reductions {}",
    values: ParamValues::Numbers(0..=2),
};

struct QuantusPlan {
    search: Kernel,
    group: usize,
    sizes: RangeInclusive<u32>,
}

pub struct QuantusKernels;

fn with_sums(wraps: bool) -> Choices {
    Choices::default().with(&LANE_SUMS, if wraps { "wrapping" } else { "split" })
}

/// From Volta on, every NVIDIA card has a dot product of bytes.
fn has_dp4a(info: &DeviceInfo) -> bool {
    info.takes_ptx && info.nvidia_generation >= Some(VOLTA)
}

impl Kernels for QuantusKernels {
    fn source(&self, _: &DeviceInfo, common: Source, KernelConfig { own, .. }: &KernelConfig) -> Source {
        let wraps = own.word(&LANE_SUMS) == Some("wrapping");
        // Split sums wrap in both words.
        let mix_bias = if wraps { MIX_TERMS / 2 } else { MIX_TERMS };
        common
            .define("WRAPPING_SUMS", wraps)
            .define("MULTIPLIER_REDUCTIONS", own.number(&MULTIPLIER_REDUCTIONS).unwrap_or(0))
            .define("MIX_BIAS", mix_bias as usize)
            .with(&[&kernel_constants::source(mix_bias), cl_file!("quantus/goldilocks.cl")])
            .with(&[cl_file!("quantus/poseidon2.cl"), cl_file!("quantus/lazy_products.cl")])
            .with(&[
                cl_file!("quantus/lazy_sums.cl"),
                cl_file!("quantus/lazy_poseidon2.cl"),
                cl_file!("quantus/search.cl"),
            ])
    }

    fn plan(&self, context: &Context, program: &Program, config: &KernelConfig) -> Result<Box<dyn Plan>> {
        let sizes = launch_sizes(&context.device, config.group, MAX_LAUNCH);
        Ok(Box::new(QuantusPlan { search: program.kernel(SEARCH)?, group: config.group, sizes }))
    }

    fn groups(&self, _: &Choices) -> &'static [usize] {
        &[128, 64, 256]
    }

    fn params(&self) -> &'static [&'static TuningParam] {
        &[&LANE_SUMS, &MULTIPLIER_REDUCTIONS]
    }

    /// The plain kernel has neither choice.
    fn defaults(&self, info: &DeviceInfo, is_fast: bool) -> Choices {
        let fast = with_sums(has_dp4a(info)).with(&MULTIPLIER_REDUCTIONS, info.takes_ptx.then_some(1));
        if is_fast { fast } else { Choices::default() }
    }

    fn variants(&self) -> Vec<Choices> {
        [true, false].map(with_sums).into()
    }

    fn refinements(&self, info: &DeviceInfo) -> Vec<Choices> {
        (0..=2).filter(|_| info.takes_ptx).map(|count| Choices::default().with(&MULTIPLIER_REDUCTIONS, count)).collect()
    }

    fn smallest(&self) -> Choices {
        with_sums(false)
    }
}

/// The `Walk` of `cl/quantus/search.cl`.
fn walk_words(leg: &Scan) -> Vec<u32> {
    let state = absorbed(&leg.header.with_nonce(leg.first_nonce));
    let mixed = add_lanes(mix(state), &FULL_CONSTANTS[0]);
    let powers = array::from_fn(|i| if WALKING_LANES.contains(&i) { mixed[i] } else { seventh_power(mixed[i]) });
    let words = [state, powers].into_iter().flatten().flat_map(|lane| [lane as u32, (lane >> 32) as u32]);
    [leg.first_nonce, leg.count].into_iter().chain(words).collect()
}

impl Plan for QuantusPlan {
    fn launch_sizes(&self) -> RangeInclusive<u32> {
        self.sizes.clone()
    }

    unsafe fn launch(&self, queue: &Queue, _: usize, scan: &Scan, [own, finds]: [Arg; 2]) -> Result<Event> {
        let mut last = Err(Error::Arguments { kernel: SEARCH, problem: "they have no nonces on the walk".into() });
        for leg in scan.split_at_multiples(STEPS_PER_LEG).filter(|leg| is_on_walk(&leg.header)) {
            let walk = walk_words(&leg);
            // SAFETY: the kernel writes only the finds, for which the caller vouches.
            last = Ok(unsafe {
                queue.launch(&self.search, leg.count as usize, self.group, &[own, finds, Arg::words(&walk)])
            }?);
        }
        last
    }
}
