//! One exponent at one length of each transform, as the tuner times it.

use crate::{
    compute::{Problem, Variant, Workload},
    mersenne::arith::{
        ModArith, Transform,
        ibdwt::{Arithmetic, DeviceArith, Plan, TransformOptions, lengths, opencl_info},
        variant_of,
    },
    opencl::{DeviceInfo, Source},
    rig::{DeviceContext, params::Choices},
    status::Rate,
};
use anyhow::Result;
use std::time::Duration;

/// Only the plan's exponent, lengths and registers count.
pub struct PrpProblem(pub Plan);

impl PrpProblem {
    fn plan(&self, info: &DeviceInfo, choices: &Choices) -> Plan {
        Plan { options: TransformOptions::new(info, choices), ..self.0 }
    }
}

/// Times squarings of register 0 alone. A check's transfers take the host longer than a short span.
pub fn squarings_per_second(arith: &mut dyn ModArith, ctx: &DeviceContext, span: Duration) -> Result<Rate> {
    let mut squarings = 2;
    loop {
        let began = ctx.now();
        arith.square(ctx, 0, squarings)?;
        arith.finish(ctx)?;
        let took = ctx.now() - began;
        if took >= span * 3 / 4 {
            return Ok(Rate(f64::from(squarings) / took.as_secs_f64()));
        }
        squarings = (f64::from(squarings) * span.div_duration_f64(took).min(16.0)).ceil() as u32;
    }
}

impl Problem for PrpProblem {
    fn workload(&self) -> &'static dyn Workload {
        &Transform
    }

    fn size(&self) -> Option<String> {
        let [integers, doubles] = Arithmetic::ALL.map(|arithmetic| lengths::name(self.0.lengths[arithmetic]));
        Some(format!("{integers} words of integers or {doubles} of doubles"))
    }

    fn variant(&self, info: &DeviceInfo, choices: &Choices) -> Result<Variant> {
        variant_of(info, &self.plan(info, choices))
    }

    fn sources(&self, info: &DeviceInfo, choices: &Choices) -> Result<Vec<Source>> {
        self.plan(info, choices).sources(info)
    }

    /// The self-test leaves a dense number in register 0.
    fn rate(&mut self, ctx: &DeviceContext, choices: &Choices, span: Duration) -> Result<Rate> {
        let mut arith = DeviceArith::new(ctx, &self.plan(opencl_info(ctx)?, choices))?;
        let rate = squarings_per_second(&mut arith, ctx, span);
        ctx.release(arith);
        rate
    }
}
