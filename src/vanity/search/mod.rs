//! The search on one device, and the checks that it must pass. It knows nothing of goals, files or other devices.

mod checks;
mod cpu;
mod field;
mod kernels;
mod lanes;
mod searcher;
mod self_test;
#[cfg(test)]
mod tests;
mod tuning;
mod walk;

pub use searcher::{Find, MEASURE, Quarry, Searcher};
pub use tuning::{KNOBS, Tuning};
