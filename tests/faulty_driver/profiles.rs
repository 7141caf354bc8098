//! What the drivers of common cards report. Several figures are from data sheets, and were not read from a card.

#[derive(Clone, Copy, PartialEq)]
pub enum Driver {
    Nvidia { generation: u32 },
    Rocm,
    OlderAmd,
    Rusticl,
    Clover,
    Intel,
}

#[derive(Clone, Copy)]
pub struct Profile {
    /// Its name in `$CARDS`.
    pub key: &'static str,
    pub name: &'static str,
    pub driver: Driver,
    pub units: u32,
    pub memory_mib: usize,
    pub max_allocation_mib: usize,
    pub local_kib: usize,
    /// What a kernel may really use.
    pub granted_kib: usize,
    pub max_group: usize,
    pub has_doubles: bool,
    pub is_integrated: bool,
}

const fn geforce(key: &'static str, name: &'static str, generation: u32, units: u32, memory_mib: usize) -> Profile {
    Profile {
        driver: Driver::Nvidia { generation },
        max_allocation_mib: memory_mib / 4,
        local_kib: 48,
        granted_kib: if generation >= 8 { 99 } else { 48 },
        max_group: 1024,
        ..radeon(key, name, units, memory_mib)
    }
}

const fn radeon(key: &'static str, name: &'static str, units: u32, memory_mib: usize) -> Profile {
    Profile {
        key,
        name,
        driver: Driver::Rocm,
        units,
        memory_mib,
        max_allocation_mib: memory_mib * 85 / 100,
        local_kib: 64,
        granted_kib: 64,
        max_group: 256,
        has_doubles: true,
        is_integrated: false,
    }
}

const fn arc(key: &'static str, name: &'static str, units: u32, memory_mib: usize) -> Profile {
    Profile {
        driver: Driver::Intel,
        max_allocation_mib: memory_mib,
        max_group: 1024,
        ..radeon(key, name, units, memory_mib)
    }
}

pub const PROFILES: [Profile; 19] = [
    geforce("gtx1070", "NVIDIA GeForce GTX 1070", 6, 15, 8105),
    geforce("gtx1660", "NVIDIA GeForce GTX 1660", 7, 22, 5936),
    geforce("rtx3060", "NVIDIA GeForce RTX 3060", 8, 28, 12044),
    geforce("rtx3080", "NVIDIA GeForce RTX 3080", 8, 68, 10000),
    geforce("rtx4070", "NVIDIA GeForce RTX 4070", 8, 46, 12000),
    geforce("rtx4090", "NVIDIA GeForce RTX 4090", 8, 128, 24217),
    geforce("rtx5090", "NVIDIA GeForce RTX 5090", 12, 170, 32100),
    radeon("rx580", "gfx803", 36, 8192),
    Profile {
        driver: Driver::OlderAmd,
        max_allocation_mib: 4048,
        local_kib: 32,
        granted_kib: 32,
        ..radeon("rx580-older", "Ellesmere", 36, 8169)
    },
    Profile {
        driver: Driver::Rusticl,
        max_allocation_mib: 2048,
        max_group: 1024,
        has_doubles: false,
        ..radeon("rx580-rusticl", "AMD Radeon RX 580 Series (radeonsi, polaris10)", 36, 8192)
    },
    Profile { driver: Driver::Clover, ..radeon("rx580-clover", "AMD Radeon RX 580 Series (polaris10)", 36, 8192) },
    radeon("rx6700xt", "gfx1031", 20, 12272),
    radeon("rx7900xtx", "gfx1100", 48, 24560),
    radeon("rx9070", "gfx1201", 28, 16304),
    radeon("radeon7", "gfx906:sramecc+:xnack-", 60, 16368),
    radeon("mi100", "gfx908:sramecc+:xnack-", 120, 32752),
    Profile {
        max_allocation_mib: 4095,
        has_doubles: false,
        ..arc("a770", "Intel(R) Arc(TM) A770 Graphics", 512, 15473)
    },
    Profile { local_kib: 128, granted_kib: 128, ..arc("b580", "Intel(R) Arc(TM) B580 Graphics", 160, 11605) },
    Profile { is_integrated: true, ..radeon("ryzen", "gfx1036", 1, 12275) },
];

impl Driver {
    pub fn platform(self) -> &'static str {
        match self {
            Self::Nvidia { .. } => "NVIDIA CUDA",
            Self::Rocm | Self::OlderAmd => "AMD Accelerated Parallel Processing",
            Self::Rusticl => "rusticl",
            Self::Clover => "Clover",
            Self::Intel => "Intel(R) OpenCL Graphics",
        }
    }

    pub fn vendor(self) -> u32 {
        match self {
            Self::Nvidia { .. } => 0x10de,
            Self::Intel => 0x8086,
            _ => 0x1002,
        }
    }

    pub fn extensions(self) -> &'static str {
        match self {
            Self::Nvidia { .. } => "cl_khr_pci_bus_info cl_nv_device_attribute_query",
            Self::Rocm | Self::OlderAmd => "cl_amd_device_attribute_query cl_amd_media_ops",
            Self::Rusticl => "cl_khr_pci_bus_info cl_khr_subgroup_shuffle",
            Self::Clover => "",
            Self::Intel => "cl_khr_pci_bus_info cl_intel_subgroups cl_intel_required_subgroup_size",
        }
    }
}
