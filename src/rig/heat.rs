//! Idles a hot card until it has cooled.

use super::{Sensors, device_shared::DeviceShared, settings::DeviceSettings};
use crate::{status::Reading, util::background};
use std::{
    io,
    sync::{Arc, atomic::Ordering::Relaxed},
    thread,
    time::Duration,
};
use tracing::{info, warn};

const READ_EVERY: Duration = Duration::from_secs(1);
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

/// Counts the readings in a row that had no temperature.
#[derive(Default)]
struct HeatMonitor {
    missed_while_cooling: u32,
    missed_while_working: u32,
}

impl HeatMonitor {
    fn update(&mut self, shared: &DeviceShared, reading: Reading) {
        shared.status.condition.lock().reading = reading;
        let Some(celsius) = reading.celsius else { return self.update_without_temperature(shared) };
        *self = Self::default();
        let DeviceSettings { pause_at, resume_at, .. } = **shared.settings.lock();
        if celsius >= pause_at && !shared.is_too_hot.swap(true, Relaxed) {
            warn!("{} is at {celsius}; resting it until it is down to {resume_at}", shared.device);
        } else if celsius <= resume_at && shared.is_too_hot.swap(false, Relaxed) {
            info!("{} has cooled to {celsius} and works again", shared.device);
        }
    }

    fn update_without_temperature(&mut self, shared: &DeviceShared) {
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
                warn!("{} has no temperature that can be read, so nothing guards it against heat", shared.device);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{rig::Device, status::Celsius};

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
