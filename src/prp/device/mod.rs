//! Multiplication modulo 2^p - 1 on an OpenCL device. `cl/prp/` has the method.

mod feed;
mod kernels;
mod multiplier;
mod self_test;
mod shape;
mod tables;
mod tuning;

pub use feed::Stopped;
#[cfg(test)]
pub use kernels::sources;
pub use multiplier::{Multiplier, Plan, Slot};
#[cfg(test)]
pub use shape::Shape;
#[cfg(test)]
pub use tables::unit_roots;
pub use tuning::{KNOBS, MEASURE, NEEDS_OPENCL, Tuning, ensure_fp64, fp64_device, tuning_for};
