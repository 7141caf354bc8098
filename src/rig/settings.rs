//! The `[cpu]`, `[gpu]` and `[[device]]` sections: each device's kernel choices and limits.

use super::{
    DeviceSelector, Selection, Threads,
    heat_limits::HeatLimits,
    params::{Choices, WorkloadParams},
    select::SelectedDevice,
};
use crate::util::toml_reader::{ConfigError, Section};
use std::time::Duration;
use tracing::warn;

/// The keys of `[gpu]` other than the tuning parameters and the heat limits.
pub const GPU_KEYS: &[&str] = &["autotune", "launch_ms", "hang_seconds", "max_load_percent"];
pub const CPU_KEYS: &[&str] = &["threads", "priority", "max_load_percent"];
/// Building a kernel may take this many times as long as a launch may.
const BUILD_TIMEOUT_FACTOR: u32 = 10;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct RigSettings {
    pub threads: Threads,
    pub gpu: DeviceSettings,
    /// As `gpu`, with what `[cpu]` says on top.
    pub cpu: DeviceSettings,
    /// One for each `[[device]]`.
    pub per_device: Vec<(DeviceSelector, DeviceSettings)>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct DeviceSettings {
    pub is_enabled: bool,
    pub choices: Choices,
    pub autotunes: bool,
    pub launch: Duration,
    pub hang_timeout: Duration,
    pub heat_limits: HeatLimits,
    pub max_load_percent: u32,
}

impl Default for DeviceSettings {
    fn default() -> Self {
        Self {
            is_enabled: true,
            choices: Choices::default(),
            autotunes: true,
            launch: Duration::from_millis(25),
            hang_timeout: Duration::from_secs(30),
            heat_limits: HeatLimits::default(),
            max_load_percent: 100,
        }
    }
}

impl DeviceSettings {
    pub fn build_timeout(&self) -> Duration {
        self.hang_timeout * BUILD_TIMEOUT_FACTOR
    }

    /// How long a call into the driver may take. Some drivers hold up launches while they compile.
    pub fn call_timeout(&self, driver_may_compile: bool) -> Duration {
        if driver_may_compile { self.build_timeout() } else { self.hang_timeout }
    }

    /// The share of the time for which the device may work.
    pub fn load(&self) -> f64 {
        f64::from(self.max_load_percent) / 100.0
    }

    /// These settings, overridden by the keys that the section sets.
    fn overlaid(&self, section: &Section, params: &WorkloadParams) -> Result<Self, ConfigError> {
        Ok(Self {
            is_enabled: section.flag("enabled")?.unwrap_or(true),
            choices: self.choices.overlaid(section, params)?,
            autotunes: section.flag("autotune")?.unwrap_or(self.autotunes),
            launch: section.integer("launch_ms", 1..=500)?.map_or(self.launch, Duration::from_millis),
            hang_timeout: section.seconds("hang_seconds", self.hang_timeout.as_secs())?,
            heat_limits: self.heat_limits.overlaid(section)?,
            max_load_percent: section.integer("max_load_percent", 1..=100)?.unwrap_or(self.max_load_percent),
        })
    }
}

impl RigSettings {
    pub fn read(top: &Section, params: &WorkloadParams) -> Result<Self, ConfigError> {
        let cpu_section = top.section("cpu")?;
        let gpu = DeviceSettings::default().overlaid(&top.section("gpu")?, params)?;
        let cpu = gpu.overlaid(&cpu_section, params)?;
        let mut per_device = Vec::new();
        for section in top.sections("device")? {
            if section.is_number("id") {
                return Err(section.error("id", "a number names no device; write \"gpu:0\" for the first GPU"));
            }
            let selector = match section.parsed("id", str::parse)? {
                None => Err("missing from this device; add id = \"0000:01:00.0\", as `reaperd devices` lists it"),
                Some(DeviceSelector::AllGpus) => Err("it must name one device; the keys for every GPU go under [gpu]"),
                Some(selector) if per_device.iter().any(|(known, _)| *known == selector) => {
                    Err("an earlier [[device]] has this id; keep one of the two")
                }
                Some(selector) => Ok(selector),
            };
            let selector = selector.map_err(|problem| section.error("id", problem))?;
            let inherited = if selector == DeviceSelector::Cpu { &cpu } else { &gpu };
            per_device.push((selector, inherited.overlaid(&section, params)?));
        }
        let niceness = cpu_section.choice("priority", &[("normal", 0), ("low", 10), ("idle", 19)])?.unwrap_or(0);
        Ok(Self {
            threads: Threads { count: cpu_section.integer("threads", 1..=1024)?, niceness },
            gpu,
            cpu,
            per_device,
        })
    }

    pub fn of(&self, selected: &SelectedDevice) -> DeviceSettings {
        let inherited = if selected.device.opencl().is_some() { &self.gpu } else { &self.cpu };
        self.per_device
            .iter()
            .find(|(selector, _)| selected.matches(*selector))
            .map_or(inherited, |(_, own)| own)
            .clone()
    }

    pub fn check_any_enabled(&self, selection: &Selection) -> anyhow::Result<()> {
        let is_any_enabled = selection.devices.iter().any(|selected| self.of(selected).is_enabled);
        anyhow::ensure!(is_any_enabled, "every device that was found has enabled = false");
        Ok(())
    }

    pub fn enables(&self, selector: DeviceSelector) -> bool {
        self.per_device.iter().all(|(id, settings)| *id != selector || settings.is_enabled)
    }

    /// Settings for a run on this device alone. It is enabled, since a card may be disabled just to be tuned.
    pub(super) fn for_single_device(&self, selected: &SelectedDevice) -> Self {
        let own = DeviceSettings { is_enabled: true, ..self.of(selected) };
        Self { threads: self.threads, gpu: own.clone(), cpu: own, per_device: Vec::new() }
    }

    /// Warns of a `[[device]]` that matches no device, since the intended card would silently run without its limits.
    pub(super) fn report_unused(&self, selection: &Selection) {
        let first_for =
            |selected: &SelectedDevice| self.per_device.iter().position(|(selector, _)| selected.matches(*selector));
        for (index, (selector, _)) in self.per_device.iter().enumerate() {
            let is_in_effect = selection.devices.iter().any(|selected| first_for(selected) == Some(index));
            if !is_in_effect && !selection.is_missing(*selector) {
                let is_used = selection.devices.iter().any(|selected| selected.matches(*selector));
                let cause =
                    if is_used { "an earlier section names the same device" } else { "no task uses such a device" };
                warn!("[[device]] {selector} has no effect, because {cause}");
            }
        }
    }
}

/// A `devices` list, if the section has one.
pub fn read_selectors(section: &Section) -> Result<Option<Vec<DeviceSelector>>, ConfigError> {
    if section.has_numbers("devices") {
        let problem = "a number names no device; write names in quotes, such as [\"gpu:0\", \"gpu:1\"], or those that `reaperd devices` lists";
        return Err(section.error("devices", problem));
    }
    let wrong_type = "expected a list such as [\"gpu\"]; the section for one card is written [[device]]";
    let names = section.texts("devices").map_err(|_| section.error("devices", wrong_type))?;
    let Some(names) = names else { return Ok(None) };
    if names.is_empty() {
        return Err(section.error("devices", "the list is empty; write [\"gpu\"] or [\"cpu\"]"));
    }
    let selectors = names.into_iter().map(str::parse).collect::<Result<_, String>>();
    selectors.map(Some).map_err(|problem| section.error("devices", problem))
}
