//! Stratum V1. The algorithm's dialect reads and writes the messages about jobs and shares.

mod client;
#[cfg(test)]
mod ergo_tests;
#[cfg(test)]
mod progpow_tests;
#[cfg(test)]
mod quantus_tests;
pub mod session;
mod submits;
#[cfg(test)]
mod tests;

pub use client::StratumConnector;
