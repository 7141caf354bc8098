//! Decides which variant a device runs: the config's choices, then the stored tuning, and then the job's defaults.

use super::{
    Tunable, Workload, all_variants,
    tuning_store::{self, Key, Stored},
};
use crate::{
    opencl::DeviceInfo,
    rig::{Device, params::Choices, settings::DeviceSettings},
};
use blake2::{Blake2s256, Digest};

const CHECKSUM_BYTES: usize = 8;

/// A worker builds its kernels anew when a reload changes these.
pub fn configured(workload: &dyn Tunable, settings: &DeviceSettings) -> Choices {
    settings.choices.for_workload(workload.measure().name, &workload.params())
}

/// The choices for a [problem](super::Problem) of this size. The device's defaults fill in what is still open.
pub fn resolve(
    workload: &'static dyn Workload,
    size: Option<String>,
    device: &Device,
    settings: &DeviceSettings,
) -> Choices {
    configured(workload, settings).or(&stored(workload, size, device, settings).choices)
}

pub fn stored(
    workload: &'static dyn Workload,
    size: Option<String>,
    device: &Device,
    settings: &DeviceSettings,
) -> Stored {
    let Some(info) = device.opencl() else { return Stored::default() };
    let key = tuning_key(workload, size, info, configured(workload, settings));
    tuning_store::load(&key, workload, settings.autotunes)
}

pub fn tuning_key(
    workload: &'static dyn Workload,
    size: Option<String>,
    info: &DeviceInfo,
    configured: Choices,
) -> Key {
    Key {
        device: info.name.clone(),
        driver: info.driver.clone(),
        algorithm: workload.measure().name.into(),
        hardware: Some(format!("{} units, {:.0} GiB", info.reported_units, info.memory as f64 / f64::from(1 << 30))),
        source: Some(source_checksum(workload, info)),
        size,
        configured,
    }
}

/// It covers every candidate, so a release that changes a kernel or adds a variant tunes again.
fn source_checksum(workload: &'static dyn Workload, info: &DeviceInfo) -> String {
    let mut checksum = Blake2s256::new();
    if let Ok(problem) = workload.problem(info, None) {
        let variants = all_variants(workload, info, &Choices::default()).unwrap_or_default();
        for source in variants.iter().flat_map(|variant| problem.sources(info, &variant.choices)).flatten() {
            checksum.update(source.options + &source.text);
        }
    }
    hex::encode(&checksum.finalize()[..CHECKSUM_BYTES])
}
