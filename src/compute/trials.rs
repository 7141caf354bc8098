//! Times one variant after another, all in one OpenCL context.

use super::{Problem, Variant};
use crate::{
    opencl::Context,
    rig::{DeviceContext, params::Choices},
    status::Rate,
};
use anyhow::Result;
use std::time::Duration;

/// Later trials find the programs and the DAG of earlier ones in the context.
pub struct Trials {
    pub context: Context,
}

#[derive(Clone)]
pub struct Timed {
    pub variant: Variant,
    pub rate: Rate,
}

impl Trials {
    /// The rate that the device would have at full load.
    pub fn time(
        &mut self,
        ctx: &DeviceContext,
        problem: &mut dyn Problem,
        choices: &Choices,
        span: Duration,
    ) -> Result<Rate> {
        let rate = ctx.trial(|ctx| {
            ctx.build_next_in(self.context.clone());
            problem.rate(ctx, choices, span)
        });
        // A kernel that has crashed can leave its whole context unusable.
        if rate.is_err() && !ctx.timed(ctx.settings().build_timeout(), || self.context.is_usable()) {
            let new = ctx.build(|| Ok(ctx.opencl_context(&self.context.device)?))?;
            ctx.release(std::mem::replace(&mut self.context, new));
        }
        Ok(Rate(rate?.0 / ctx.settings().load()))
    }
}

impl Timed {
    /// A later variant must win by `margin`, which stands for the noise between two runs.
    pub fn fastest(timed: impl IntoIterator<Item = Self>, margin: f64) -> Option<Self> {
        timed.into_iter().reduce(|best, next| if next.rate.0 > best.rate.0 * (1.0 + margin) { next } else { best })
    }
}
