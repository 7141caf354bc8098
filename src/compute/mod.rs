//! What every job does with a device: sizing and checking launches, and choosing and tuning kernels.

mod bench;
mod failures;
mod find_rate;
mod launch_sizer;
mod pipeline;
pub mod tune;
pub mod tuning_store;
mod variants;
mod workload;

pub use bench::{BenchReport, Benchmark, ProblemSize};
pub use failures::{Expiry, FailedCheck, FailureCounter, MAX_FAILURES, report_failure};
pub use find_rate::FindRateCheck;
pub use launch_sizer::LaunchSizer;
pub use pipeline::{IN_FLIGHT, Pipeline};
pub use variants::{all_variants, build_checked, configured, distinct_variants, resolve};
pub use workload::{SelfTest, Tunable, Variant, Workload};
