//! Stratum V2's mining protocol. The reference crates do the handshake and code the messages.

mod channel;
mod client;
pub mod frame;
mod hashrate;
mod jobs;
pub mod session;
mod setup;
#[cfg(test)]
mod tests;
mod unconfirmed;

pub use client::Stratum2Connector;
