//! Stratum V1, and its dialects for RSHash and ProgPoW.

mod client;
mod message;
mod progpow;
#[cfg(test)]
mod progpow_tests;
pub mod session;
mod submits;
#[cfg(test)]
mod tests;

pub use client::StratumConnector;
