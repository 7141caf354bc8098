//! Multiplication modulo 2^p - 1 by an IBDWT (irrational-base discrete weighted transform) in double precision.
//! `cl/prp/` describes the method.
//!
//! `lengths` picks the FFT length for an exponent, and `config` factors it for a device and the user's `options`.
//! `kernels` builds the programs and uploads the `tables`. `device_arith` turns each operation into kernel calls, which
//! `feed` sends to the device.

mod config;
mod device_arith;
mod feed;
mod kernels;
pub mod lengths;
mod options;
mod tables;

pub use config::TransformConfig;
pub use device_arith::{DeviceArith, Plan};
pub use feed::Stopped;
#[cfg(test)]
pub use kernels::sources;
pub use options::{
    MEASURE, NEEDS_OPENCL, PARAMS, TransformOptions, candidates, ensure_fp64, fp64_device, further_candidates,
    refinements, smallest,
};
#[cfg(test)]
pub use tables::unit_roots;
