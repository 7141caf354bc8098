//! Which devices mine, and how.

use super::knobs::{Choices, Knob};
use crate::{
    opencl::PciAddress,
    plumbing::{
        text,
        toml_reader::{ConfigError, Section},
    },
};
use std::{fmt, str::FromStr, time::Duration};

pub const GPU_KEYS: &[&str] = &["launch_ms", "hang_seconds", "pause_celsius", "resume_celsius"];

#[derive(Clone, Debug, PartialEq)]
pub struct DeviceSettings {
    pub selectors: Vec<DeviceSelector>,
    pub cpu_threads: Option<usize>,
    pub gpu: GpuSettings,
}

#[derive(Clone, Debug, PartialEq)]
pub struct GpuSettings {
    pub tuning: Choices,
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

impl Default for GpuSettings {
    fn default() -> Self {
        Self {
            tuning: Choices::default(),
            launch: Duration::from_millis(25),
            hang_after: Duration::from_secs(30),
            pause_celsius: 90.0,
            resume_celsius: 80.0,
        }
    }
}

impl DeviceSettings {
    pub fn read(top: &Section, knobs: &[&Knob]) -> Result<Self, ConfigError> {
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
            gpu: read_gpu(&top.section("gpu")?, knobs)?,
        })
    }
}

fn read_gpu(section: &Section, knobs: &[&Knob]) -> Result<GpuSettings, ConfigError> {
    let default = GpuSettings::default();
    let pause_celsius = section.positive("pause_celsius")?.unwrap_or(default.pause_celsius);
    let resume_celsius = section.positive("resume_celsius")?.unwrap_or(pause_celsius - 10.0);
    if resume_celsius >= pause_celsius {
        return Err(section.error("resume_celsius", format!("it must be below pause_celsius, {pause_celsius}")));
    }
    Ok(GpuSettings {
        tuning: Choices::read(section, knobs)?,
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
