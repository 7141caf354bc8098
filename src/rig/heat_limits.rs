//! The temperatures at which a card rests and works again, for each of its sensors.

use crate::{
    status::{Celsius, HeatSensor},
    util::toml_reader::{ConfigError, Section},
};
use tracing::warn;

const DEFAULT_HYSTERESIS: f64 = 10.0;
const MAX_PLAUSIBLE_CELSIUS: Celsius = Celsius(120.0);

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct HeatLimit {
    pub sensor: HeatSensor,
    pub pause_at: Celsius,
    pub resume_at: Celsius,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct HeatLimits(pub [HeatLimit; HeatSensor::ALL.len()]);

/// The config's keys for `pause_at` and `resume_at`.
pub fn keys_of(sensor: HeatSensor) -> [&'static str; 2] {
    match sensor {
        HeatSensor::Core => ["pause_celsius", "resume_celsius"],
        HeatSensor::Memory => ["pause_memory_celsius", "resume_memory_celsius"],
        HeatSensor::Junction => ["pause_junction_celsius", "resume_junction_celsius"],
    }
}

impl Default for HeatLimits {
    fn default() -> Self {
        Self(HeatSensor::ALL.map(|sensor| {
            let degrees = match sensor {
                HeatSensor::Core => 90.0,
                HeatSensor::Memory => 100.0,
                HeatSensor::Junction => 105.0,
            };
            HeatLimit { sensor, pause_at: Celsius(degrees), resume_at: Celsius(degrees - DEFAULT_HYSTERESIS) }
        }))
    }
}

impl HeatLimits {
    /// These limits, overridden by the keys that the section sets.
    pub(super) fn overlaid(mut self, section: &Section) -> Result<Self, ConfigError> {
        for HeatLimit { sensor, pause_at, resume_at } in &mut self.0 {
            let [pause_key, resume_key] = keys_of(*sensor);
            if let Some(degrees) = section.positive(pause_key)? {
                (*pause_at, *resume_at) = (Celsius(degrees), Celsius(degrees - DEFAULT_HYSTERESIS));
                if *pause_at > MAX_PLAUSIBLE_CELSIUS {
                    warn!(
                        "{}",
                        section.error(pause_key, "no card gets this hot, so it never rests; is it Fahrenheit?")
                    );
                }
            }
            *resume_at = section.positive(resume_key)?.map_or(*resume_at, Celsius);
            if resume_at >= pause_at {
                return Err(section.error(resume_key, format!("it must be below {pause_key}, {}", pause_at.0)));
            }
        }
        Ok(self)
    }

    pub fn keys_that_differ(&self, other: &Self) -> Vec<String> {
        let keys = self.0.iter().zip(other.0).flat_map(|(own, other)| {
            keys_of(own.sensor).into_iter().zip([own.pause_at != other.pause_at, own.resume_at != other.resume_at])
        });
        keys.filter(|(_, differs)| *differs).map(|(key, _)| key.into()).collect()
    }
}
