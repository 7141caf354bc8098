//! Stratum V1, and its dialect for RSHash.

mod client;
mod message;
pub mod session;
mod submits;
#[cfg(test)]
mod tests;

pub use client::StratumDialler;
