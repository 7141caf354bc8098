//! The drivers, each device's limits and sensors, and which devices the jobs are run on.

use super::report::{Finding, Sink};
use crate::{
    cli::rig_config::RigConfig,
    opencl::{self, DeviceInfo},
    rig::{Device, DeviceSelector, Sensors, in_use},
    util::text::bytes,
};
use anyhow::Result;

pub fn examine(rig_config: &RigConfig, named: Vec<DeviceSelector>, sink: Sink) -> Result<()> {
    sink(Finding::Heading("Drivers".into()))?;
    let inventory = opencl::discover();
    for (index, platform) in inventory.platforms.iter().enumerate() {
        sink(Finding::fact(&format!("platform {index}"), platform))?;
    }
    inventory.problems.iter().try_for_each(|problem| sink(Finding::fact("problem", problem)))?;
    inventory.hidden_card.map_or(Ok(()), |hint| sink(Finding::Fix(hint)))?;
    inventory.devices.iter().try_for_each(|info| describe(info, sink))?;

    let (settings, request) = rig_config.request(named)?;
    let selection = match request.select() {
        Ok(selection) => selection,
        Err(error) => return sink(Finding::Fix(error.to_string())),
    };
    selection.missing.into_iter().try_for_each(|(_, problem)| sink(Finding::Fix(problem)))?;
    for selected in selection.devices.iter().filter(|selected| settings.of(selected).is_enabled) {
        let device = &selected.device;
        sink(Finding::Device(device.id(), format!("{} ({})", device.id(), device.name())))?;
        if let Some(other_use) = in_use::describe_other_use(device) {
            sink(Finding::Fix(format!("{other_use}, so its rates are too low; pause that, and run the doctor again")))?;
        }
    }
    Ok(())
}

fn describe(info: &DeviceInfo, sink: Sink) -> Result<()> {
    let device = Device::OpenCl(info.clone());
    sink(Finding::Heading(format!("Device {device}")))?;
    let kind = match (info.gpu_number, &info.left_out) {
        (Some(number), None) => format!("GPU {number}"),
        (Some(number), Some(reason)) => format!("GPU {number}, which \"gpu\" leaves out, because {reason}"),
        (None, _) => "not a GPU".into(),
    };
    let language = info.language.map_or("unknown".into(), |[major, minor]| format!("{major}.{minor}"));
    let free = info.free_memory().map_or(String::new(), |free| format!(", {} free", bytes(free)));
    let (units, group, local) = (info.reported_units, info.max_group_size, bytes(info.reported_local_memory as u64));
    let doubles = if info.has_doubles { "FP64".into() } else { format!("no FP64{}", info.fp64_hint()) };
    [
        ("kind", kind),
        ("driver", format!("{}, OpenCL C {language}", info.platform)),
        ("memory", format!("{}{free}, at most {} in one buffer", bytes(info.memory), bytes(info.max_allocation))),
        ("limits", format!("{units} compute units, groups of up to {group}, {local} of local memory, {doubles}")),
        ("sensors", sensors(&device)),
    ]
    .into_iter()
    .try_for_each(|(label, text)| sink(Finding::fact(label, text)))
}

fn sensors(device: &Device) -> String {
    let reading = device.pci().map(|pci| Sensors::of(pci).read()).unwrap_or_default();
    let parts = [
        Some(reading.temperatures().unwrap_or("no temperature, so heat never rests this device".into())),
        reading.watts.map(|watts| format!("{watts:.0} W")),
        reading.fan_percent.map(|percent| format!("fan at {percent}%")),
        reading.core_mhz.map(|mhz| format!("core at {mhz} MHz")),
        reading.memory_mhz.map(|mhz| format!("memory at {mhz} MHz")),
        reading.busy_percent.map(|percent| format!("{percent}% busy")),
    ];
    Vec::from_iter(parts.into_iter().flatten()).join(", ")
}
