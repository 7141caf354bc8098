//! Temperature and power, and the guard that rests a hot GPU. It only ever reads.

use super::control::Control;
use crate::{config::GpuSettings, opencl::PciAddress, status::Reading};
use nvml_wrapper::{Nvml, enum_wrappers::device::TemperatureSensor};
use std::{
    fs, io,
    path::{Path, PathBuf},
    sync::{Arc, LazyLock, atomic::Ordering::Relaxed},
    thread,
    time::Duration,
};
use tracing::{info, warn};

const READ_EVERY: Duration = Duration::from_secs(1);

static NVML: LazyLock<Option<Nvml>> =
    LazyLock::new(|| Nvml::builder().lib_path("libnvidia-ml.so.1".as_ref()).init().ok());

pub struct Sensors {
    nvml: Option<nvml_wrapper::Device<'static>>,
    hwmon: PathBuf,
}

impl Sensors {
    pub fn of(pci: PciAddress) -> Self {
        let nvml = NVML.as_ref().and_then(|nvml| nvml.device_by_pci_bus_id(pci.to_string()).ok());
        Self { nvml, hwmon: format!("/sys/bus/pci/devices/{pci}/hwmon").into() }
    }

    pub fn read(&self) -> Reading {
        let Some(card) = &self.nvml else { return read_hwmon(&self.hwmon) };
        Reading {
            celsius: card.temperature(TemperatureSensor::Gpu).ok().map(f64::from),
            watts: card.power_usage().ok().map(|milliwatts| f64::from(milliwatts) / 1e3),
        }
    }
}

fn read_hwmon(hwmon: &Path) -> Reading {
    let value = |name: &str| {
        let mut chips = fs::read_dir(hwmon).ok()?.flatten();
        chips.find_map(|chip| fs::read_to_string(chip.path().join(name)).ok()?.trim().parse::<f64>().ok())
    };
    Reading {
        celsius: value("temp1_input").map(|millidegrees| millidegrees / 1e3),
        watts: value("power1_average").or_else(|| value("power1_input")).map(|microwatts| microwatts / 1e6),
    }
}

/// A thread for each card, because reading a hung card can hang too.
pub(super) fn watch(control: &Arc<Control>) -> io::Result<()> {
    let (Some(pci), control) = (control.device.pci(), control.clone()) else { return Ok(()) };
    let watching = move || {
        let sensors = Sensors::of(pci);
        if sensors.read().celsius.is_none() {
            warn!("{} has no temperature that can be read, so nothing guards it", control.device);
        }
        while !control.stop.load(Relaxed) {
            guard(&control, sensors.read());
            thread::sleep(READ_EVERY);
        }
    };
    thread::Builder::new().name("sensors".into()).spawn(watching).map(drop)
}

/// Without a reading, a hot card stays at rest and a cool one goes on.
fn guard(control: &Control, reading: Reading) {
    control.stats.set_reading(reading);
    let (Some(celsius), GpuSettings { pause_celsius, resume_celsius, .. }) =
        (reading.celsius, control.orders.lock().gpu)
    else {
        return;
    };
    if celsius >= pause_celsius && !control.too_hot.swap(true, Relaxed) {
        warn!("{} is at {celsius:.0} °C; resting it until it is down to {resume_celsius:.0} °C", control.device);
    } else if celsius <= resume_celsius && control.too_hot.swap(false, Relaxed) {
        info!("{} has cooled to {celsius:.0} °C and mines again", control.device);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{device::Device, status::DeviceStats};

    #[test]
    fn the_guard_pauses_and_resumes_on_hwmon_readings() {
        let hwmon = tempfile::tempdir().unwrap();
        let chip = hwmon.path().join("hwmon3");
        fs::create_dir(&chip).unwrap();
        fs::write(chip.join("power1_average"), "215000000\n").unwrap();
        let control =
            Control::new(Device::cpu(None), DeviceStats::new("a".into(), "b".into(), None), Default::default());

        let rests = ["85000", "90000", "85000", "unreadable", "80000"].map(|text| {
            fs::write(chip.join("temp1_input"), text).unwrap();
            guard(&control, read_hwmon(hwmon.path()));
            control.too_hot.load(Relaxed)
        });
        assert_eq!(rests, [false, true, true, true, false]);
        assert_eq!(control.stats.snapshot().reading, Reading { celsius: Some(80.0), watts: Some(215.0) });
    }
}
