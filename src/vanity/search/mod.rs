//! The search on one device, and the checks that it must pass. It knows nothing of goals, files or other devices.

mod backend;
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

pub use config::{MEASURE, VanitySearch};
pub use searcher::{Find, MatchSink, Searcher};
