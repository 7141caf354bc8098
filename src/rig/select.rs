//! Turns the config's device names into devices.

use crate::{
    config::DeviceSelector,
    opencl,
    opencl::{DeviceInfo, Inventory, PciAddress},
};
use anyhow::{Result, bail};
use std::{cell::LazyCell, fmt, thread};
use tracing::error;

#[derive(Clone, Debug)]
pub enum Device {
    Cpu { threads: usize },
    OpenCl(DeviceInfo),
}

impl Device {
    pub fn cpu(threads: Option<usize>) -> Self {
        Self::Cpu { threads: threads.unwrap_or_else(|| thread::available_parallelism().map_or(1, usize::from)) }
    }

    /// As the config would name it.
    pub fn id(&self) -> String {
        match self {
            Self::Cpu { .. } => "cpu".into(),
            Self::OpenCl(info) => format!("opencl:{}:{}", info.platform_index, info.device_index),
        }
    }

    pub fn name(&self) -> String {
        match self {
            Self::Cpu { threads: 1 } => "1 thread".into(),
            Self::Cpu { threads } => format!("{threads} threads"),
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

pub struct Selection {
    /// Each once, however often it is named.
    pub devices: Vec<Device>,
    pub missing: Vec<DeviceSelector>,
}

/// A name that matches nothing is logged as an error, and is fatal only if no other name matches.
pub fn select(selectors: &[DeviceSelector], cpu_threads: Option<usize>) -> Result<Selection> {
    // Lazy, so that mining on the CPU never loads a driver.
    let inventory = LazyCell::new(opencl::discover);
    let (mut devices, mut missing) = (Vec::<Device>::new(), Vec::new());
    for &selector in selectors {
        let matches: Vec<_> = match selector {
            DeviceSelector::Cpu => vec![Device::cpu(cpu_threads)],
            _ => {
                inventory.devices.iter().filter(|info| is_named(info, selector)).cloned().map(Device::OpenCl).collect()
            }
        };
        if matches.is_empty() && !missing.contains(&selector) {
            missing.push(selector);
        }
        for device in matches {
            // Two drivers may offer the same card.
            let is_same =
                |other: &Device| other.id() == device.id() || (other.pci().is_some() && other.pci() == device.pci());
            if !devices.iter().any(is_same) {
                devices.push(device);
            }
        }
    }
    let problems = Vec::from_iter(missing.iter().map(|&selector| explain_absence(selector, &inventory)));
    if devices.is_empty() {
        bail!(problems.join(" "));
    }
    for problem in problems {
        error!("{problem} Going on with the other devices.");
    }
    Ok(Selection { devices, missing })
}

fn is_named(info: &DeviceInfo, selector: DeviceSelector) -> bool {
    match selector {
        DeviceSelector::AllGpus => info.is_gpu,
        DeviceSelector::OpenCl { platform, device } => (info.platform_index, info.device_index) == (platform, device),
        DeviceSelector::Pci(address) => info.pci == Some(address),
        DeviceSelector::Cpu => false,
    }
}

fn explain_absence(selector: DeviceSelector, inventory: &Inventory) -> String {
    let describe = |info: &DeviceInfo| {
        format!("{}{}", Device::OpenCl(info.clone()), if info.is_gpu { "" } else { ", which is not a GPU" })
    };
    let found = inventory.devices.iter().map(describe).chain(inventory.problems.clone()).chain(opencl::access_hints());
    let missing = match selector {
        DeviceSelector::AllGpus => "no GPU was found".into(),
        _ => format!("the device {selector} was not found"),
    };
    format!(
        "{missing}. Found: {}. Install the card's OpenCL driver and ocl-icd-libopencl1, or name a device from \
         `reaperd devices`, such as \"cpu\".",
        Vec::from_iter(found).join("; ")
    )
}
