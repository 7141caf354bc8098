//! Stratum V1, and its dialects for RSHash and ProgPoW.

mod client;
mod message;
mod progpow;
pub mod session;
mod submits;
#[cfg(test)]
mod tests;

pub use client::StratumDialler;
