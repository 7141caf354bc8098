//! Multiplication modulo 2^p - 1 by an IBDWT (irrational-base discrete weighted transform). Its `arithmetic` is an
//! `fft` in doubles or an `ntt` in integers. `cl/prp/` describes the method.
//!
//! A `plan` has the `lengths` for an exponent and the user's `options`, and `config` factors one length for a device.
//! `programs` puts the sources together, and `kernels` builds them and uploads the tables of `roots`. Both reach the
//! arithmetic through `points`. `device_arith` turns each operation into kernel calls, which `feed` sends to the device.

mod arithmetic;
mod config;
mod device_arith;
mod feed;
mod fft;
mod kernels;
pub mod lengths;
mod ntt;
mod options;
mod plan;
mod points;
mod programs;
mod roots;
mod subtrahend;
#[cfg(test)]
mod tests;

pub use arithmetic::Arithmetic;
pub use config::TransformConfig;
pub use device_arith::DeviceArith;
pub use feed::Stopped;
pub use options::{
    ARITHMETIC, MEASURE, NEEDS_OPENCL, PARAMS, TransformOptions, candidates, further_candidates, last_resorts,
    opencl_info, refinements, smallest,
};
pub use plan::Plan;
