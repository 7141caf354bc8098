//! Which devices mine, and how.

use crate::{
    opencl::PciAddress,
    plumbing::{
        text,
        toml_reader::{ConfigError, Section},
    },
};
use serde::{Deserialize, Serialize};
use std::{fmt, str::FromStr, time::Duration};

pub const GPU_KEYS: &[&str] = &[
    "kernel",
    "work_group_size",
    "pad_layout",
    "lookup_gap",
    "launch_ms",
    "hang_seconds",
    "pause_celsius",
    "resume_celsius",
];

#[derive(Clone, Debug, PartialEq)]
pub struct DeviceSettings {
    pub selectors: Vec<DeviceSelector>,
    pub cpu_threads: Option<usize>,
    pub gpu: GpuSettings,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct GpuSettings {
    pub tuning: TuningChoices,
    pub launch: Duration,
    pub hang_after: Duration,
    pub pause_celsius: f64,
    pub resume_celsius: f64,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum DeviceSelector {
    AllGpus,
    Cpu,
    OpenCl { platform: usize, device: usize },
    Pci(PciAddress),
}

/// Choices that win over the device's defaults. The config and `reaperd tune` both make them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, clap::Args)]
pub struct TuningChoices {
    /// Kernel variant
    #[arg(long)]
    pub kernel: Option<KernelChoice>,
    /// Work-items in a group
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=1024))]
    pub work_group_size: Option<u32>,
    /// How RSHash's pad is stored on the device
    #[arg(long)]
    pub pad_layout: Option<PadLayout>,
    /// scrypt stores every Nth block and recomputes the others
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=16))]
    pub lookup_gap: Option<u32>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum KernelChoice {
    /// Standard OpenCL 1.2, each work-item on its own
    Plain,
    /// Vendor instructions, and work-items arranged to share their memory traffic
    Fast,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum PadLayout {
    /// 4 MiB, two reads a word
    Plain,
    /// 8 MiB, one read a word
    Paired,
    /// As paired, with the 80 KiB that are read most in local memory
    Local,
}

impl TuningChoices {
    pub fn or(self, other: Self) -> Self {
        Self {
            kernel: self.kernel.or(other.kernel),
            work_group_size: self.work_group_size.or(other.work_group_size),
            pad_layout: self.pad_layout.or(other.pad_layout),
            lookup_gap: self.lookup_gap.or(other.lookup_gap),
        }
    }
}

impl Default for GpuSettings {
    fn default() -> Self {
        Self {
            tuning: TuningChoices::default(),
            launch: Duration::from_millis(25),
            hang_after: Duration::from_secs(30),
            pause_celsius: 90.0,
            resume_celsius: 80.0,
        }
    }
}

impl DeviceSettings {
    pub fn read(top: &Section) -> Result<Self, ConfigError> {
        if top.has_numbers("devices") {
            let problem = "a number names no device; write names in quotes, such as [\"opencl:0:0\", \"opencl:0:1\"], as `reaperd devices` lists them";
            return Err(top.error("devices", problem));
        }
        let names = top.texts("devices")?.unwrap_or(vec!["gpu"]);
        if names.is_empty() {
            return Err(top.error("devices", "the list is empty; write [\"gpu\"] or [\"cpu\"]"));
        }
        let selectors = names.into_iter().map(str::parse).collect::<Result<_, String>>();
        Ok(Self {
            selectors: selectors.map_err(|problem| top.error("devices", problem))?,
            cpu_threads: top.section("cpu")?.integer("threads", 1..=1024)?,
            gpu: read_gpu(&top.section("gpu")?)?,
        })
    }
}

fn read_gpu(section: &Section) -> Result<GpuSettings, ConfigError> {
    let default = GpuSettings::default();
    let pause_celsius = section.positive("pause_celsius")?.unwrap_or(default.pause_celsius);
    let resume_celsius = section.positive("resume_celsius")?.unwrap_or(pause_celsius - 10.0);
    if resume_celsius >= pause_celsius {
        return Err(section.error("resume_celsius", format!("it must be below pause_celsius, {pause_celsius}")));
    }
    let kernels = [("plain", KernelChoice::Plain), ("fast", KernelChoice::Fast)];
    let layouts = [("plain", PadLayout::Plain), ("paired", PadLayout::Paired), ("local", PadLayout::Local)];
    Ok(GpuSettings {
        tuning: TuningChoices {
            kernel: section.choice("kernel", &kernels)?,
            work_group_size: section.integer("work_group_size", 1..=1024)?,
            pad_layout: section.choice("pad_layout", &layouts)?,
            lookup_gap: section.integer("lookup_gap", 1..=16)?,
        },
        launch: section.integer("launch_ms", 1..=500)?.map_or(default.launch, Duration::from_millis),
        hang_after: section.seconds("hang_seconds", default.hang_after.as_secs())?,
        pause_celsius,
        resume_celsius,
    })
}

impl FromStr for DeviceSelector {
    type Err = String;

    fn from_str(typed: &str) -> Result<Self, String> {
        let name = typed.trim().to_lowercase();
        let indices = || {
            let (platform, device) = name.strip_prefix("opencl:")?.split_once(':')?;
            Some(Self::OpenCl { platform: platform.parse().ok()?, device: device.parse().ok()? })
        };
        match name.as_str() {
            "gpu" => Ok(Self::AllGpus),
            "cpu" => Ok(Self::Cpu),
            _ => indices().or_else(|| name.parse().ok().map(Self::Pci)).ok_or_else(|| {
                format!(
                    "\"{}\" is not a device; use \"gpu\", \"cpu\", \"opencl:P:D\" or a PCI address such \
                     as \"0000:01:00.0\", as `reaperd devices` lists them",
                    text::printable(typed, 40)
                )
            }),
        }
    }
}

impl fmt::Display for DeviceSelector {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::AllGpus => f.write_str("gpu"),
            Self::Cpu => f.write_str("cpu"),
            Self::OpenCl { platform, device } => write!(f, "opencl:{platform}:{device}"),
            Self::Pci(address) => address.fmt(f),
        }
    }
}
