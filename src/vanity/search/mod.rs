//! The search on one device, and the checks that it must pass. It knows nothing of files or other devices.
//!
//! The `searcher` launches batches on a `backend`, which is either `kernels` or `cpu`, and sees only public keys. The
//! private keys stay in `lanes`. A backend must pass the `self_test` first, and the `checks` after each launch.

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

pub use config::{KernelConfig, MEASURE, VanitySearch};
pub use searcher::{Find, MatchSink, Searcher};
