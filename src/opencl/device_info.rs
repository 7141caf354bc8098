//! What a driver says about one device.

use super::{PCI_DEVICES, PciAddress, Result, buffer::MemoryCount, error::During, rusticl};
use crate::util::little_endian;
use ocl::core::{self, DeviceId, DeviceInfo as Query, DeviceType, PlatformId};
use std::path::Path;

const NVIDIA: u64 = 0x10de;
const INTEL: u64 = 0x8086;
/// Each vendor's PCI id, and a word from the name of its own platform.
const VENDOR_PLATFORMS: [(u64, &str); 3] = [(NVIDIA, "NVIDIA"), (0x1002, "AMD"), (INTEL, "Intel")];
/// `CL_DEVICE_COMPUTE_CAPABILITY_MAJOR_NV`
const NVIDIA_GENERATION: u32 = 0x4000;
/// `CL_DEVICE_GLOBAL_FREE_MEMORY_AMD`, whose first value is in KiB.
const AMD_FREE_MEMORY: u32 = 0x4039;
/// NVIDIA's generations, by the major number of their compute capability.
pub const VOLTA: u8 = 7;
pub const AMPERE: u8 = 8;
const HOPPER: u8 = 9;
/// The driver reports 48 KiB, but gives this much to arrays that a kernel declares itself.
const HOPPER_LOCAL_MEMORY: usize = 227 << 10;
/// Intel's driver counts execution units. Eight of them hold about as many work-items as another vendor's compute unit.
const INTEL_UNITS_PER_CORE: usize = 8;
/// One part in this many of a device's memory is left for the driver's programs and queues.
const DRIVER_RESERVE_DIVISOR: u64 = 16;
/// At most this much is left where the driver itself tells when memory has run out.
const MAX_GUARDED_RESERVE: u64 = 256 << 20;
const MIN_LANGUAGE: [u32; 2] = [1, 2];

/// The extension with which the work-items of a sub-group read each other's registers.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Shuffles {
    Intel,
    Khronos,
}

#[derive(Clone, Debug)]
pub struct DeviceInfo {
    pub platform_index: usize,
    pub device_index: usize,
    pub platform: String,
    pub name: String,
    pub driver: String,
    /// The major and minor version of OpenCL C, if the driver gives it.
    pub language: Option<[u32; 2]>,
    pub is_gpu: bool,
    /// Its memory is the host's.
    pub is_integrated: bool,
    /// Counted from 0. A card that two drivers offer has one number.
    pub gpu_number: Option<usize>,
    /// Why `"gpu"` does not take this GPU.
    pub left_out: Option<String>,
    /// As opposed to Mesa or PoCL on the same hardware.
    pub has_vendor_driver: bool,
    /// Only NVIDIA's own driver takes inline PTX.
    pub takes_ptx: bool,
    /// The major number of the compute capability, under NVIDIA's own driver.
    pub nvidia_generation: Option<u8>,
    pub has_amd_media_ops: bool,
    /// `None` also where the kernels have a vendor's own instruction for that.
    pub shuffles: Option<Shuffles>,
    pub has_doubles: bool,
    pub pci: Option<PciAddress>,
    /// What launches are sized by. Only Intel's driver reports another number.
    pub compute_units: usize,
    pub reported_units: usize,
    pub max_group_size: usize,
    /// What the default kernels may use.
    pub local_memory: usize,
    /// NVIDIA's driver may grant more than this.
    pub reported_local_memory: usize,
    pub memory: u64,
    pub max_allocation: u64,
    pub cache: u64,
    pub(super) vendor: u64,
    reports_free_memory: bool,
    pub(super) memory_taken: MemoryCount,
    pub(super) platform_id: PlatformId,
    pub(super) device_id: DeviceId,
}

impl DeviceInfo {
    pub(super) fn query(
        (platform_index, platform_id): (usize, PlatformId),
        platform: &str,
        (device_index, device_id): (usize, DeviceId),
    ) -> Result<Self> {
        let raw = |query: Query| core::get_device_info_raw(device_id, query as u32).during("clGetDeviceInfo");
        let number = |query| raw(query).map(|bytes| little_endian(&bytes));
        let text = |query| raw(query).map(|bytes| String::from_utf8_lossy(&bytes).trim_matches(['\0', ' ']).to_owned());
        let (vendor, extensions) = (number(Query::VendorId)?, text(Query::Extensions)?);
        let extensions = Vec::from_iter(extensions.split_whitespace());
        let is_gpu = number(Query::Type)? & DeviceType::GPU.bits() != 0;
        let has_vendor_driver = VENDOR_PLATFORMS.iter().any(|&(id, word)| vendor == id && platform.contains(word));
        let takes_ptx = has_vendor_driver && vendor == NVIDIA;
        let generation = takes_ptx.then(|| core::get_device_info_raw(device_id, NVIDIA_GENERATION).ok()).flatten();
        let nvidia_generation = generation.map(|bytes| little_endian(&bytes) as u8);
        let is_hopper = nvidia_generation == Some(HOPPER);
        let reported_local_memory = number(Query::LocalMemSize)? as usize;
        let reported_units = number(Query::MaxComputeUnits)?.clamp(1, 4096) as usize;
        let units_per_core = if is_gpu && has_vendor_driver && vendor == INTEL { INTEL_UNITS_PER_CORE } else { 1 };
        Ok(Self {
            platform_index,
            device_index,
            platform: platform.to_owned(),
            name: text(Query::Name)?,
            driver: text(Query::DriverVersion)?,
            language: text(Query::OpenclCVersion).ok().and_then(|version| parse_language(&version)),
            is_gpu,
            is_integrated: is_gpu && number(Query::HostUnifiedMemory).is_ok_and(|is_unified| is_unified != 0),
            gpu_number: None,
            left_out: None,
            has_vendor_driver,
            takes_ptx,
            nvidia_generation,
            has_amd_media_ops: extensions.contains(&"cl_amd_media_ops"),
            shuffles: shuffles(&extensions).filter(|_| is_gpu && !takes_ptx),
            has_doubles: extensions.contains(&"cl_khr_fp64"),
            pci: pci_address(device_id, vendor, &extensions),
            compute_units: reported_units.div_ceil(units_per_core),
            reported_units,
            max_group_size: number(Query::MaxWorkGroupSize)?.max(1) as usize,
            local_memory: if is_hopper { HOPPER_LOCAL_MEMORY } else { reported_local_memory },
            reported_local_memory,
            memory: number(Query::GlobalMemSize)?,
            max_allocation: number(Query::MaxMemAllocSize)?,
            cache: number(Query::GlobalMemCacheSize)?,
            vendor,
            reports_free_memory: is_gpu && extensions.contains(&"cl_amd_device_attribute_query"),
            memory_taken: MemoryCount::default(),
            platform_id,
            device_id,
        })
    }

    /// As the config would name it.
    pub fn id(&self) -> String {
        format!("opencl:{}:{}", self.platform_index, self.device_index)
    }

    /// Such a card has full-speed FP64 units.
    pub fn is_hopper(&self) -> bool {
        self.nvidia_generation == Some(HOPPER)
    }

    /// What all our buffers together may take.
    pub fn usable_memory(&self) -> u64 {
        let (reserve, is_guarded) = (self.memory / DRIVER_RESERVE_DIVISOR, self.takes_ptx || self.reports_free_memory);
        self.memory - if is_guarded && !self.is_integrated { reserve.min(MAX_GUARDED_RESERVE) } else { reserve }
    }

    /// What our buffers take.
    pub fn reserved_memory(&self) -> u64 {
        self.memory_taken.bytes()
    }

    /// What no program has taken. Only AMD's drivers tell.
    pub fn free_memory(&self) -> Option<u64> {
        let bytes = self.reports_free_memory.then(|| core::get_device_info_raw(self.device_id, AMD_FREE_MEMORY))?;
        Some(little_endian(bytes.ok()?.get(..size_of::<usize>())?).saturating_mul(1 << 10))
    }

    /// Why no kernel can be built with this driver, and the cure.
    pub fn outdated_driver(&self) -> Option<String> {
        let [major, minor] = self.language.filter(|&language| language < MIN_LANGUAGE)?;
        Some(format!(
            "its driver, {}, has only OpenCL C {major}.{minor}, and the kernels need 1.2; install the vendor's driver \
             or Mesa's rusticl",
            self.platform
        ))
    }

    /// How to get FP64 from a driver that hides it, to follow the words "no FP64".
    pub fn fp64_hint(&self) -> &'static str {
        if rusticl::is_platform(&self.platform) { rusticl::FP64_HINT } else { "" }
    }

    /// Why kernels cannot use doubles, and any cure.
    pub fn missing_doubles(&self) -> Option<String> {
        (!self.has_doubles).then(|| format!("{} has no FP64 (cl_khr_fp64){}", self.name, self.fp64_hint()))
    }
}

fn shuffles(extensions: &[&str]) -> Option<Shuffles> {
    let has = |extension| extensions.contains(&extension);
    if has("cl_intel_subgroups") && has("cl_intel_required_subgroup_size") {
        Some(Shuffles::Intel)
    } else {
        (has("cl_khr_subgroup_shuffle") && !has("cl_amd_media_ops")).then_some(Shuffles::Khronos)
    }
}

/// From a text such as "OpenCL C 1.2 PoCL".
fn parse_language(version: &str) -> Option<[u32; 2]> {
    let (major, minor) = version.strip_prefix("OpenCL C ")?.split(' ').next()?.split_once('.')?;
    Some([major.parse().ok()?, minor.parse().ok()?])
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
