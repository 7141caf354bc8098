//! Turns the config's device names into devices.

use super::{Device, DeviceSelector, Threads};
use crate::opencl::{self, DeviceInfo, Inventory};
use anyhow::{Result, bail};
use std::cell::LazyCell;
use tracing::{error, info};

/// The parts of the config that decide which devices are used.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct DeviceRequest {
    pub selectors: Vec<DeviceSelector>,
    pub threads: Threads,
}

#[derive(Default)]
pub struct Selection {
    /// Each device appears once, however often it is named.
    pub devices: Vec<SelectedDevice>,
    /// The names that match nothing, each with an explanation.
    pub missing: Vec<(DeviceSelector, String)>,
}

pub struct SelectedDevice {
    pub device: Device,
    /// The same card as other drivers offer it.
    aliases: Vec<Device>,
}

impl SelectedDevice {
    pub fn matches(&self, selector: DeviceSelector) -> bool {
        selector.names(&self.device) || self.aliases.iter().any(|alias| selector.names(alias))
    }

    fn is(&self, device: &Device) -> bool {
        self.device.id() == device.id() || (device.pci().is_some() && self.device.pci() == device.pci())
    }
}

impl DeviceRequest {
    /// May block in a driver. A name that matches nothing is an error only if no other name matches.
    pub fn select(&self) -> Result<Selection> {
        // Lazy, so that working on the CPU never loads a driver.
        let inventory = LazyCell::new(opencl::discover);
        let mut selection = Selection::default();
        for &selector in &self.selectors {
            let mut matches = match selector {
                DeviceSelector::Cpu => vec![Device::cpu(self.threads)],
                _ => inventory.devices.iter().cloned().map(Device::OpenCl).collect(),
            };
            matches.retain(|device| selector.names(device));
            if matches.is_empty() && !selection.is_missing(selector) {
                selection.missing.push((selector, explain_absence(selector, &inventory)));
            }
            for device in matches {
                match selection.devices.iter_mut().find(|selected| selected.is(&device)) {
                    Some(selected) => selected.aliases.push(device),
                    None => selection.devices.push(SelectedDevice { device, aliases: Vec::new() }),
                }
            }
        }
        if selection.devices.is_empty() {
            bail!(Vec::from_iter(selection.missing.into_iter().map(|(_, problem)| problem)).join(" "));
        }
        Ok(selection)
    }

    /// Also logs the names that match nothing, for a command that has no rig to do that.
    pub fn select_and_report(&self) -> Result<Selection> {
        self.select().inspect(|selection| selection.report_missing(&Selection::default()))
    }
}

impl Selection {
    pub(super) fn of(device: Device) -> Self {
        Self { devices: vec![SelectedDevice { device, aliases: Vec::new() }], missing: Vec::new() }
    }

    pub(super) fn is_missing(&self, selector: DeviceSelector) -> bool {
        self.missing.iter().any(|(missing, _)| *missing == selector)
    }

    pub(super) fn names(&self, selector: DeviceSelector, device: &Device) -> bool {
        self.devices.iter().any(|selected| selected.device == *device && selected.matches(selector))
    }

    pub(super) fn report_missing(&self, before: &Self) {
        for (_, problem) in self.missing.iter().filter(|(selector, _)| !before.is_missing(*selector)) {
            error!("{problem} Going on with the other devices.");
        }
    }

    /// Adds the devices of `later` that are new, and returns whether there were any.
    pub(super) fn add_new(&mut self, later: Self) -> bool {
        let known = self.devices.len();
        for found in later.devices {
            if !self.devices.iter().any(|selected| selected.is(&found.device)) {
                info!("{} has appeared", found.device);
                self.missing.retain(|&(selector, _)| !found.matches(selector));
                self.devices.push(found);
            }
        }
        self.devices.len() > known
    }
}

fn explain_absence(selector: DeviceSelector, inventory: &Inventory) -> String {
    let describe = |info: &DeviceInfo| {
        format!("{}{}", Device::OpenCl(info.clone()), if info.is_gpu { "" } else { ", which is not a GPU" })
    };
    let missing = match selector {
        DeviceSelector::AllGpus => "no GPU was found".into(),
        _ => format!("the device {selector} was not found"),
    };
    let causes = String::from_iter(
        inventory.problems.iter().cloned().chain(opencl::access_hints()).map(|cause| format!("; {cause}")),
    );
    let advice = match inventory.devices.first() {
        Some(first) => format!(
            "OpenCL has {}. To use one, add --device {}, or name it under devices in the config. \
             A card that is not listed needs its OpenCL driver",
            Vec::from_iter(inventory.devices.iter().map(describe)).join("; "),
            first.id()
        ),
        None => "Install the card's OpenCL driver and ocl-icd-libopencl1. To try any job without a card, \
                 install pocl-opencl-icd and add --device opencl:0:0"
            .into(),
    };
    format!("{missing}{causes}. {advice}. Mining and the vanity search can also use --device cpu.")
}
