//! Multiplication modulo 2^p - 1 on an OpenCL device. `cl/prp/` has the method.

mod config;
mod feed;
mod fft_arith;
mod kernels;
pub mod lengths;
mod options;
mod tables;

#[cfg(test)]
pub use config::FftConfig;
pub use feed::Stopped;
pub use fft_arith::{FftArith, Plan};
#[cfg(test)]
pub use kernels::sources;
pub use options::{FftOptions, MEASURE, NEEDS_OPENCL, PARAMS, ensure_fp64, fp64_device};
#[cfg(test)]
pub use tables::unit_roots;
