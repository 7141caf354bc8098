//! Reads a card's sensors through NVML or hwmon. It never changes a setting.

use super::nvml::NvidiaCard;
use crate::{
    opencl::{PCI_DEVICES, PciAddress},
    status::{Celsius, Reading},
};
use std::{fs, path::PathBuf, time::Instant};

pub struct Sensors {
    nvml: Option<NvidiaCard>,
    hwmon: PathBuf,
    /// The energy counter in microjoules, and when it was read.
    last_energy: Option<(f64, Instant)>,
}

impl Sensors {
    pub fn of(pci: PciAddress) -> Self {
        Self { nvml: NvidiaCard::at(pci), hwmon: format!("{PCI_DEVICES}/{pci}/hwmon").into(), last_energy: None }
    }

    pub fn read(&mut self) -> Reading {
        match &self.nvml {
            Some(card) => card.read(),
            None => self.read_hwmon(Instant::now()),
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
        let millidegrees = value("temp1_input").or_else(|| value("temp2_input"));
        Reading {
            celsius: millidegrees.map(|millidegrees| Celsius(millidegrees / 1e3)),
            watts: microwatts.map(|microwatts| microwatts / 1e6).filter(|watts| (0.0..1e5).contains(watts)),
            fan_percent: value("pwm1").map(|duty| (duty / 2.55).round() as u32),
            fan_rpm: value("fan1_input").map(|rpm| rpm as u32),
            core_mhz: value("freq1_input").map(|hertz| (hertz / 1e6) as u32),
            memory_mhz: value("freq2_input").map(|hertz| (hertz / 1e6) as u32),
            busy_percent: value("device/gpu_busy_percent").map(|percent| percent as u32),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::time::Duration;
    use tempfile::TempDir;

    fn sensors() -> (Sensors, impl Fn(&str, &str)) {
        let folder = TempDir::new().unwrap();
        fs::create_dir(folder.path().join("hwmon3")).unwrap();
        let sensors = Sensors { nvml: None, hwmon: folder.path().into(), last_energy: None };
        (sensors, move |name: &str, text: &str| fs::write(folder.path().join("hwmon3").join(name), text).unwrap())
    }

    #[test]
    fn an_amd_card_is_read_until_it_sleeps() {
        let (mut sensors, set) = sensors();
        set("power1_average", "215000000\n");
        set("temp1_input", "80000\n");
        set("pwm1", "153");
        set("fan1_input", "1800");
        set("freq1_input", "2100000000");
        set("freq2_input", "1000000000");
        let expected = Reading {
            celsius: Some(Celsius(80.0)),
            watts: Some(215.0),
            fan_percent: Some(60),
            fan_rpm: Some(1800),
            core_mhz: Some(2100),
            memory_mhz: Some(1000),
            busy_percent: None,
        };
        assert_eq!(sensors.read(), expected);
        set("temp1_input", "unreadable");
        assert_eq!(sensors.read().celsius, None);
    }

    #[test]
    fn an_xe_card_has_a_temperature_and_a_power() {
        let ((mut sensors, set), start) = (sensors(), Instant::now());
        set("temp2_input", "61000\n");
        for (microjoules, seconds, watts) in [("5000000", 0, None), ("305000000", 2, Some(150.0)), ("7", 3, None)] {
            set("energy1_input", microjoules);
            let expected = Reading { celsius: Some(Celsius(61.0)), watts, ..Reading::default() };
            assert_eq!(sensors.read_hwmon(start + Duration::from_secs(seconds)), expected);
        }
    }
}
