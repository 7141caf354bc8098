//! Trial factoring on one OpenCL device. It knows nothing of files or other devices.
//!
//! The `searcher` sends batches to the `kernels`, and runs the `checks` on each launch and a test from `known_factors`
//! after each round. `config` sizes the kernels, and a `plan` picks the `arithmetic` and the sieve depth for a level.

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
