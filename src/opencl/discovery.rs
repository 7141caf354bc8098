//! Lists the devices of every platform, and says why when there are none.

use super::{DeviceInfo, cards, error::During, loader, rusticl};
use ocl::core::{self, DeviceType, PlatformId, PlatformInfo, ffi};
use std::ptr;

#[derive(Debug, Default)]
pub struct Inventory {
    pub devices: Vec<DeviceInfo>,
    /// Each platform's name and version.
    pub platforms: Vec<String>,
    /// Why any platform or device could not be listed.
    pub problems: Vec<String>,
    /// Says how to make rusticl show a card that it hides.
    pub hidden_card: Option<String>,
}

pub fn discover() -> Inventory {
    let mut inventory = Inventory::default();
    let platforms = platforms().unwrap_or_else(|problem| {
        inventory.problems.push(problem);
        Vec::new()
    });
    for (index, platform) in platforms.into_iter().enumerate() {
        let text = |query| core::get_platform_info(platform, query).map_or("unknown".into(), |text| text.to_string());
        let name = text(PlatformInfo::Name);
        inventory.platforms.push(format!("{name}, {}", text(PlatformInfo::Version)));
        let ids = core::get_device_ids(platform, Some(DeviceType::ALL), None);
        let ids = ids.during("clGetDeviceIDs").unwrap_or_else(|error| {
            let problem = format!("platform {index} ({name}) shows no device: {error}");
            inventory.problems.push(problem);
            Vec::new()
        });
        for device in ids.into_iter().enumerate() {
            match DeviceInfo::query((index, platform), &name, device) {
                Ok(info) => inventory.devices.push(info),
                Err(error) => inventory.problems.push(format!("opencl:{index}:{}: {error}", device.0)),
            }
        }
    }
    cards::identify(&mut inventory.devices);
    inventory.hidden_card = rusticl::hidden_card(&inventory.platforms, &inventory.devices);
    inventory
}

fn platforms() -> std::result::Result<Vec<PlatformId>, String> {
    loader::load()?;
    // With no driver, `ocl`'s own listing sleeps for ten seconds.
    let mut count = 0;
    // SAFETY: only the count is asked for, and its pointer is valid.
    let status = unsafe { ffi::clGetPlatformIDs(0, ptr::null_mut(), &mut count) };
    if status != 0 || count == 0 {
        return Err(format!("the OpenCL loader found no working driver (status {status})"));
    }
    let platforms = core::get_platform_ids().during("clGetPlatformIDs");
    platforms.map_err(|error| error.to_string())
}
