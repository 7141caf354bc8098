//! The tuning parameters of a mining kernel, and their defaults for a device.

use super::{FIND_CAPACITY, Kernels};
use crate::{
    opencl::{DeviceInfo, Source, cl_file},
    rig::params::{Choices, GROUP_SIZE, KERNEL, LOCAL_KIB, TuningParam},
};
use anyhow::{Result, ensure};
use std::fmt;

#[derive(Clone)]
pub struct KernelConfig {
    pub kernels: &'static dyn Kernels,
    pub is_fast: bool,
    pub group: usize,
    /// Values for the algorithm's own parameters and no others, so that equal kernels compare equal.
    pub own: Choices,
}

impl KernelConfig {
    pub fn new(info: &DeviceInfo, kernels: &'static dyn Kernels, choices: &Choices) -> Result<Self> {
        let mut info = info.clone();
        info.local_memory = choices.local_memory(&info);
        let (info, is_fast) = (&info, choices.is_fast_or(info.is_gpu));
        let own = choices.only(kernels.params()).or(&kernels.defaults(info, is_fast));
        let largest = if info.is_gpu { kernels.groups(&own)[0] } else { 32 };
        let mut config = Self { kernels, is_fast, group: 1, own };
        let fitting = (0..=8).map(|halvings| largest >> halvings).find(|&group| config.in_groups_of(group).fits(info));
        config.group = choices.number(&GROUP_SIZE).or(fitting).unwrap_or(1);
        ensure!(
            config.fits(info),
            "{config} does not fit a device with {} bytes of local memory and groups of up to {}; change work_group_size",
            info.local_memory,
            info.max_group_size
        );
        Ok(config)
    }

    pub fn params(kernels: &dyn Kernels) -> Vec<&'static TuningParam> {
        [&[&KERNEL], kernels.params(), &[&GROUP_SIZE, &LOCAL_KIB]].concat()
    }

    pub fn choices(&self) -> Choices {
        self.own.clone().with_kernel(self.is_fast).with(&GROUP_SIZE, self.group)
    }

    /// The source that every search kernel starts with.
    pub fn common_source(&self, info: &DeviceInfo) -> Source {
        Source::new(info, self.is_fast, self.group)
            .define("FIND_CAPACITY", FIND_CAPACITY as usize)
            .with(&[cl_file!("common/scan.cl"), cl_file!("common/sha256.cl")])
    }

    fn in_groups_of(&self, group: usize) -> Self {
        Self { group, ..self.clone() }
    }

    fn fits(&self, info: &DeviceInfo) -> bool {
        (1..=info.max_group_size).contains(&self.group)
            && self.kernels.local_memory(self).is_some_and(|bytes| bytes <= info.local_memory)
    }
}

impl fmt::Display for KernelConfig {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.choices().describe(&Self::params(self.kernels)))
    }
}
