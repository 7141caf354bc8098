//! What every job does with a device: sizing and checking launches, and choosing and tuning kernels.

mod failures;
mod find_rate;
mod launch_sizer;
pub mod tune;
pub mod tuning_store;
mod workload;

pub use failures::{FailedCheck, Strikes};
pub use find_rate::{Yield, YieldWatch};
pub use launch_sizer::Pacer;
pub use workload::{Variant, Workload};
