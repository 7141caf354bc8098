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
    /// The GPUs that `"gpu"` leaves out, unless another name selects them.
    pub left_out: Vec<Device>,
    /// What the log says once about those, and about a card that a driver hides.
    notes: Vec<String>,
}

pub struct SelectedDevice {
    pub device: Device,
    /// The same card as other drivers offer it.
    aliases: Vec<Device>,
}

impl SelectedDevice {
    pub fn matches(&self, selector: DeviceSelector) -> bool {
        [&self.device].into_iter().chain(&self.aliases).any(|device| selector.selects(device))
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
            matches.retain(|device| selector.selects(device));
            // Of the drivers that offer one card, the first is used.
            let rank = |info: &DeviceInfo| (info.gpu_number, info.outdated_driver().is_some(), !info.has_vendor_driver);
            matches.sort_by_key(|device| device.opencl().map(rank));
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
        if self.selectors.contains(&DeviceSelector::AllGpus) {
            selection.note_unused_gpus(&inventory);
        }
        Ok(selection)
    }

    /// Also logs the names that match nothing and the GPUs that are left out, for a command that has no rig to do that.
    pub fn select_and_report(&self) -> Result<Selection> {
        self.select().inspect(|selection| selection.report(&Selection::default()))
    }
}

impl Selection {
    pub(super) fn of(device: Device) -> Self {
        Self { devices: vec![SelectedDevice { device, aliases: Vec::new() }], ..Self::default() }
    }

    fn note_unused_gpus(&mut self, inventory: &Inventory) {
        for info in &inventory.devices {
            let device = Device::OpenCl(info.clone());
            if let Some(reason) = &info.left_out
                && self.devices.iter().all(|selected| selected.device != device)
            {
                self.notes.push(format!("\"gpu\" leaves out {device}, because {reason}"));
                // A `[[device]]` section may name the card as the other driver offers it.
                let same_card = self.devices.iter_mut().filter(|selected| selected.is(&device));
                same_card.for_each(|selected| selected.aliases.push(device.clone()));
                self.left_out.push(device);
            }
        }
        self.notes.extend(inventory.hidden_card.clone());
    }

    pub(super) fn is_missing(&self, selector: DeviceSelector) -> bool {
        self.missing.iter().any(|(missing, _)| *missing == selector)
    }

    pub(super) fn names(&self, selector: DeviceSelector, device: &Device) -> bool {
        let is_named = |selected: &SelectedDevice| selector.names(device) || selected.matches(selector);
        self.devices.iter().any(|selected| selected.device == *device && is_named(selected))
    }

    pub(super) fn report(&self, before: &Self) {
        for (_, problem) in self.missing.iter().filter(|(selector, _)| !before.is_missing(*selector)) {
            error!("{problem} Going on with the other devices.");
        }
        self.notes.iter().filter(|note| !before.notes.contains(note)).for_each(|note| info!("{note}"));
    }

    /// Adds the devices of `later` that are new, and returns whether there were any. An integrated GPU that stood in
    /// for them is given up.
    pub(super) fn add_new(&mut self, later: Self) -> bool {
        let known = self.devices.len();
        for found in later.devices {
            if !self.devices.iter().any(|selected| selected.is(&found.device)) {
                info!("{} has appeared", found.device);
                self.missing.retain(|&(selector, _)| !found.matches(selector));
                self.devices.push(found);
            }
        }
        let has_new = self.devices.len() > known;
        if has_new {
            self.devices.retain(|selected| !later.left_out.contains(&selected.device));
            later.notes.iter().filter(|note| !self.notes.contains(note)).for_each(|note| info!("{note}"));
            (self.left_out, self.notes) = (later.left_out, later.notes);
        }
        has_new
    }
}

fn explain_absence(selector: DeviceSelector, inventory: &Inventory) -> String {
    let describe = |info: &DeviceInfo| {
        let device = Device::OpenCl(info.clone());
        match &info.left_out {
            Some(reason) => format!("{device}, which \"gpu\" leaves out because {reason}"),
            None if info.is_gpu => device.to_string(),
            None => format!("{device}, which is not a GPU"),
        }
    };
    let missing = match selector {
        DeviceSelector::AllGpus => "no GPU was found".into(),
        _ => format!("the device {selector} was not found"),
    };
    let causes = inventory.problems.iter().chain(&inventory.hidden_card).cloned().chain(opencl::access_hints());
    let causes = String::from_iter(causes.map(|cause| format!("; {cause}")));
    let listed = Vec::from_iter(inventory.devices.iter().map(describe)).join("; ");
    let advice = match inventory.devices.iter().find(|info| info.outdated_driver().is_none()) {
        Some(first) => format!(
            "OpenCL has {listed}. To use one, add --device {}, or name it under devices in the config. \
             A card that is not listed needs its OpenCL driver",
            first.id()
        ),
        None if !listed.is_empty() => format!("OpenCL has {listed}"),
        None => "Install the card's OpenCL driver and ocl-icd-libopencl1. To try any job without a card, \
                 install pocl-opencl-icd and add --device opencl:0:0"
            .into(),
    };
    format!("{missing}{causes}. {advice}. Mining and the vanity search can also use --device cpu.")
}
