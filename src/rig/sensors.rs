//! Reads a card's sensors through NVML or hwmon. It never changes a setting.

use super::nvml::NvidiaCard;
use crate::{
    opencl::{PCI_DEVICES, PciAddress},
    status::{Celsius, HeatSensor, Reading},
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

    /// The drivers number their temperatures differently, so the labels tell them apart. Intel's count energy in place
    /// of power.
    fn read_hwmon(&mut self, now: Instant) -> Reading {
        let chips = Vec::from_iter(fs::read_dir(&self.hwmon).into_iter().flatten().flatten());
        let text = |name: &str| chips.iter().find_map(|chip| fs::read_to_string(chip.path().join(name)).ok());
        let value = |name: &str| text(name)?.trim().parse::<f64>().ok().filter(|value| value.is_finite());
        let sensors = [1, 2, 3].map(|number| match text(&format!("temp{number}_label")).unwrap_or_default().trim() {
            "mem" | "vram" => (HeatSensor::Memory, number),
            "junction" => (HeatSensor::Junction, number),
            _ => (HeatSensor::Core, number),
        });
        let temperature = |wanted| {
            let mut own = sensors.iter().filter(|(sensor, _)| *sensor == wanted);
            // Some cards list a sensor that they lack, and it reads 0.
            let millidegrees =
                own.find_map(|(_, number)| value(&format!("temp{number}_input")).filter(|&value| value != 0.0));
            millidegrees.map(|millidegrees| Celsius(millidegrees / 1e3))
        };
        let energy = value("energy1_input");
        let before = std::mem::replace(&mut self.last_energy, energy.map(|energy| (energy, now)));
        let from_energy =
            energy.zip(before).map(|(energy, (before, then))| (energy - before) / (now - then).as_secs_f64());
        let microwatts = value("power1_average").or_else(|| value("power1_input")).or(from_energy);
        Reading {
            celsius: temperature(HeatSensor::Core),
            memory_celsius: temperature(HeatSensor::Memory),
            junction_celsius: temperature(HeatSensor::Junction),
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
        for (number, label, millidegrees) in [(1, "edge", 80_000), (2, "junction", 97_000), (3, "mem", 92_000)] {
            set(&format!("temp{number}_label"), &format!("{label}\n"));
            set(&format!("temp{number}_input"), &format!("{millidegrees}\n"));
        }
        set("pwm1", "153");
        set("fan1_input", "1800");
        set("freq1_input", "2100000000");
        set("freq2_input", "1000000000");
        let expected = Reading {
            celsius: Some(Celsius(80.0)),
            memory_celsius: Some(Celsius(92.0)),
            junction_celsius: Some(Celsius(97.0)),
            watts: Some(215.0),
            fan_percent: Some(60),
            fan_rpm: Some(1800),
            core_mhz: Some(2100),
            memory_mhz: Some(1000),
            busy_percent: None,
        };
        assert_eq!(sensors.read(), expected);
        set("temp1_input", "unreadable");
        set("temp3_input", "0");
        assert_eq!(sensors.read(), Reading { celsius: None, memory_celsius: None, ..expected });
    }

    #[test]
    fn an_xe_card_has_two_temperatures_and_a_power() {
        let ((mut sensors, set), start) = (sensors(), Instant::now());
        set("temp2_label", "pkg\n");
        set("temp2_input", "61000\n");
        set("temp3_label", "vram\n");
        set("temp3_input", "70000\n");
        for (microjoules, seconds, watts) in [("5000000", 0, None), ("305000000", 2, Some(150.0)), ("7", 3, None)] {
            set("energy1_input", microjoules);
            let (celsius, memory_celsius) = (Some(Celsius(61.0)), Some(Celsius(70.0)));
            let expected = Reading { celsius, memory_celsius, watts, ..Reading::default() };
            assert_eq!(sensors.read_hwmon(start + Duration::from_secs(seconds)), expected);
        }
    }
}
