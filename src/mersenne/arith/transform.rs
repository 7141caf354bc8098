//! Chooses and builds the transform that a device multiplies with.

use super::{
    ModArith,
    ibdwt::{self, ARITHMETIC, Arithmetic, DeviceArith, MEASURE, PARAMS, Plan, TransformOptions, opencl_info},
};
use crate::{
    compute::{self, FailedCheck, MAX_FAILURES, Tunable, Variant},
    opencl::{self, DeviceInfo},
    rig::{
        DeviceContext,
        params::{Choices, TuningParam},
    },
    status::Measure,
};
use anyhow::Result;
use tracing::error;

/// Typical of the work that GIMPS hands out.
pub const TYPICAL_EXPONENT: u32 = 136_279_841;
/// For a CPU, which needs a good part of a second for each iteration of the typical exponent.
const SMALL_EXPONENT: u32 = 44_497;

/// The exponent at which variants are compared and tested.
pub fn typical_exponent(info: &DeviceInfo) -> u32 {
    if info.is_gpu { TYPICAL_EXPONENT } else { SMALL_EXPONENT }
}

/// The transform for this plan, once it has passed its self-test. A fallback may have given it the other arithmetic.
pub fn build(ctx: &DeviceContext, plan: &Plan) -> Result<(Arithmetic, Box<dyn ModArith>)> {
    let info = opencl_info(ctx)?;
    // A stray fault in the self-test is no worse than one in the work, so it takes as many in a row to give up.
    let tested = |options: TransformOptions| {
        let plan = Plan { options, ..*plan };
        for _ in 1..MAX_FAILURES {
            match DeviceArith::new(ctx, &plan) {
                Err(cause) if cause.is::<FailedCheck>() => error!("{}: {cause:#}", ctx.device()),
                built => return built,
            }
        }
        DeviceArith::new(ctx, &plan)
    };
    let chosen = |choices: &Choices| tested(TransformOptions::new(info, choices));
    let built = match plan.may_fall_back {
        true => compute::build_checked(&Transform, ctx.device(), &plan.options.choices(), chosen),
        false => tested(plan.options),
    }?;
    Ok((built.config.arithmetic, Box::new(built)))
}

pub fn variant_of(info: &DeviceInfo, plan: &Plan) -> Result<Variant> {
    let (choices, config) = (plan.options.choices(), plan.shape(info)?);
    Ok(Variant { description: format!("{} ({config})", choices.describe(PARAMS)), key: format!("{config:?}"), choices })
}

pub struct Transform;

impl Tunable for Transform {
    fn measure(&self) -> Measure {
        MEASURE
    }

    fn params(&self) -> Vec<&'static TuningParam> {
        PARAMS.into()
    }

    fn variant(&self, info: &DeviceInfo, choices: &Choices) -> Result<Variant> {
        variant_of(info, &Plan::new(typical_exponent(info), TransformOptions::new(info, choices))?)
    }

    fn candidates(&self, _: &DeviceInfo) -> Vec<Choices> {
        ibdwt::candidates()
    }

    fn further_candidates(&self, _: &DeviceInfo) -> Vec<Choices> {
        ibdwt::further_candidates()
    }

    fn refinements(&self, _: &DeviceInfo, best: &Choices) -> Vec<Choices> {
        ibdwt::refinements(best)
    }

    /// What was tuned before there were integers has never been timed against them.
    fn is_settled_by(&self, stored: &Choices) -> bool {
        stored.word(&ARITHMETIC).is_some()
    }

    fn smallest(&self) -> Choices {
        ibdwt::smallest()
    }

    fn last_resorts(&self) -> Vec<Choices> {
        ibdwt::last_resorts()
    }

    /// Any other error comes from the exponent or from a stop.
    fn may_fall_back(&self, error: &anyhow::Error) -> bool {
        error.is::<FailedCheck>() || (error.is::<opencl::Error>() && !opencl::is_out_of_memory(error))
    }
}
