//! Multiplication modulo 2^p - 1 on an OpenCL device. `cl/prp/` has the method.

mod config;
mod feed;
mod kernels;
pub mod lengths;
mod multiplier;
mod options;
mod self_test;
mod tables;

#[cfg(test)]
pub use config::Shape;
pub use feed::Stopped;
#[cfg(test)]
pub use kernels::sources;
pub use multiplier::Multiplier;
pub use multiplier::Plan;
pub use multiplier::Slot;
pub use options::MEASURE;
pub use options::NEEDS_OPENCL;
pub use options::PARAMS;
pub use options::Tuning;
pub use options::ensure_fp64;
pub use options::fp64_device;
pub use options::tuning_for;
#[cfg(test)]
pub use tables::unit_roots;
