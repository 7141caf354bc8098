//! Rests a hot card until it has cooled.

use super::{Sensors, device_shared::Station, settings::DeviceSettings};
use crate::{
    status::{DeviceState, Reading},
    util::background,
};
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
/// It is given work for so long, and then stays awake for some seconds by itself.
const WAKING_TIME: Duration = Duration::from_millis(300);
const READS_BEFORE_WARNING: u32 = 3;

/// A thread for each card, because reading a hung card can hang too.
pub fn watch(station: &Arc<Station>) -> io::Result<()> {
    let Some(pci) = station.device.pci() else {
        if station.device.opencl().is_some_and(|info| info.is_gpu) {
            warn!("{} has no known PCI address, so nothing guards it against heat", station.device);
        }
        return Ok(());
    };
    let station = station.clone();
    let watching = move || {
        let (mut sensors, mut guard) = (Sensors::of(pci), HeatGuard::default());
        while !station.is_closed.load(Relaxed) {
            guard.judge(&station, sensors.read());
            thread::sleep(READ_EVERY);
        }
    };
    background::thread("sensors", watching).map(drop)
}

/// Counts the readings in a row that had no temperature.
#[derive(Default)]
struct HeatGuard {
    blank_at_rest: u32,
    blank_at_work: u32,
}

impl HeatGuard {
    fn judge(&mut self, station: &Station, reading: Reading) {
        station.status.condition.lock().reading = reading;
        let Some(celsius) = reading.celsius else { return self.judge_blank(station) };
        *self = Self::default();
        let DeviceSettings { pause_at, resume_at, .. } = **station.settings.lock();
        if celsius >= pause_at && !station.is_too_hot.swap(true, Relaxed) {
            warn!("{} is at {celsius}; resting it until it is down to {resume_at}", station.device);
        } else if celsius <= resume_at && station.is_too_hot.swap(false, Relaxed) {
            info!("{} has cooled to {celsius} and works again", station.device);
        }
    }

    fn judge_blank(&mut self, station: &Station) {
        if station.is_too_hot.load(Relaxed) {
            self.blank_at_rest += 1;
            if self.blank_at_rest == READS_BEFORE_WAKING {
                warn!(
                    "{} rests for heat and gives no temperature, as if asleep; it is woken for a moment every \
                     {READS_BEFORE_WAKING} s, and works again once it reads as cool",
                    station.device
                );
            }
            if self.blank_at_rest.is_multiple_of(READS_BEFORE_WAKING) {
                station.is_too_hot.store(false, Relaxed);
                thread::sleep(WAKING_TIME);
                station.is_too_hot.store(true, Relaxed);
            }
        } else if station.status.state() == DeviceState::Working {
            self.blank_at_work = self.blank_at_work.saturating_add(1);
            if self.blank_at_work == READS_BEFORE_WARNING {
                warn!("{} has no temperature that can be read, so nothing guards it against heat", station.device);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{rig::Device, status::Celsius};

    #[test]
    fn the_guard_rests_a_card_until_it_reads_as_cool() {
        let station = Station::new(Device::cpu(Default::default()), DeviceSettings::default(), Arc::default());
        let mut guard = HeatGuard::default();
        let mut rests_at = |degrees: Option<f64>| {
            guard.judge(&station, Reading { celsius: degrees.map(Celsius), ..Reading::default() });
            station.is_too_hot.load(Relaxed)
        };
        assert_eq!(
            [Some(85.0), Some(90.0), Some(85.0), None, Some(80.0)].map(&mut rests_at),
            [false, true, true, true, false]
        );
        assert_eq!(station.status.condition.lock().reading.celsius, Some(Celsius(80.0)));

        assert!(rests_at(Some(95.0)));
        assert!((1..30).all(|_| rests_at(None)));
        thread::scope(|scope| {
            let judging = scope.spawn(|| rests_at(None));
            while station.is_too_hot.load(Relaxed) {
                assert!(!judging.is_finished(), "the card was never woken");
                thread::yield_now();
            }
            assert!(judging.join().unwrap());
        });
        assert_eq!([None, Some(85.0), Some(80.0)].map(&mut rests_at), [true, true, false]);
    }
}
