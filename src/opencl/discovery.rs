//! Lists the devices of every platform, and says why when there are none.

use super::{Result, error::During, loader};
use ocl::core::{self, DeviceId, DeviceInfo as Query, DeviceType, PlatformId, PlatformInfo, ffi};
use std::{fmt, ptr, str::FromStr};

const NVIDIA_VENDOR_ID: u64 = 0x10de;
/// `CL_DEVICE_COMPUTE_CAPABILITY_MAJOR_NV`
const NVIDIA_GENERATION: u32 = 0x4000;
/// The driver reports 48 KiB, but gives this much to arrays that a kernel declares itself.
const HOPPER_LOCAL_MEMORY: usize = 227 << 10;

#[derive(Clone, Debug)]
pub struct DeviceInfo {
    pub platform_index: usize,
    pub device_index: usize,
    pub platform: String,
    pub name: String,
    pub driver: String,
    pub is_gpu: bool,
    /// NVIDIA's own driver, as opposed to Mesa or PoCL on NVIDIA hardware, takes inline PTX.
    pub takes_ptx: bool,
    pub pci: Option<PciAddress>,
    pub compute_units: usize,
    pub max_group_size: usize,
    pub local_memory: usize,
    pub memory: u64,
    pub max_allocation: u64,
    pub cache: u64,
    pub(super) platform_id: PlatformId,
    pub(super) device_id: DeviceId,
}

#[derive(Debug, Default)]
pub struct Inventory {
    pub devices: Vec<DeviceInfo>,
    /// What kept the list from being longer.
    pub problems: Vec<String>,
}

pub fn discover() -> Inventory {
    let mut inventory = Inventory::default();
    let platforms = platforms().unwrap_or_else(|problem| {
        inventory.problems.push(problem);
        Vec::new()
    });
    for (index, platform) in platforms.into_iter().enumerate() {
        let name = core::get_platform_info(platform, PlatformInfo::Name);
        let name = name.map_or_else(|_| "unnamed".into(), |name| name.to_string());
        let ids = core::get_device_ids(platform, Some(DeviceType::ALL), None);
        let ids = ids.during("clGetDeviceIDs").unwrap_or_else(|error| {
            let problem = format!("platform {index} ({name}) shows no device: {error}");
            inventory.problems.push(problem);
            Vec::new()
        });
        for device in ids.into_iter().enumerate() {
            match describe((index, platform), &name, device) {
                Ok(info) => inventory.devices.push(info),
                Err(error) => inventory.problems.push(format!("opencl:{index}:{}: {error}", device.0)),
            }
        }
    }
    inventory
}

fn platforms() -> std::result::Result<Vec<PlatformId>, String> {
    loader::load()?;
    // With no driver, `ocl`'s own listing sleeps for ten seconds.
    let mut count = 0;
    // SAFETY: only the count is asked for, and it has a place.
    let status = unsafe { ffi::clGetPlatformIDs(0, ptr::null_mut(), &mut count) };
    if status != 0 || count == 0 {
        return Err(format!("the OpenCL loader found no working driver (status {status})"));
    }
    let platforms = core::get_platform_ids().during("clGetPlatformIDs");
    platforms.map_err(|error| error.to_string())
}

fn describe(
    (platform_index, platform_id): (usize, PlatformId),
    platform: &str,
    (device_index, device_id): (usize, DeviceId),
) -> Result<DeviceInfo> {
    let raw = |query: Query| core::get_device_info_raw(device_id, query as u32).during("clGetDeviceInfo");
    let number = |query| raw(query).map(|bytes| little_endian(&bytes));
    let text = |query| raw(query).map(|bytes| String::from_utf8_lossy(&bytes).trim_matches(['\0', ' ']).to_owned());
    let takes_ptx = number(Query::VendorId)? == NVIDIA_VENDOR_ID && platform.contains("NVIDIA");
    let is_hopper = takes_ptx
        && core::get_device_info_raw(device_id, NVIDIA_GENERATION).is_ok_and(|bytes| little_endian(&bytes) == 9);
    Ok(DeviceInfo {
        platform_index,
        device_index,
        platform: platform.to_owned(),
        name: text(Query::Name)?,
        driver: text(Query::DriverVersion)?,
        is_gpu: number(Query::Type)? & DeviceType::GPU.bits() != 0,
        takes_ptx,
        pci: pci_address(device_id, &text(Query::Extensions)?),
        compute_units: number(Query::MaxComputeUnits)?.clamp(1, 4096) as usize,
        max_group_size: number(Query::MaxWorkGroupSize)?.max(1) as usize,
        local_memory: if is_hopper { HOPPER_LOCAL_MEMORY } else { number(Query::LocalMemSize)? as usize },
        memory: number(Query::GlobalMemSize)?,
        max_allocation: number(Query::MaxMemAllocSize)?,
        cache: number(Query::GlobalMemCacheSize)?,
        platform_id,
        device_id,
    })
}

fn little_endian(bytes: &[u8]) -> u64 {
    bytes.iter().rev().fold(0, |n, &byte| n << 8 | u64::from(byte))
}

fn pci_address(device: DeviceId, extensions: &str) -> Option<PciAddress> {
    let query = |extension: &str, code: u32| {
        extensions.contains(extension).then(|| core::get_device_info_raw(device, code).ok())?
    };
    let khronos = || {
        let info = query("cl_khr_pci_bus_info", 0x410f)?;
        let field = |i: usize| Some(little_endian(info.get(4 * i..4 * i + 4)?) as u32);
        Some(PciAddress([field(0)?, field(1)?, field(2)?, field(3)?]))
    };
    let nvidia = || {
        let field = |code| Some(little_endian(&query("cl_nv_device_attribute_query", code)?) as u32);
        let slot = field(0x4009)?;
        Some(PciAddress([field(0x400a).unwrap_or(0), field(0x4008)?, slot >> 3, slot & 7]))
    };
    let amd = || match query("cl_amd_device_attribute_query", 0x4037)?.get(21..24)? {
        &[bus, slot, function] => Some(PciAddress([0, bus.into(), slot.into(), function.into()])),
        _ => None,
    };
    khronos().or_else(nvidia).or_else(amd)
}

/// Domain, bus, device and function.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PciAddress([u32; 4]);

impl FromStr for PciAddress {
    type Err = ();

    /// As `lspci` or `nvidia-smi` prints it, with or without the domain.
    fn from_str(text: &str) -> std::result::Result<Self, ()> {
        let (slot, function) = text.split_once('.').ok_or(())?;
        let fields = slot.split(':').chain([function]).map(|field| u32::from_str_radix(field, 16));
        match fields.collect::<std::result::Result<Vec<_>, _>>().map_err(drop)?[..] {
            [bus, device, function] => Ok(Self([0, bus, device, function])),
            [domain, bus, device, function] => Ok(Self([domain, bus, device, function])),
            _ => Err(()),
        }
    }
}

impl fmt::Display for PciAddress {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let [domain, bus, device, function] = self.0;
        write!(f, "{domain:04x}:{bus:02x}:{device:02x}.{function:x}")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pci_addresses_are_read_as_tools_print_them() {
        for text in ["0a:00.1", "0000:0a:00.1", "00000000:0A:00.1"] {
            assert_eq!(text.parse::<PciAddress>().unwrap().to_string(), "0000:0a:00.1");
        }
        for text in ["0a:00", "00.1", "x:00.1", "1:2:3:4.5"] {
            assert!(text.parse::<PciAddress>().is_err());
        }
    }
}
