//! Idles a hot card until it has cooled.

use super::{Sensors, device_shared::DeviceShared, heat_limits::HeatLimit};
use crate::{
    status::{HeatSensor, Reading},
    util::background,
};
use std::{
    io, mem,
    sync::{Arc, atomic::Ordering::Relaxed},
    thread,
    time::{Duration, Instant},
};
use tracing::{info, warn};

const READ_EVERY: Duration = Duration::from_secs(1);
const MAX_READING_AGE: Duration = Duration::from_secs(10);
/// An idle amdgpu card goes to sleep, and then has no readings until it is given work.
const READS_BEFORE_WAKING: u32 = 30;
/// How long a sleeping card gets work to wake it. It then stays awake for some seconds.
const WAKING_TIME: Duration = Duration::from_millis(300);
const READS_BEFORE_WARNING: u32 = 3;

/// Starts a thread for each card, because reading the sensors of a hung card can hang too.
pub fn watch(shared: &Arc<DeviceShared>) -> io::Result<()> {
    let Some(pci) = shared.device.pci() else {
        if shared.device.opencl().is_some_and(|info| info.is_gpu) {
            warn!("{} has no known PCI address, so nothing guards it against heat", shared.device);
        }
        return Ok(());
    };
    let shared = shared.clone();
    let watching = move || {
        let (mut sensors, mut monitor) = (Sensors::of(pci), HeatMonitor::default());
        while !shared.is_stopping.load(Relaxed) {
            monitor.update(&shared, sensors.read());
            thread::sleep(READ_EVERY);
        }
    };
    background::thread("sensors", watching).map(drop)
}

/// Sensors that hang must not go on showing their last values, nor add to the energy.
pub fn forget_stale_reading(shared: &DeviceShared) {
    let is_stale = shared.last_reading.lock().elapsed() > MAX_READING_AGE;
    if is_stale && mem::take(&mut shared.status.condition.lock().reading) != Reading::default() {
        warn!("the sensors of {} do not answer, so nothing guards it against heat", shared.device);
    }
}

#[derive(Default)]
struct HeatMonitor {
    /// The sensors that have reached their limits and have not cooled since.
    hot: Vec<HeatSensor>,
    /// These count the readings in a row that lacked a temperature.
    missed_while_cooling: u32,
    missed_while_working: u32,
}

impl HeatMonitor {
    fn update(&mut self, shared: &DeviceShared, reading: Reading) {
        *shared.last_reading.lock() = Instant::now();
        shared.status.condition.lock().reading = reading;
        let limits = shared.settings.lock().heat_limits;
        for HeatLimit { sensor, pause_at, resume_at } in limits.0 {
            let Some(celsius) = reading.temperature(sensor) else { continue };
            if celsius >= pause_at && !self.hot.contains(&sensor) {
                self.hot.push(sensor);
                warn!("{} is at {}; resting it until it is down to {resume_at}", shared.device, sensor.show(celsius));
            } else if celsius <= resume_at {
                self.hot.retain(|&hot| hot != sensor);
            }
        }
        let was_too_hot = shared.is_too_hot.swap(!self.hot.is_empty(), Relaxed);
        if was_too_hot && self.hot.is_empty() {
            info!("{} has cooled to {} and works again", shared.device, reading.temperatures().unwrap_or_default());
        }
        let needed = if self.hot.is_empty() { &[HeatSensor::Core][..] } else { &self.hot };
        if needed.iter().any(|&sensor| reading.temperature(sensor).is_none()) {
            return self.update_without_temperature(shared, reading);
        }
        (self.missed_while_cooling, self.missed_while_working) = (0, 0);
    }

    fn update_without_temperature(&mut self, shared: &DeviceShared, reading: Reading) {
        if shared.is_too_hot.load(Relaxed) {
            self.missed_while_cooling += 1;
            if self.missed_while_cooling == READS_BEFORE_WAKING {
                warn!(
                    "{} rests for heat and gives no temperature, as if asleep; it is woken for a moment every \
                     {READS_BEFORE_WAKING} s, and works again once it reads as cool",
                    shared.device
                );
            }
            if self.missed_while_cooling.is_multiple_of(READS_BEFORE_WAKING) {
                shared.is_too_hot.store(false, Relaxed);
                thread::sleep(WAKING_TIME);
                shared.is_too_hot.store(true, Relaxed);
            }
        } else if shared.status.state().is_busy() {
            self.missed_while_working = self.missed_while_working.saturating_add(1);
            if self.missed_while_working == READS_BEFORE_WARNING {
                let lack = match reading.temperatures() {
                    None => "no temperature that can be read, so nothing guards it against heat",
                    Some(_) => "no core temperature that can be read, so pause_celsius has no effect on it",
                };
                warn!("{} has {lack}", shared.device);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        rig::{Device, settings::DeviceSettings},
        status::Celsius,
    };

    #[test]
    fn each_sensor_has_its_own_limits_and_only_a_hot_one_must_cool() {
        let shared = DeviceShared::new(Device::cpu(Default::default()), DeviceSettings::default(), Arc::default());
        let mut monitor = HeatMonitor::default();
        for (degrees, idles) in [
            ([89.0, 99.0, 104.0], false),
            ([70.0, 100.0, 80.0], true),
            ([50.0, 91.0, 55.0], true),
            ([85.0, 90.0, 100.0], false),
            ([70.0, 100.0, 105.0], true),
            ([70.0, 80.0, 96.0], true),
            ([70.0, 80.0, 0.0], true),
            ([70.0, 95.0, 95.0], false),
            ([0.0, 0.0, 105.0], true),
        ] {
            let [celsius, memory_celsius, junction_celsius] = degrees.map(|d| (d > 0.0).then_some(Celsius(d)));
            monitor.update(&shared, Reading { celsius, memory_celsius, junction_celsius, ..Reading::default() });
            assert_eq!(shared.is_too_hot.load(Relaxed), idles, "{degrees:?}");
        }
    }

    #[test]
    fn a_reading_is_shown_only_while_it_is_fresh() {
        let shared = DeviceShared::new(Device::cpu(Default::default()), DeviceSettings::default(), Arc::default());
        HeatMonitor::default().update(&shared, Reading { watts: Some(200.0), ..Reading::default() });
        for (age, watts) in [(0, Some(200.0)), (11, None)] {
            *shared.last_reading.lock() = Instant::now() - Duration::from_secs(age);
            forget_stale_reading(&shared);
            assert_eq!(shared.status.condition.lock().reading.watts, watts);
        }
    }

    #[test]
    fn a_hot_card_idles_until_it_reads_as_cool() {
        let shared = DeviceShared::new(Device::cpu(Default::default()), DeviceSettings::default(), Arc::default());
        let mut monitor = HeatMonitor::default();
        let mut idles_at = |degrees: Option<f64>| {
            monitor.update(&shared, Reading { celsius: degrees.map(Celsius), ..Reading::default() });
            shared.is_too_hot.load(Relaxed)
        };
        assert_eq!(
            [Some(85.0), Some(90.0), Some(85.0), None, Some(80.0)].map(&mut idles_at),
            [false, true, true, true, false]
        );
        assert_eq!(shared.status.condition.lock().reading.celsius, Some(Celsius(80.0)));

        assert!(idles_at(Some(95.0)));
        assert!((1..30).all(|_| idles_at(None)));
        thread::scope(|scope| {
            let updating = scope.spawn(|| idles_at(None));
            while shared.is_too_hot.load(Relaxed) {
                assert!(!updating.is_finished(), "the card was never woken");
                thread::yield_now();
            }
            assert!(updating.join().unwrap());
        });
        assert_eq!([None, Some(85.0), Some(80.0)].map(&mut idles_at), [true, true, false]);
    }
}
