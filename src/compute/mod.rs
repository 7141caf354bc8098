//! What every job does with a device: sizing and checking launches, and choosing and tuning kernels.

mod autotune;
mod bench;
mod failures;
mod find_rate;
mod launch_sizer;
mod pipeline;
mod resolve;
mod trials;
pub mod tune;
pub mod tuning_store;
mod variants;
mod workload;

pub use autotune::{Autotuner, forget_own_attempts};
pub use bench::{BenchReport, Benchmark, ProblemSize};
pub use failures::{Expiry, FailedCheck, FailureCounter, MAX_FAILURES, report_failure};
pub use find_rate::FindRateCheck;
pub use launch_sizer::LaunchSizer;
pub use pipeline::{IN_FLIGHT, Pipeline};
pub use resolve::{configured, resolve, stored};
pub use variants::{all_variants, build_checked, distinct_variants, granted_local_memory};
pub use workload::{Problem, SelfTest, Tunable, Variant, Workload};
