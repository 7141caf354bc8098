//! A narrow wrapper of OpenCL that knows nothing about the jobs. Only this module uses `ocl`.
//!
//! `loader` opens the library at run time, [`discover`] lists the devices, and `cards` tells which are the same
//! card. A [`Context`] allocates a device's buffers and builds a [`Source`] into kernels, through the disk `cache`.
//! A [`Queue`] launches them.

mod access;
mod buffer;
mod cache;
mod cards;
mod context;
mod device_info;
mod discovery;
mod error;
mod kernel;
mod loader;
mod local_memory;
mod pci;
mod queue;
mod rusticl;
mod source;
#[cfg(test)]
mod tests;

pub use access::{access_hints, driver_files};
pub use buffer::Buffer;
#[cfg(test)]
pub use buffer::Element;
pub use context::{Caching, Context, Program};
pub use device_info::{AMPERE, DeviceInfo, Shuffles, VOLTA};
pub use discovery::{Inventory, discover};
pub use error::{Error, Result, is_out_of_memory};
pub use kernel::{Arg, Call, Kernel};
pub use local_memory::probe_local_kib;
pub use pci::{PCI_DEVICES, PciAddress};
pub use queue::{Event, Queue};
pub use source::Source;
pub(crate) use source::cl_file;

/// NVIDIA's driver caches all that it compiles, which with a program for each ProgPoW period is hundreds of files a
/// day. reaperd has its own cache. A value that the user has set is kept.
pub unsafe fn disable_driver_cache() {
    const VARIABLE: &str = "CUDA_CACHE_DISABLE";
    if std::env::var_os(VARIABLE).is_none() {
        // SAFETY: the caller vouches that nothing else reads the environment.
        unsafe { std::env::set_var(VARIABLE, "1") };
    }
}

/// Ends the process without the exit handlers of drivers. Those wait for a hung device, or free
/// what another thread's kernel build is still using.
pub fn exit_without_handlers(code: u8) -> ! {
    // SAFETY: `_exit` has no preconditions.
    unsafe { libc::_exit(code.into()) }
}
