//! reaperd, an OpenCL mining daemon. Its interface is the command line; the library exists for the binary.
//!
//! A module imports only from those in groups above it. `docs/architecture.md` has the map.

mod util;

mod platform;

mod log;
mod opencl;
mod simd;
mod status;

mod rig;

mod compute;

mod mersenne;
mod mining;
mod vanity;

mod jobs;

mod config;

mod demo_pool;
mod monitor;

mod daemon;

mod cli;

#[cfg(test)]
mod testing;

pub use cli::main;
#[cfg(fuzzing)]
pub use mining::pool::fuzz;
