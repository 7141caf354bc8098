//! One exponent at one length of each transform, as the tuner times it.

use crate::{
    compute::{Problem, Tunable, Variant, Workload},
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

    /// Launching each iteration of a short transform may be slightly faster, but keeps a core of the host busy.
    fn refinements(&self, info: &DeviceInfo, best: &Choices) -> Vec<Choices> {
        let fuses = |choices: &Choices| self.plan(info, choices).shape(info).is_ok_and(|shape| shape.fuses_iterations);
        let mut refinements = Transform.refinements(info, best);
        if fuses(best) {
            refinements.retain(fuses);
        }
        refinements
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::opencl_device;

    #[test]
    fn the_tuner_keeps_the_iterations_of_a_short_transform_fused() {
        let mut info = opencl_device();
        (info.takes_ptx, info.is_gpu, info.compute_units) = (true, true, 128);
        let tries_plain = |exponent: u32, is_fast: bool| {
            let best = Choices::default().with_kernel(is_fast);
            let problem = PrpProblem(Plan::new(exponent, TransformOptions::new(&info, &best)).unwrap());
            let refinements = problem.refinements(&info, &best);
            assert!(!refinements.is_empty());
            refinements.iter().any(|choices| !choices.is_fast_or(true))
        };
        assert!(!tries_plain(6_972_593, true));
        assert!(tries_plain(6_972_593, false));
        assert!(tries_plain(136_279_841, true));
    }
}
