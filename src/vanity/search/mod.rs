//! The search on one device, and the checks that it must pass. It knows nothing of goals, files or other devices.

mod checks;
mod config;
mod cpu;
mod field;
mod kernels;
mod lanes;
mod searcher;
mod self_test;
#[cfg(test)]
mod tests;
mod walk;

pub use config::KernelConfig;
pub use config::PARAMS;
pub use searcher::Find;
pub use searcher::MEASURE;
pub use searcher::Quarry;
pub use searcher::Searcher;
