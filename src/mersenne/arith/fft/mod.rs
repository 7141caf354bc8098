//! Multiplication modulo 2^p - 1 on an OpenCL device. `cl/prp/` has the method.

mod config;
mod feed;
mod kernels;
pub mod lengths;
mod multiplier;
mod self_test;
mod tables;
mod tuning;

#[cfg(test)]
pub use config::Shape;
pub use feed::Stopped;
#[cfg(test)]
pub use kernels::sources;
pub use multiplier::{Multiplier, Plan, Slot};
#[cfg(test)]
pub use tables::unit_roots;
pub use tuning::{KNOBS, MEASURE, NEEDS_OPENCL, Tuning, ensure_fp64, fp64_device, tuning_for};
