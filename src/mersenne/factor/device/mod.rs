//! The search on one OpenCL device, and the checks that it must pass. It knows nothing of files or other devices.

mod arithmetic;
mod checks;
mod kernels;
mod known_factors;
mod plan;
mod tester;
mod tuning;

pub use arithmetic::Arithmetic;
use plan::Plan;
pub use tester::{ROUND, Tester};
pub use tuning::{KNOBS, NEEDS_OPENCL, Tuning, tuning_for};
