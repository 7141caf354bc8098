//! Lists the devices of every platform, and says why when there are none.

use super::{PCI_DEVICES, PciAddress, Result, buffer::MemoryCount, error::During, loader};
use crate::util::little_endian;
use ocl::core::{self, DeviceId, DeviceInfo as Query, DeviceType, PlatformId, PlatformInfo, ffi};
use std::{path::Path, ptr};

const NVIDIA_VENDOR_ID: u64 = 0x10de;
/// `CL_DEVICE_COMPUTE_CAPABILITY_MAJOR_NV`
const NVIDIA_GENERATION: u32 = 0x4000;
/// The driver reports 48 KiB, but gives this much to arrays that a kernel declares itself.
const HOPPER_LOCAL_MEMORY: usize = 227 << 10;
/// One part in this many of a device's memory is left for the driver's programs and queues.
const DRIVER_RESERVE_DIVISOR: u64 = 16;

#[derive(Clone, Debug)]
pub struct DeviceInfo {
    pub platform_index: usize,
    pub device_index: usize,
    pub platform: String,
    pub name: String,
    pub driver: String,
    pub is_gpu: bool,
    /// Counted from 0. A card that two drivers offer has one number.
    pub gpu_number: Option<usize>,
    /// NVIDIA's own driver, as opposed to Mesa or PoCL on NVIDIA hardware, takes inline PTX.
    pub takes_ptx: bool,
    /// The major number of the compute capability, under NVIDIA's own driver.
    pub nvidia_generation: Option<u8>,
    pub has_amd_media_ops: bool,
    pub has_doubles: bool,
    pub pci: Option<PciAddress>,
    pub compute_units: usize,
    pub max_group_size: usize,
    pub local_memory: usize,
    pub memory: u64,
    pub max_allocation: u64,
    pub cache: u64,
    pub(super) memory_taken: MemoryCount,
    pub(super) platform_id: PlatformId,
    pub(super) device_id: DeviceId,
}

impl DeviceInfo {
    /// As the config would name it.
    pub fn id(&self) -> String {
        format!("opencl:{}:{}", self.platform_index, self.device_index)
    }

    /// What all our buffers together may take.
    pub fn usable_memory(&self) -> u64 {
        self.memory - self.memory / DRIVER_RESERVE_DIVISOR
    }
}

#[derive(Debug, Default)]
pub struct Inventory {
    pub devices: Vec<DeviceInfo>,
    /// Why any platform or device could not be listed.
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
    forget_shared_addresses(&mut inventory.devices);
    number_gpus(&mut inventory.devices);
    inventory
}

fn number_gpus(devices: &mut [DeviceInfo]) {
    let mut cards = Vec::new();
    for info in devices.iter_mut().filter(|info| info.is_gpu) {
        let known = cards.iter().position(|&pci| info.pci.is_some() && pci == info.pci);
        info.gpu_number = known.or(Some(cards.len()));
        cards.extend(known.is_none().then_some(info.pci));
    }
}

/// One driver lists each card once, so an address that it gives twice does not say which card is meant.
fn forget_shared_addresses(devices: &mut [DeviceInfo]) {
    let addresses = Vec::from_iter(devices.iter().map(|info| (info.platform_index, info.pci)));
    for info in devices {
        if addresses.iter().filter(|&&address| address == (info.platform_index, info.pci)).count() > 1 {
            info.pci = None;
        }
    }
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

fn describe(
    (platform_index, platform_id): (usize, PlatformId),
    platform: &str,
    (device_index, device_id): (usize, DeviceId),
) -> Result<DeviceInfo> {
    let raw = |query: Query| core::get_device_info_raw(device_id, query as u32).during("clGetDeviceInfo");
    let number = |query| raw(query).map(|bytes| little_endian(&bytes));
    let text = |query| raw(query).map(|bytes| String::from_utf8_lossy(&bytes).trim_matches(['\0', ' ']).to_owned());
    let (vendor, extensions) = (number(Query::VendorId)?, text(Query::Extensions)?);
    let extensions = Vec::from_iter(extensions.split_whitespace());
    let takes_ptx = vendor == NVIDIA_VENDOR_ID && platform.contains("NVIDIA");
    let generation = takes_ptx.then(|| core::get_device_info_raw(device_id, NVIDIA_GENERATION).ok()).flatten();
    let nvidia_generation = generation.map(|bytes| little_endian(&bytes) as u8);
    let is_hopper = nvidia_generation == Some(9);
    Ok(DeviceInfo {
        platform_index,
        device_index,
        platform: platform.to_owned(),
        name: text(Query::Name)?,
        driver: text(Query::DriverVersion)?,
        is_gpu: number(Query::Type)? & DeviceType::GPU.bits() != 0,
        gpu_number: None,
        takes_ptx,
        nvidia_generation,
        has_amd_media_ops: extensions.contains(&"cl_amd_media_ops"),
        has_doubles: extensions.contains(&"cl_khr_fp64"),
        pci: pci_address(device_id, vendor, &extensions),
        compute_units: number(Query::MaxComputeUnits)?.clamp(1, 4096) as usize,
        max_group_size: number(Query::MaxWorkGroupSize)?.max(1) as usize,
        local_memory: if is_hopper { HOPPER_LOCAL_MEMORY } else { number(Query::LocalMemSize)? as usize },
        memory: number(Query::GlobalMemSize)?,
        max_allocation: number(Query::MaxMemAllocSize)?,
        cache: number(Query::GlobalMemCacheSize)?,
        memory_taken: MemoryCount::default(),
        platform_id,
        device_id,
    })
}

fn pci_address(device: DeviceId, vendor: u64, extensions: &[&str]) -> Option<PciAddress> {
    let query = |extension: &str, code: u32| {
        extensions.contains(&extension).then(|| core::get_device_info_raw(device, code).ok())?
    };
    let without_domain = |slot| PciAddress::without_domain(slot, vendor, Path::new(PCI_DEVICES));
    let khronos = || {
        let info = query("cl_khr_pci_bus_info", 0x410f)?;
        let field = |i: usize| Some(little_endian(info.get(4 * i..4 * i + 4)?) as u32);
        Some(PciAddress([field(0)?, field(1)?, field(2)?, field(3)?]))
    };
    let nvidia = || {
        let field = |code| Some(little_endian(&query("cl_nv_device_attribute_query", code)?) as u32);
        let (bus, slot) = (field(0x4008)?, field(0x4009)?);
        match field(0x400a) {
            Some(domain) => Some(PciAddress([domain, bus, slot >> 3, slot & 7])),
            None => without_domain([bus, slot >> 3, slot & 7]),
        }
    };
    let amd = || match query("cl_amd_device_attribute_query", 0x4037)?.get(21..24)? {
        &[bus, slot, function] => without_domain([bus, slot, function].map(u32::from)),
        _ => None,
    };
    khronos().or_else(nvidia).or_else(amd)
}
