//! `reaperd devices`

use super::output::{say, say_json};
use crate::{
    opencl,
    rig::{Device, DeviceSelector, Sensors},
    status::Reading,
    util::text,
};
use anyhow::Result;
use serde::Serialize;
use tracing::warn;

#[derive(clap::Args)]
pub struct Args {
    /// Print one JSON array
    #[arg(long)]
    json: bool,
    /// For the daemon, which asks before a restart. The sensors of a hung card may hang too.
    #[arg(long, hide = true)]
    no_sensors: bool,
}

#[derive(Serialize)]
struct Row {
    id: String,
    name: String,
    /// Whether `devices = ["gpu"]` takes it.
    gpu: bool,
    /// The N of "gpu:N".
    gpu_number: Option<usize>,
    /// Why `devices = ["gpu"]` does not take this GPU.
    left_out: Option<String>,
    pci: Option<String>,
    platform: Option<String>,
    driver: Option<String>,
    compute_units: Option<usize>,
    memory_bytes: Option<u64>,
    local_memory_bytes: Option<usize>,
    #[serde(flatten)]
    reading: Reading,
}

impl Row {
    fn new(device: Device, reads_sensors: bool) -> Self {
        let info = device.opencl();
        Self {
            id: device.id(),
            name: device.name(),
            gpu: DeviceSelector::AllGpus.selects(&device),
            gpu_number: info.and_then(|info| info.gpu_number),
            left_out: info.and_then(|info| info.left_out.clone()),
            pci: device.pci().map(|pci| pci.to_string()),
            platform: info.map(|info| info.platform.clone()),
            driver: info.map(|info| info.driver.clone()),
            compute_units: info.map(|info| info.reported_units),
            memory_bytes: info.map(|info| info.memory),
            local_memory_bytes: info.map(|info| info.local_memory),
            reading: device.pci().filter(|_| reads_sensors).map(|pci| Sensors::of(pci).read()).unwrap_or_default(),
        }
    }
}

pub fn run(args: Args) -> Result<()> {
    let inventory = opencl::discover();
    let devices = inventory.devices.into_iter().map(Device::OpenCl).chain([Device::cpu(Default::default())]);
    let rows = Vec::from_iter(devices.map(|device| Row::new(device, !args.no_sensors)));
    for problem in inventory.problems.into_iter().chain(inventory.hidden_card).chain(opencl::access_hints()) {
        warn!("{problem}");
    }
    if !rows.iter().any(|row| row.gpu) {
        warn!(
            "no GPU was found; install the card's OpenCL driver and ocl-icd-libopencl1, or give a listed device to --device"
        );
    }
    if args.json {
        return say_json(&rows);
    }
    for row in rows {
        let details = [
            Some(row.name),
            row.pci.map(|pci| format!("PCI {pci}")),
            row.memory_bytes.map(|bytes| format!("{:.1} GiB", bytes as f64 / f64::from(1 << 30))),
            row.platform.zip(row.driver).map(|(platform, driver)| format!("{platform} {driver}")),
            Some(row.reading.to_string()).filter(|reading| !reading.is_empty()),
        ];
        let details = text::printable(&Vec::from_iter(details.into_iter().flatten()).join(", "), 400);
        say!("{:<11} {:<6} {details}", row.id, row.gpu_number.map_or(String::new(), |number| format!("GPU {number}")))?;
        row.left_out.map_or(Ok(()), |reason| say!("{:<18} \"gpu\" leaves it out, because {reason}", ""))?;
    }
    Ok(())
}
