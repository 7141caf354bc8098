//! Temperature and power, and the guard that rests a hot GPU. It only ever reads.

use super::station::Control;
use crate::{
    config::GpuSettings,
    opencl::{PCI_DEVICES, PciAddress},
    status::{DeviceState, Reading},
};
use nvml_wrapper::{Nvml, enum_wrappers::device::TemperatureSensor};
use std::{
    fs, io,
    path::PathBuf,
    sync::{Arc, LazyLock, atomic::Ordering::Relaxed},
    thread,
    time::{Duration, Instant},
};
use tracing::{info, warn};

const READ_EVERY: Duration = Duration::from_secs(1);
/// An idle amdgpu card goes to sleep, and then has no readings until it is given work.
const READS_BEFORE_WAKING: u32 = 30;
const READS_BEFORE_WARNING: u32 = 3;

static NVML: LazyLock<Option<Nvml>> =
    LazyLock::new(|| Nvml::builder().lib_path("libnvidia-ml.so.1".as_ref()).init().ok());

pub struct Sensors {
    nvml: Option<nvml_wrapper::Device<'static>>,
    hwmon: PathBuf,
    /// The energy counter in microjoules, and when it was read.
    last_energy: Option<(f64, Instant)>,
}

impl Sensors {
    pub fn of(pci: PciAddress) -> Self {
        let nvml = NVML.as_ref().and_then(|nvml| nvml.device_by_pci_bus_id(pci.to_string()).ok());
        Self { nvml, hwmon: format!("{PCI_DEVICES}/{pci}/hwmon").into(), last_energy: None }
    }

    pub fn read(&mut self) -> Reading {
        let Some(card) = &self.nvml else { return self.read_hwmon(Instant::now()) };
        Reading {
            celsius: card.temperature(TemperatureSensor::Gpu).ok().map(f64::from),
            watts: card.power_usage().ok().map(|milliwatts| f64::from(milliwatts) / 1e3),
        }
    }

    /// Intel's xe driver has only the second temperature, and counts energy in place of power.
    fn read_hwmon(&mut self, now: Instant) -> Reading {
        let value = |name: &str| {
            let mut chips = fs::read_dir(&self.hwmon).ok()?.flatten();
            chips.find_map(|chip| fs::read_to_string(chip.path().join(name)).ok()?.trim().parse::<f64>().ok())
        };
        let energy = value("energy1_input");
        let before = std::mem::replace(&mut self.last_energy, energy.map(|energy| (energy, now)));
        let from_energy =
            energy.zip(before).map(|(energy, (before, then))| (energy - before) / (now - then).as_secs_f64());
        let microwatts = value("power1_average").or_else(|| value("power1_input")).or(from_energy);
        Reading {
            celsius: value("temp1_input").or_else(|| value("temp2_input")).map(|millidegrees| millidegrees / 1e3),
            watts: microwatts.map(|microwatts| microwatts / 1e6).filter(|watts| (0.0..1e5).contains(watts)),
        }
    }
}

/// A thread for each card, because reading a hung card can hang too.
pub fn watch(control: &Arc<Control>) -> io::Result<()> {
    let Some(pci) = control.device.pci() else {
        if control.device.opencl().is_some_and(|info| info.is_gpu) {
            warn!("{} has no known PCI address, so nothing guards it against heat", control.device);
        }
        return Ok(());
    };
    let control = control.clone();
    let watching = move || {
        let (mut sensors, mut guard) = (Sensors::of(pci), HeatGuard::default());
        while !control.stop.load(Relaxed) {
            guard.judge(&control, sensors.read());
            thread::sleep(READ_EVERY);
        }
    };
    thread::Builder::new().name("sensors".into()).spawn(watching).map(drop)
}

/// Counts the readings in a row that had no temperature.
#[derive(Default)]
struct HeatGuard {
    blank_at_rest: u32,
    blank_at_work: u32,
}

impl HeatGuard {
    fn judge(&mut self, control: &Control, reading: Reading) {
        control.stats.set_reading(reading);
        let Some(celsius) = reading.celsius else { return self.judge_blank(control) };
        *self = Self::default();
        let GpuSettings { pause_celsius, resume_celsius, .. } = control.orders.lock().gpu;
        if celsius >= pause_celsius && !control.too_hot.swap(true, Relaxed) {
            warn!("{} is at {celsius:.0} °C; resting it until it is down to {resume_celsius:.0} °C", control.device);
        } else if celsius <= resume_celsius && control.too_hot.swap(false, Relaxed) {
            info!("{} has cooled to {celsius:.0} °C and mines again", control.device);
        }
    }

    fn judge_blank(&mut self, control: &Control) {
        if control.too_hot.load(Relaxed) {
            self.blank_at_rest += 1;
            if self.blank_at_rest == READS_BEFORE_WAKING {
                control.too_hot.store(false, Relaxed);
                info!("{} has rested and gives no temperature, as if asleep; it mines again", control.device);
            }
        } else if control.stats.state() == DeviceState::Mining {
            self.blank_at_work = self.blank_at_work.saturating_add(1);
            if self.blank_at_work == READS_BEFORE_WARNING {
                warn!("{} has no temperature that can be read, so nothing guards it", control.device);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{mining::search::Device, status::DeviceStats};
    use tempfile::TempDir;

    fn sensors() -> (Sensors, impl Fn(&str, &str)) {
        let folder = TempDir::new().unwrap();
        fs::create_dir(folder.path().join("hwmon3")).unwrap();
        let sensors = Sensors { nvml: None, hwmon: folder.path().into(), last_energy: None };
        (sensors, move |name: &str, text: &str| fs::write(folder.path().join("hwmon3").join(name), text).unwrap())
    }

    #[test]
    fn the_guard_rests_a_card_until_it_is_cool_or_asleep() {
        let ((mut sensors, set), mut guard) = (sensors(), HeatGuard::default());
        set("power1_average", "215000000\n");
        let control =
            Control::new(Device::cpu(None), DeviceStats::new("a".into(), "b".into(), None), Default::default());
        let mut rests_at = |text| {
            set("temp1_input", text);
            guard.judge(&control, sensors.read());
            control.too_hot.load(Relaxed)
        };
        assert_eq!(
            ["85000", "90000", "85000", "unreadable", "80000"].map(&mut rests_at),
            [false, true, true, true, false]
        );
        assert_eq!(control.stats.snapshot().reading, Reading { celsius: Some(80.0), watts: Some(215.0) });

        assert!(rests_at("95000"));
        assert_eq!((1..100).find(|_| !rests_at("asleep")), Some(30));
        assert!(rests_at("95000"));
    }

    #[test]
    fn an_xe_card_has_a_temperature_and_a_power() {
        let ((mut sensors, set), start) = (sensors(), Instant::now());
        set("temp2_input", "61000\n");
        let readings = [("5000000", 0), ("305000000", 2), ("7", 3)].map(|(microjoules, seconds)| {
            set("energy1_input", microjoules);
            sensors.read_hwmon(start + Duration::from_secs(seconds))
        });
        assert_eq!(readings, [None, Some(150.0), None].map(|watts| Reading { celsius: Some(61.0), watts }));
    }
}
