//! The choices that shape a kernel, and their defaults for a device.

use crate::{
    config::{KernelChoice, PadLayout, TuningChoices},
    mining::{
        algorithm::{rshash::gpu as rshash, scrypt::gpu as scrypt},
        pow::Algorithm,
    },
    opencl::DeviceInfo,
};
use anyhow::{Result, ensure};

/// Choices that mean nothing to the algorithm have one fixed value, so equal kernels compare equal.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Tuning {
    pub kernel: KernelChoice,
    pub group: usize,
    pub pad_layout: PadLayout,
    pub lookup_gap: usize,
}

impl Tuning {
    pub fn new(info: &DeviceInfo, algorithm: Algorithm, choices: TuningChoices) -> Result<Self> {
        let kernel = choices.kernel.unwrap_or(if info.is_gpu { KernelChoice::Fast } else { KernelChoice::Plain });
        let mut tuning = Self { kernel, group: 1, pad_layout: PadLayout::Plain, lookup_gap: 1 };
        let preferred_group = match algorithm {
            Algorithm::Rshash => {
                tuning.pad_layout = choices.pad_layout.unwrap_or(rshash::default_layout(info, tuning));
                rshash::preferred_group(tuning.pad_layout)
            }
            Algorithm::Sha256d => 256,
            Algorithm::Scrypt => {
                tuning.lookup_gap = choices.lookup_gap.map_or_else(|| scrypt::default_gap(info), |gap| gap as usize);
                64
            }
        };
        let halvings = (0..=8).map(|n| if info.is_gpu { preferred_group } else { 32 } >> n);
        let fitting =
            halvings.take_while(|&group| group > 0).find(|&group| Self { group, ..tuning }.fits(info, algorithm));
        tuning.group = choices.work_group_size.map_or(fitting.unwrap_or(1), |size| size as usize);
        ensure!(
            tuning.fits(info, algorithm),
            "{} does not fit a device with {} bytes of local memory and groups of up to {}; change work_group_size",
            tuning.describe(algorithm),
            info.local_memory,
            info.max_group_size
        );
        Ok(tuning)
    }

    /// What to try when this fails: the same without the local pad, and then the plain kernel.
    pub fn fallbacks(info: &DeviceInfo, algorithm: Algorithm, choices: TuningChoices) -> Vec<Self> {
        let failed = Self::new(info, algorithm, choices).ok();
        let paired = TuningChoices { pad_layout: Some(PadLayout::Paired), work_group_size: None, ..choices };
        let plain = TuningChoices { kernel: Some(KernelChoice::Plain), ..TuningChoices::default() };
        let was_local = failed.is_some_and(|tuning| tuning.pad_layout == PadLayout::Local);
        let candidates = was_local.then_some(paired).into_iter().chain([plain]);
        candidates
            .filter_map(|choices| Self::new(info, algorithm, choices).ok())
            .filter(|&t| Some(t) != failed)
            .collect()
    }

    pub fn is_fast(self) -> bool {
        self.kernel == KernelChoice::Fast
    }

    fn fits(self, info: &DeviceInfo, algorithm: Algorithm) -> bool {
        let local_memory = match algorithm {
            Algorithm::Rshash => Some(rshash::local_memory(self)),
            Algorithm::Sha256d => Some(0),
            Algorithm::Scrypt => scrypt::local_memory(self),
        };
        (1..=info.max_group_size).contains(&self.group)
            && self.lookup_gap > 0
            && local_memory.is_some_and(|bytes| bytes <= info.local_memory)
    }

    /// Every kernel, layout and gap, each at its default group size.
    pub fn variants(info: &DeviceInfo, algorithm: Algorithm) -> Vec<Self> {
        let mut variants = Vec::new();
        for kernel in [KernelChoice::Fast, KernelChoice::Plain].map(Some) {
            for pad_layout in [PadLayout::Local, PadLayout::Paired, PadLayout::Plain].map(Some) {
                for lookup_gap in [1, 2, 3, 4].map(Some) {
                    let choices = TuningChoices { kernel, pad_layout, lookup_gap, work_group_size: None };
                    variants.extend(Self::new(info, algorithm, choices).ok().filter(|new| !variants.contains(new)));
                }
            }
        }
        variants
    }

    /// This variant at the other group sizes that fit.
    pub fn regrouped(self, info: &DeviceInfo, algorithm: Algorithm) -> Vec<Self> {
        let sizes: &[usize] = match self.pad_layout {
            _ if !info.is_gpu => &[8, 32],
            PadLayout::Local => &[256, 320, 352, 384, 416, 448],
            _ => &[32, 64, 96, 128, 256],
        };
        let others = sizes.iter().map(|&group| Self { group, ..self });
        others.filter(|other| *other != self && other.fits(info, algorithm)).collect()
    }

    pub fn describe(self, algorithm: Algorithm) -> String {
        let detail = match algorithm {
            Algorithm::Rshash => format!(", {:?} pad", self.pad_layout),
            Algorithm::Sha256d => String::new(),
            Algorithm::Scrypt => format!(", lookup gap {}", self.lookup_gap),
        };
        format!("{:?} kernel{detail}, groups of {}", self.kernel, self.group).to_lowercase()
    }
}

impl From<Tuning> for TuningChoices {
    fn from(tuning: Tuning) -> Self {
        Self {
            kernel: Some(tuning.kernel),
            work_group_size: Some(tuning.group as u32),
            pad_layout: Some(tuning.pad_layout),
            lookup_gap: Some(tuning.lookup_gap as u32),
        }
    }
}
