//! What a job must offer to be tuned and self-tested. Both run under a [`DeviceContext`].

use crate::{
    opencl::DeviceInfo,
    rig::{Device, DeviceContext, params::Choices},
    status::{Measure, Rate},
};
use anyhow::Result;
use std::time::Duration;

/// One way to build a kernel.
#[derive(Clone, PartialEq)]
pub struct Variant {
    pub choices: Choices,
    pub description: String,
}

pub trait Workload: Sync {
    fn measure(&self) -> Measure;
    fn suits(&self, _: &Device) -> bool {
        true
    }
    /// Calls `report` with each variant's description and result. The long test takes every variant.
    fn self_test(
        &'static self,
        ctx: &DeviceContext,
        long: bool,
        report: &mut dyn FnMut(&str, Result<()>) -> Result<()>,
    ) -> Result<()>;
    /// What `tune` tries first, starting with the device's default.
    fn variants(&self, info: &DeviceInfo) -> Result<Vec<Variant>>;
    /// What `tune` tries on top of the best of those.
    fn refinements(&self, info: &DeviceInfo, best: &Variant) -> Result<Vec<Variant>>;
    /// The variant's rate over `span`, if its results are right.
    fn rate(&'static self, ctx: &DeviceContext, variant: &Variant, span: Duration) -> Result<Rate>;
}
