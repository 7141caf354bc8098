//! RSHash.

pub mod baseline;
pub mod blake512;
pub mod cpu;
pub mod cpu_ceiling;
pub mod gpu;
pub mod gpu_ceiling;
pub mod keys;
pub mod pad;
pub mod reference;
pub mod stages;
