//! A device, and the names that pick one.

use crate::{
    opencl::{DeviceInfo, PciAddress},
    status::DeviceStatus,
    util::text,
};
use rayon::{ThreadPool, ThreadPoolBuildError, ThreadPoolBuilder};
use serde::{Deserialize, Serialize};
use std::{fmt, str::FromStr, sync::Arc, thread};

/// What the config says about the CPU device's threads.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Threads {
    /// `None` for one thread per core.
    pub count: Option<usize>,
    /// The threads' nice value, from 0 to 19.
    pub niceness: i32,
}

/// The threads of the CPU device. They end when the pool is dropped.
pub fn thread_pool(name: &'static str, threads: usize, niceness: i32) -> Result<ThreadPool, ThreadPoolBuildError> {
    let lower_priority = move |_| {
        if niceness > 0 {
            // SAFETY: the call has no preconditions. On Linux, it affects only the calling thread.
            unsafe { libc::setpriority(libc::PRIO_PROCESS, 0, niceness) };
        }
    };
    let builder = ThreadPoolBuilder::new().num_threads(threads).thread_name(move |index| format!("{name}-{index}"));
    // Without a handler, a panic in a spawned job would abort the process.
    builder.start_handler(lower_priority).panic_handler(drop).build()
}

#[derive(Clone, Debug)]
#[expect(clippy::large_enum_variant, reason = "a rig has few devices")]
pub enum Device {
    Cpu { threads: usize, niceness: i32 },
    OpenCl(DeviceInfo),
}

impl Device {
    pub fn cpu(Threads { count, niceness }: Threads) -> Self {
        Self::Cpu { threads: count.unwrap_or_else(|| thread::available_parallelism().map_or(1, usize::from)), niceness }
    }

    pub fn selector(&self) -> DeviceSelector {
        match self {
            Self::Cpu { .. } => DeviceSelector::Cpu,
            Self::OpenCl(info) => DeviceSelector::OpenCl { platform: info.platform_index, device: info.device_index },
        }
    }

    /// As the config would name it.
    pub fn id(&self) -> String {
        self.selector().to_string()
    }

    pub(super) fn new_status(&self) -> Arc<DeviceStatus> {
        DeviceStatus::new(self.id(), self.name(), self.pci().map(|pci| pci.to_string()))
    }

    pub fn name(&self) -> String {
        match self {
            Self::Cpu { threads: 1, .. } => "1 thread".into(),
            Self::Cpu { threads, .. } => format!("{threads} threads"),
            Self::OpenCl(info) => info.name.clone(),
        }
    }

    pub fn opencl(&self) -> Option<&DeviceInfo> {
        match self {
            Self::Cpu { .. } => None,
            Self::OpenCl(info) => Some(info),
        }
    }

    pub fn pci(&self) -> Option<PciAddress> {
        self.opencl()?.pci
    }
}

impl fmt::Display for Device {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let pci = self.pci().map_or(String::new(), |pci| format!(", PCI {pci}"));
        let driver = self.opencl().map_or(String::new(), |info| format!(", driver {}", info.driver));
        write!(f, "{} ({}{pci}{driver})", self.id(), self.name())
    }
}

/// Devices are equal if the thread that runs one can be kept for the other on a reload.
impl PartialEq for Device {
    fn eq(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Cpu { niceness, .. }, Self::Cpu { niceness: others, .. }) if niceness != others => false,
            _ => self.id() == other.id() && self.name() == other.name(),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum DeviceSelector {
    AllGpus,
    /// Counted from 0 over all platforms.
    NthGpu(usize),
    Cpu,
    OpenCl {
        platform: usize,
        device: usize,
    },
    Pci(PciAddress),
}

/// What a selector can match. Unlike a [`Device`], this can describe a card that only another process sees.
pub struct DeviceNames {
    pub id: DeviceSelector,
    pub gpu_number: Option<usize>,
    pub pci: Option<PciAddress>,
}

impl DeviceNames {
    pub fn include(&self, selector: DeviceSelector) -> bool {
        match selector {
            DeviceSelector::AllGpus => self.gpu_number.is_some(),
            DeviceSelector::NthGpu(number) => self.gpu_number == Some(number),
            DeviceSelector::Pci(address) => self.pci == Some(address),
            DeviceSelector::Cpu | DeviceSelector::OpenCl { .. } => self.id == selector,
        }
    }
}

impl DeviceSelector {
    pub fn names(self, device: &Device) -> bool {
        let gpu_number = device.opencl().and_then(|info| info.gpu_number);
        DeviceNames { id: device.selector(), gpu_number, pci: device.pci() }.include(self)
    }

    /// Whether a task with this name in its list works on the device.
    pub fn selects(self, device: &Device) -> bool {
        self.names(device) && !(self == Self::AllGpus && device.opencl().is_some_and(|info| info.left_out.is_some()))
    }
}

impl FromStr for DeviceSelector {
    type Err = String;

    fn from_str(typed: &str) -> Result<Self, String> {
        let name = typed.trim().to_lowercase();
        let indices = || {
            let (platform, device) = name.strip_prefix("opencl:")?.split_once(':')?;
            Some(Self::OpenCl { platform: platform.parse().ok()?, device: device.parse().ok()? })
        };
        let number = || name.strip_prefix("gpu:").unwrap_or(&name).parse().ok().map(Self::NthGpu);
        match name.as_str() {
            "gpu" => Ok(Self::AllGpus),
            "cpu" => Ok(Self::Cpu),
            _ => indices().or_else(number).or_else(|| name.parse().ok().map(Self::Pci)).ok_or_else(|| {
                format!(
                    "\"{}\" is not a device; use \"gpu\", \"gpu:N\", \"cpu\", \"opencl:P:D\" or a PCI address such \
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
            Self::NthGpu(number) => write!(f, "gpu:{number}"),
            Self::Cpu => f.write_str("cpu"),
            Self::OpenCl { platform, device } => write!(f, "opencl:{platform}:{device}"),
            Self::Pci(address) => address.fmt(f),
        }
    }
}
