//! Multiplication modulo 2^p - 1 on an OpenCL device. `cl/prp/` has the method.

mod feed;
mod kernels;
mod multiplier;
mod self_test;
mod shape;
mod tables;
mod tuning;

pub use feed::Stopped;
pub use multiplier::{Multiplier, Plan, Slot};
pub use tuning::{KNOBS, MEASURE, NEEDS_OPENCL, Tuning, ensure_fp64, fp64_device, tuning_for};
#[cfg(test)]
pub use {kernels::sources, shape::Shape, tables::unit_roots};
