//! The search on one OpenCL device, and the checks that it must pass. It knows nothing of files or other devices.

mod arithmetic;
mod checks;
mod config;
mod kernels;
mod known_factors;
mod plan;
mod searcher;

pub use arithmetic::Arithmetic;
pub use config::{KernelConfig, NEEDS_OPENCL, TrialFactoring};
use plan::Plan;
pub use searcher::{ROUND, Searcher};
