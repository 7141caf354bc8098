//! Multiplication modulo 2^p - 1 on an OpenCL device. `cl/prp/` has the method.

mod config;
mod feed;
mod kernels;
pub mod lengths;
mod multiplier;
mod options;
mod tables;

#[cfg(test)]
pub use config::FftConfig;
pub use feed::Stopped;
#[cfg(test)]
pub use kernels::sources;
pub use multiplier::{FftArith, Plan};
pub use options::{FftOptions, MEASURE, NEEDS_OPENCL, PARAMS, ensure_fp64, fp64_device};
#[cfg(test)]
pub use tables::unit_roots;
